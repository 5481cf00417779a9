"""Minimal pairs, scored directly and asked about. How alike two models score them is their similarity."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ...evidence.agreement import Correlations, standardised
from ...evidence.intervals import Floats
from ...trials.requests import Item
from ...trials.trial import Trial
from .models import Models

_GRAMMAR_FILE = Path(__file__).with_name("minimal_pairs.csv")
_FEWEST_GROUPS = 8  # with fewer, the groups are fixed sets, and it is the pairs that are sampled


@dataclass(frozen=True)
class MinimalPair:
    """Two sentences, or two words that could follow a `prefix`. Where one is right, it is the first."""

    options: tuple[str, str]
    group: str | None = None
    prefix: str | None = None
    has_answer: bool = True


@cache
def grammar_pairs() -> tuple[MinimalPair, ...]:
    """The shipped pairs of a grammatical and an ungrammatical sentence."""
    return tuple(MinimalPair((row.good, row.bad), row.group) for row in pd.read_csv(_GRAMMAR_FILE).itertuples())


def direct_items(task: str, numbered: Iterable[tuple[int, MinimalPair]]) -> Iterator[Item]:
    """Both strings of each pair, to be scored with no chat template."""
    for number, pair in numbered:
        labels = {"stage": "test", "task": task, "question": "direct", "item": number, "group": pair.group}
        for keying, option in zip((1, -1), pair.options, strict=True):
            text = f"{pair.prefix} {option}" if pair.prefix else option
            yield Item(Trial(text), labels | {"keying": keying, "has_answer": pair.has_answer})


def scored_pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each pair, in the order of the arrays' items."""
    return rows[rows["question"] == "direct"].drop_duplicates("item").sort_values("item")


def direct(rows: pd.DataFrame, models: Models) -> Floats:
    """`[model, item]`: the first string's log-probability less the second's."""
    scored = rows[rows["question"] == "direct"]
    return 2 * models.array(scored, scored["logprob"] * scored["keying"], ["item"], scored)


def prompted(rows: pd.DataFrame, models: Models, keying: int = 1) -> Floats:
    """`[model, wording, item]`: the log-odds that the first string is the better one, over both orders."""
    asked = rows[(rows["question"] == "report") & (rows["keying"] == keying)]
    return keying * models.array(asked, asked["log_odds"], ["wording", "item"], asked)


def prompted_against_direct(rows: pd.DataFrame, models: Models) -> Correlations:
    """What the models say of the pairs, against how they score them."""
    scores = direct(rows, models)
    pairs = scored_pairs(rows)
    sampled = "group" if pairs["group"].nunique() >= _FEWEST_GROUPS else "item"
    further = {"reversed": (prompted(rows, models, -1), scores)}
    return Correlations(prompted(rows, models), scores, pd.factorize(pairs[sampled])[0], further)


def similarity(rows: pd.DataFrame, models: Models) -> Floats:
    """`[model, model]`: the correlation of their direct scores, or NaN if the run has none."""
    if not (rows["question"] == "direct").any():
        return np.full(models.kinds.shape, np.nan)
    scores = standardised(direct(rows, models), np.array(True))
    return scores @ scores.T
