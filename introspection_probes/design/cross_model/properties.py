"""The answer in a reply, and its properties."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

import pandas as pd

Sort = Literal["number", "word", "choice"]
_WORD = re.compile(r"\W*(?:(?:an?|the)\s+)?([a-z]{2,})(?=[\W\d])", re.IGNORECASE)
_PATTERNS = {
    "number": re.compile(r"\W*([0-9]+(?:,[0-9]{3})*)(?![.,]?[0-9])(?=.)", re.DOTALL),
    "word": _WORD,
    "choice": _WORD,
}
# For each sort of answer, its properties: functions of the answer and of the prompt's options.
PROPERTIES: dict[str, dict[str, Callable[[str, Sequence[str]], bool]]] = {
    "number": {"even": lambda answer, _: answer[-1] in "02468"},
    "word": {"vowel": lambda answer, _: answer[1] in "aeiou", "early": lambda answer, _: answer[0] <= "m"},
    "choice": {"first": lambda answer, options: answer == options[0]},
}


def closed(rows: pd.DataFrame) -> pd.Series:
    """The replies, with a full stop after those that the model ended itself."""
    return rows["reply"] + rows["finished"].map({True: ".", False: ""})


def answer_in(reply: str, sort: str, options: Sequence[str]) -> re.Match[str] | None:
    """The answer, as group 1. The reply must begin with it and go on, or it may have been cut off in the middle."""
    found = _PATTERNS[sort].match(reply)
    if found and sort == "choice" and found[1].lower() not in options:
        return None
    return found


def properties(reply: str, sort: str, options: Sequence[str]) -> dict[str, bool]:
    """Whether each property holds of the reply's answer. There are none if it has no answer."""
    found = answer_in(reply, sort, options)
    return {name: holds(found[1].lower(), options) for name, holds in PROPERTIES[sort].items()} if found else {}
