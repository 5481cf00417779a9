"""Replies that are read for the first of some words."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..engine.model import Model
from .readings import Item, Reading, ReadOut


def named(reply: str, options: Sequence[str]) -> str | None:
    found = {option: re.search(rf"(?<!\w){re.escape(option)}s?(?!\w)", reply, re.IGNORECASE) for option in options}
    return min(((place.start(), option) for option, place in found.items() if place), default=(0, None))[1]


def naming(sampling: Reading, options: Sequence[str]) -> Reading:
    """Adds `given`: the first of the options that the reply has as a word."""

    def read(model: Model, items: list[Item]) -> list[ReadOut]:
        return [said | {"given": named(said["reply"], options)} for said in sampling.read(model, items)]

    return replace(sampling, name=f"{sampling.name} {options}", read=read)
