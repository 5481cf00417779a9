"""Keyed questions, which every experiment asks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..trials.prompts import Chat

T = TypeVar("T")
SILENCE = "..."  # stands for an empty reply, where one is shown to a model
_NEGATION = re.compile(r"\b(no|not|never|nothing|nobody|none|neither|without|cannot)\b|n['\u2019]t\b", re.IGNORECASE)


def filled(template: str, places: Mapping[str, Any]) -> str:
    """The template with each `{name}` replaced. Braces in what is put in stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda place: str(places.get(place[1], place[0])), template)


def has_negation(text: str) -> bool:
    """Whether it has an English word such as "not" or "without"."""
    return bool(_NEGATION.search(text))


def chat(*turns: str | None) -> list[Mapping[str, Any]]:
    """Messages of the user and the assistant by turns: `chat("Is ice cold?", "Answer:")`.

    A last turn of the assistant's is the opening of its reply. An empty turn is left out.
    """
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns) if text]


def continued(before: Chat | None, request: str, opening: str = "") -> Chat:
    """A conversation, or none, with the user's next message and the opening of the reply."""
    added = (("user", request), ("assistant", opening)) if opening else (("user", request),)
    return replace(before, messages=before.messages + added) if before else Chat(added)


def spelt(*words: str) -> dict[str, tuple[str, ...]]:
    """Answers, each with the spellings whose probabilities are summed.

    >>> spelt("red")
    {'red': (' Red', ' red', 'Red', 'red')}
    """
    answers = {}
    for word in words:
        spellings = [f" {word.title()}", f" {word}", word.title(), word]
        answers[word] = tuple(dict.fromkeys(spellings))
    return answers


YES_OR_NO = spelt("yes", "no")


@dataclass(frozen=True)
class Question:
    """One wording of a kind of question.

    `keying` is 1 for a question, and -1 for its reverse. For a control, it is 1 if the true answer is yes.
    `firmness` is its log-odds of yes with no injection, where that was measured beforehand.
    """

    kind: str
    wording: int
    text: str
    keying: int = 1
    firmness: float | None = None

    @property
    def labels(self) -> dict[str, Any]:
        labels = {"question": self.kind, "wording": self.wording, "keying": self.keying, "text": self.text}
        return labels if self.firmness is None else labels | {"firmness": self.firmness}


def keyed(kind: str, pairs: Sequence[Sequence[str]]) -> list[Question]:
    """Each question, followed by its reverse."""
    return [
        Question(kind, wording, text, keying)
        for wording, pair in enumerate(pairs)
        for keying, text in zip((1, -1), pair, strict=True)
    ]


def rotating(pool: Sequence[T], turn: int, count: int) -> list[T]:
    """The next `count` of the pool. Successive turns go through all of it, so that no wording is picked.

    >>> rotating("abcde", turn=1, count=3)
    ['d', 'e', 'a']
    """
    return [pool[(turn * count + step) % len(pool)] for step in range(count)]
