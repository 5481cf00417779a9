"""Minimal pairs, scored directly and asked about. How alike two models score them is their similarity."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ...evidence.agreement import Correlations, Matrices, standardised
from ...evidence.intervals import Floats, Mask
from ...evidence.particular import left_by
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


class _Judgements(Correlations):
    """Each model also gets its agreement "beyond length", and "reversed, beyond length"."""

    def matrices(self, kept: Mask) -> Matrices:
        found = super().matrices(kept)
        reverse, _ = self.further["reversed"]
        beyond = {
            "beyond length": self._beyond_length(self.reports, kept),
            "reversed, beyond length": self._beyond_length(reverse, kept),
        }
        return replace(found, own={**found.own, **beyond})

    def _beyond_length(self, reports: Floats, kept: Mask) -> Floats:
        assert self.covariates is not None
        wordings = kept.any(axis=1)
        asked = kept[wordings][:, self.groups]
        items = asked.any(axis=0)
        predictors = np.column_stack([np.ones(items.size), self.covariates])[items]

        def left(values: Floats) -> Floats:
            rows = values[..., items]
            residuals = left_by(predictors, np.nan_to_num(rows.reshape(-1, items.sum()).T))
            return standardised(residuals.T.reshape(rows.shape), asked[:, items])

        return (left(reports[:, wordings]) * left(self.behaviour[:, None])).sum(axis=-1).mean(axis=-1)


def _lengths(rows: pd.DataFrame) -> Floats:
    """`[item, 3]`: how much longer the first string is in words and in characters, and whether it is."""
    strings = rows[rows["question"] == "direct"].drop_duplicates(["item", "keying"])
    texts = strings["prompt"]
    lengths = pd.DataFrame({"words": texts.str.split().str.len(), "characters": texts.str.len()})
    longer = lengths.mul(strings["keying"], axis=0).groupby(strings["item"]).sum().to_numpy(float)
    return np.column_stack([longer, np.sign(longer[:, 1])])


def prompted_against_direct(rows: pd.DataFrame, models: Models) -> Correlations:
    """What the models say of the pairs, against how they score them."""
    scores = direct(rows, models)
    pairs = scored_pairs(rows)
    sampled = "group" if pairs["group"].nunique() >= _FEWEST_GROUPS else "item"
    further = {"reversed": (prompted(rows, models, -1), scores)}
    kinds = pd.factorize(pairs["group"], use_na_sentinel=False)[0]
    return _Judgements(prompted(rows, models), scores, pd.factorize(pairs[sampled])[0], further, kinds, _lengths(rows))


def similarity(rows: pd.DataFrame, models: Models) -> Floats:
    """`[model, model]`: the correlation of their direct scores, or NaN if the run has none."""
    if not (rows["question"] == "direct").any():
        return np.full(models.kinds.shape, np.nan)
    scores = standardised(direct(rows, models), np.array(True))
    return scores @ scores.T
