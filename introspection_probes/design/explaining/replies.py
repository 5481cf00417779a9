"""Replies that are read for one of some words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...engine.model import Model
from ...evidence.answers import given_answer
from ...thinking import visible
from ...trials.requests import Item, Reading, ReadOut

Finder = Callable[[str, Sequence[str]], str | None]


def mentioned(reply: str, options: Sequence[str]) -> str | None:
    """The first of the options that the reply has as a word, whatever it says of it."""
    text = visible(reply)
    found = {option: re.search(rf"(?<!\w){re.escape(option)}s?(?!\w)", text, re.IGNORECASE) for option in options}
    return min(((place.start(), option) for option, place in found.items() if place), default=(0, None))[1]


def chosen(reply: str, options: Sequence[str]) -> str | None:
    """The option that the reply gives as its answer: not one that it denies, or leaves open beside another."""
    given = [each for each in options if any(given_answer(reply, form) == form for form in (each, f"{each}s"))]
    return given[0] if len(given) == 1 else mentioned(reply, given)


def naming(sampling: Reading, options: Sequence[str], find: Finder = chosen) -> Reading:
    """Adds `given`: the option that `find` reads from the reply."""

    def read(model: Model, items: list[Item]) -> list[ReadOut]:
        return [said | {"given": find(said["reply"], options)} for said in sampling.read(model, items)]

    return replace(sampling, name=f"{sampling.name} {find.__name__} {options}", read=read)
