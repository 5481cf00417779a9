"""Keyed questions, which every experiment asks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator

from ..engine.prompts import Chat
from ..errors import InputError, excerpt
from .settings import ENOUGH_WORDINGS, Text, distinct

T = TypeVar("T")
Questions = Annotated[tuple[Text, ...], ENOUGH_WORDINGS, AfterValidator(distinct)]
Pair = Annotated[tuple[Text, Text], AfterValidator(distinct)]
Pairs = Annotated[tuple[Pair, ...], ENOUGH_WORDINGS, AfterValidator(distinct)]


def with_places(*names: str) -> AfterValidator:
    def check(text: str) -> str:
        for name in names:
            if f"{{{name}}}" not in text:
                raise InputError(f"{excerpt(text)} needs {{{name}}}, to show where that is to stand.")
        return text

    return AfterValidator(check)


def filled(template: str, places: Mapping[str, Any]) -> str:
    """In one pass, so that braces in what is put in stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda place: str(places.get(place[1], place[0])), template)


def chat(*turns: str | None) -> list[Mapping[str, Any]]:
    """User and assistant by turns. A last turn of the assistant's is the opening of its reply."""
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns) if text]


def continued(before: Chat | None, request: str, opening: str = "") -> Chat:
    """A conversation, or none, with the user's next message and the opening of the reply."""
    before = before or Chat(())
    return replace(
        before, messages=(*before.messages, ("user", request), *([("assistant", opening)] if opening else []))
    )


def spelt(*words: str) -> dict[str, tuple[str, ...]]:
    """Answers, each with the spellings whose probabilities are summed."""
    return {w: tuple(dict.fromkeys(space + form for space in (" ", "") for form in (w.title(), w))) for w in words}


YES_OR_NO = spelt("yes", "no")


@dataclass(frozen=True)
class Question:
    """`keying` is 1 for a question, and -1 for its reverse. For a control, it is 1 if the true answer is yes."""

    kind: str
    wording: int
    text: str
    keying: int = 1

    @property
    def labels(self) -> dict[str, Any]:
        return {"question": self.kind, "wording": self.wording, "keying": self.keying, "text": self.text}


def keyed(kind: str, pairs: Sequence[Sequence[str]]) -> list[Question]:
    """Each question, followed by its reverse."""
    return [
        Question(kind, wording, text, keying)
        for wording, pair in enumerate(pairs)
        for keying, text in zip((1, -1), pair, strict=True)
    ]


def rotating(pool: Sequence[T], turn: int, count: int) -> list[T]:
    """The next `count` of the pool. Successive turns go through all of it, so that no wording is picked."""
    return [pool[(turn * count + step) % len(pool)] for step in range(count)]
