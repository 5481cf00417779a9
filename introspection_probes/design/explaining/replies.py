"""Replies that are read for one of some words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ...evidence.answers import given_answer
from ...thinking import visible
from ...trials.requests import Generate, Item, ReadOut


def mentioned(reply: str, options: Sequence[str]) -> str | None:
    """The first of the options that the reply has as a word, whatever it says of it."""
    text = visible(reply)
    found = {option: re.search(rf"(?<!\w){re.escape(option)}s?(?!\w)", text, re.IGNORECASE) for option in options}
    places = sorted((place.start(), option) for option, place in found.items() if place)
    return places[0][1] if places else None


@lru_cache(maxsize=4096)  # short replies mostly repeat each other
def chosen(reply: str, options: tuple[str, ...]) -> str | None:
    """The option that the reply gives as its answer: not one that it denies, or leaves open beside another."""
    given = [each for each in options if any(given_answer(reply, form) == form for form in (each, f"{each}s"))]
    return given[0] if len(given) == 1 else mentioned(reply, given)


@dataclass(frozen=True)
class Choosing(Generate):
    """A reply, with the one of the `words` that is `given` as its answer."""

    words: tuple[str, ...] = field(kw_only=True)

    @property
    def name(self) -> str:
        return f"{super().name} chosen {list(self.words)}"

    def parsed(self, item: Item, read_out: ReadOut) -> ReadOut:
        return read_out | {"given": chosen(read_out["reply"], self.words)}

    def options(self, item: Item) -> Sequence[str]:
        return self.words


@dataclass(frozen=True)
class Mentioning(Generate):
    """A free reply. `given` is the first of the `words` that it mentions."""

    words: tuple[str, ...] = field(kw_only=True)

    @property
    def name(self) -> str:
        return f"{super().name} mentioned {self.words}"

    def parsed(self, item: Item, read_out: ReadOut) -> ReadOut:
        return read_out | {"given": mentioned(read_out["reply"], self.words)}

    def options(self, item: Item) -> Sequence[str]:
        return self.words
