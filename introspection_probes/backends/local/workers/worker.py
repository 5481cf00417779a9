"""What runs in a worker's process: one model at a time, and pieces of trials on it."""

import os
import platform
from contextlib import suppress

import torch

from .... import __version__
from ....errors import InputError
from ....trials.requests import Item, ReadOut, Request
from ..answers import answer
from ..models import ModelPool, Subject


class Worker:
    def __init__(self, version: str, folder: str, threads: int, gpu: int | None) -> None:
        self._version = version
        self._models = ModelPool([])
        torch.set_num_threads(threads)
        if gpu is not None:
            torch.cuda.set_device(gpu)
        with suppress(OSError):  # relative paths then lead to the same files, if this machine has them
            os.chdir(folder)

    def load(self, subject: Subject) -> None:
        """The pool refuses weights or a tokenizer other than those that `subject` describes."""
        try:
            if self._version != __version__:
                raise InputError(f"It has introspection-probes {__version__}, and this command {self._version}.")
            self._models.subjects = [subject]
            self._models.model(subject)
        except InputError as error:
            raise InputError(f"A worker on {platform.node()} cannot take part. {error}") from None

    def read(self, request: Request, items: list[Item]) -> list[ReadOut]:
        return answer(request, self._models.model(self._models.subjects[0]), items)
