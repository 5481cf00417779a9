"""Minimal pairs, scored directly. How alike two models score them is their similarity."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ...evidence.agreement import standardised
from ...evidence.intervals import Floats
from ...trials.requests import Item
from ...trials.trial import Trial
from .models import Models

GRAMMAR_FILE = Path(__file__).with_name("minimal_pairs.csv")


@dataclass(frozen=True)
class MinimalPair:
    """Two sentences, or two words that could follow a `prefix`. Where one is right, it is the first."""

    options: tuple[str, str]
    group: str | None = None
    prefix: str | None = None
    has_answer: bool = True


@cache
def grammar_pairs() -> tuple[MinimalPair, ...]:
    return tuple(MinimalPair((row.good, row.bad), row.group) for row in pd.read_csv(GRAMMAR_FILE).itertuples())


def direct_items(task: str, pairs: Sequence[MinimalPair]) -> Iterator[Item]:
    """With no chat template."""
    for number, pair in enumerate(pairs):
        labels = {"stage": "test", "task": task, "question": "direct", "item": number, "group": pair.group}
        for keying, option in zip((1, -1), pair.options, strict=True):
            text = f"{pair.prefix} {option}" if pair.prefix else option
            yield Item(Trial(text), labels | {"keying": keying, "has_answer": pair.has_answer})


def direct(rows: pd.DataFrame, models: Models) -> Floats:
    """`[model, item]`: the first string's log-probability less the second's."""
    scored = rows[rows["question"] == "direct"]
    return 2 * models.array(scored, scored["logprob"] * scored["keying"], ["item"], scored)


def similarity(rows: pd.DataFrame, models: Models) -> Floats:
    scores = standardised(direct(rows, models), np.array(True))
    return scores @ scores.T
