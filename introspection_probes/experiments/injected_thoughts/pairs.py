"""The stored trials behind a claim, as pairs to patch: injected against sham, on a question and on its reverse."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

from ...design.experiment import StoredPair
from ...design.questions import YES_OR_NO
from ...errors import unknown
from ...instruments.vectors import spellings

_QUESTIONS = {"detects": "detect", "identifies": "identify"}


def pairs(table: pd.DataFrame, claim: str) -> list[Iterator[list[StoredPair]]]:
    """Two halves that share no concept and no wording. In each, concepts and wordings take turns."""
    if claim not in _QUESTIONS:
        raise unknown("claim with pairs", claim, _QUESTIONS)
    asked = table[(table["stage"] == "test") & (table["question"] == _QUESTIONS[claim])]
    shams = asked[asked["arm"] == "sham"].drop_duplicates("twin").set_index("twin")["id"]
    injected = asked[asked["arm"] == "span"]
    concepts, wordings = sorted(set(injected["concept"])), sorted(set(injected["wording"]))

    def half(start: int) -> Iterator[list[StoredPair]]:
        own, worded = concepts[start::2], wordings[start::2]
        for turn, (number, concept) in product(range(len(worded)), enumerate(own)):
            rows = injected[
                (injected["concept"] == concept) & (injected["wording"] == worded[(turn + number) % len(worded)])
            ]
            twins = rows[rows["context"] == rows["context"].iloc[0]].drop_duplicates("keying")
            twins = twins.sort_values("keying", ascending=False)
            yield [StoredPair(row.id, shams[row.twin], _answers(row)) for row in twins.itertuples()]

    return [half(0), half(1)]


def _answers(row: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The reverse question has them the other way round, so bias and leakage cancel in the mean of the two."""
    forms = {a: YES_OR_NO[a] if row.question == "detect" else spellings(a) for a in row.answers}
    target = forms.pop(row.target)
    others = tuple(form for each in forms.values() for form in each)
    return (target, others) if row.keying > 0 else (others, target)
