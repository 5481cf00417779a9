"""What runs in a worker's process: one model at a time, and pieces of trials on it."""

import os
import platform
from contextlib import suppress

import torch

from .. import __version__
from ..errors import InputError
from ..protocols.readings import Item, Reading, ReadOut
from .roster import Member, Roster


class Worker:
    def __init__(self, version: str, folder: str, threads: int, gpu: int | None) -> None:
        self._version, self._roster = version, Roster([])
        torch.set_num_threads(threads)
        if gpu is not None:
            torch.cuda.set_device(gpu)
        with suppress(OSError):  # relative paths then lead to the same files, if this machine has them
            os.chdir(folder)

    def load(self, member: Member) -> None:
        """The roster refuses weights or a tokenizer other than those that `member` describes."""
        try:
            if self._version != __version__:
                raise InputError(f"It has introspection-probes {__version__}, and this command {self._version}.")
            self._roster.members = [member]
            self._roster.model(member)
        except InputError as error:
            raise InputError(f"A worker on {platform.node()} cannot take part. {error}") from None

    def read(self, reading: Reading, items: list[Item]) -> list[ReadOut]:
        return reading.read(self._roster.model(self._roster.members[0]), items)
