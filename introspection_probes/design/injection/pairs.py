"""The stored trials behind a claim, as pairs to patch: injected against sham, on a question and on its reverse."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

import pandas as pd

from ...errors import unknown
from ...instruments.vectors import spellings
from ..experiment import StoredPair
from ..questions import YES_OR_NO

Halves = list[Iterator[list[StoredPair]]]


def keyed_pairs(questions: Mapping[str, str]) -> Callable[[pd.DataFrame, str], Halves]:
    """An experiment's `pairs`, given the kind of question behind each claim that has any."""

    def pairs(table: pd.DataFrame, claim: str) -> Halves:
        if claim not in questions:
            raise unknown("claim with pairs", claim, questions)
        asked = table[(table["stage"] == "test") & (table["question"] == questions[claim])]
        return [_half(asked, 0), _half(asked, 1)]

    return pairs


def _half(asked: pd.DataFrame, start: int) -> Iterator[list[StoredPair]]:
    """The two halves share no concept and no wording. In each, concepts and wordings take turns."""
    shams = asked[asked["arm"] == "sham"].drop_duplicates("twin").set_index("twin")["id"]
    injected = asked[asked["arm"] == "span"]
    concepts = sorted(set(injected["concept"]))[start::2]
    injected = injected[injected["wording"] % 2 == start]
    wordings = injected.groupby("concept")["wording"].unique()
    for turn, (number, concept) in product(range(wordings.map(len).min()), enumerate(concepts)):
        wording = wordings[concept][(turn + number) % len(wordings[concept])]
        rows = injected[(injected["concept"] == concept) & (injected["wording"] == wording)]
        one_passage = rows[rows["context"] == rows["context"].iloc[0]]
        keyed = one_passage.drop_duplicates("keying").sort_values("keying", ascending=False)
        yield [StoredPair(row.id, shams[row.twin], _answers(row)) for row in keyed.itertuples()]


def _answers(row: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The reverse question has them the other way round, so bias and leakage cancel in the mean of the two."""
    is_yes_no = list(row.answers) == list(YES_OR_NO)
    forms = dict(YES_OR_NO) if is_yes_no else {answer: spellings(answer) for answer in row.answers}
    target = forms.pop(row.target)
    others = tuple(form for each in forms.values() for form in each)
    return (target, others) if row.keying > 0 else (others, target)
