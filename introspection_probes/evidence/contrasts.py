"""Contrasts, and the pieces that they are made of. Each piece takes the rows to keep, so that it can be resampled."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from .intervals import ALPHA, Estimate, Floats, Mask, Statistic, resample

Groups = NDArray[np.int64]
Values = Mapping[str, float]
KEYINGS = {"asked": 1, "reversed": -1}
_FACTOR_NAMES = {
    "facts": "factual questions",
    "passage": "questions about the passage",
    "itself": "fixed questions about itself",
    "quoting": "questions that quote a self-question",
    "unrelated": "unrelated question pairs",
    "any_word": "requests for any word",
    "fits": "questions about the word's fit",
    "mention": "ways to mention the word",
}


@dataclass(frozen=True)
class Contrast:
    """A statistic of some rows, and the random factors over which it is resampled.

    >>> Contrast(rows, lambda keep: {"naive": mean(shift, keep)}, {"texts": rows["text"]})

    The statistic gets a mask of the rows to keep, and returns named numbers. A factor gives each row's level. Without
    `factors`, they are the concepts, the contexts, and the wordings of each kind of question. `size` is how many items
    a share rests on.
    """

    rows: pd.DataFrame
    statistic: Statistic
    factors: Mapping[str, pd.Series] | None = None
    size: int = 0

    @classmethod
    def over_axes(
        cls, statistic: Callable[[Mapping[str, Mask]], Values], axes: Mapping[str, Iterable[int]], size: int = 0
    ) -> "Contrast":
        """For arrays. Each factor gives the level of each place along one axis, and gets a mask of its own."""
        levels = {name: pd.Series(list(each), dtype=float) for name, each in axes.items()}
        stacked = pd.concat(levels)
        borders = np.cumsum([len(each) for each in levels.values()])[:-1]
        factors = {name: stacked.where(stacked.index.get_level_values(0) == name) for name in levels}

        def by_axis(keep: Mask) -> Values:
            return statistic(dict(zip(levels, np.split(keep, borders), strict=True)))

        return cls(stacked.to_frame(), by_axis, factors, size)

    def values(self) -> dict[str, float]:
        """On all the rows, without intervals."""
        return dict(self.statistic(np.ones(len(self.rows), dtype=bool)))

    def estimates(self, alpha: float = ALPHA) -> dict[str, Estimate]:
        return resample(self.statistic, self.factors or _injection_factors(self.rows), alpha)


def _injection_factors(rows: pd.DataFrame) -> dict[str, pd.Series]:
    if missing := {"concept", "context", "question", "wording"} - set(rows):
        raise InputError(
            f"These rows have no {min(missing)!r}, so name the contrast's random factors: factors={{...}}."
        )
    factors = {"concepts": rows["concept"], "contexts": rows["context"]}
    for kind in rows["question"].unique():
        name = _FACTOR_NAMES.get(kind, "wordings")
        if name in factors:
            name = f"wordings of {kind}"
        factors[name] = rows["wording"].where(rows["question"] == kind)
    return factors


def together(contrasts: Mapping[str, Contrast], combine: Callable[[dict[str, Values]], Values]) -> Contrast:
    """A function of several contrasts of injections. A concept or a wording is left out of all of them at once."""
    borders = np.cumsum([len(each.rows) for each in contrasts.values()])[:-1]

    def statistic(keep: Mask) -> Values:
        parts = zip(contrasts.items(), np.split(keep, borders), strict=True)
        return combine({name: contrast.statistic(own) for (name, contrast), own in parts})

    return Contrast(pd.concat([each.rows for each in contrasts.values()], ignore_index=True), statistic)


def log_odds(answers: Sequence[str], logprobs: Sequence[float], target: str) -> float:
    """The target's mean log-odds against each other answer; for a lone answer, its log-probability.

    Averaged over a set of options that each take a turn as the target, any change that is the same whichever was
    injected cancels exactly. Odds against the others' sum would not: flattening alone raises them.
    """
    own = logprobs[list(answers).index(target)]
    return float(own - (sum(logprobs) - own) / max(len(logprobs) - 1, 1))


def with_shams(table: pd.DataFrame) -> pd.DataFrame:
    """The scored trials that have an intervention, each with its sham's `sham` log-odds and `sham_mass`.

    >>> rows = with_shams(table)
    >>> shift = rows["log_odds"] - rows["sham"]

    A sham is a row whose `arm` is "sham", with the same prompt and answers.
    """
    if missing := {"arm", "target"} - set(table):
        raise InputError(f"To be set against their shams, the items need the label {min(missing)!r}.")
    is_scored = table["mass"].notna()
    is_sham = table["arm"] == "sham"
    shams = table.loc[is_scored & is_sham, ["twin", "answers", "logprobs", "mass"]].drop_duplicates("twin")
    rows = table[is_scored & ~is_sham]
    places = pd.Index(shams["twin"]).get_indexer(rows["twin"])
    if alone := rows["twin"][places < 0].nunique():
        raise InputError(f"{alone} prompts have no sham: a trial with the same answers whose `arm` is 'sham'.")
    own = shams.iloc[places]
    sham = list(map(log_odds, own["answers"].tolist(), own["logprobs"].tolist(), rows["target"].tolist()))
    return rows.assign(sham=sham, sham_mass=own["mass"].to_numpy())


def with_columns(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """A run lacks the columns of trials that it never came to. They are added, empty."""
    return table.reindex(columns=list(dict.fromkeys([*table, *names])))


def mean(values: Floats, keep: Mask) -> float:
    """Of the kept rows, or NaN if there are none."""
    return float(values[keep].mean()) if keep.any() else np.nan


def group_means(values: Floats, groups: Groups, keep: Mask) -> Floats:
    """Each group's mean over its kept rows, or NaN where it has none."""
    size = groups.max() + 1
    with np.errstate(invalid="ignore"):
        return np.bincount(groups[keep], values[keep], size) / np.bincount(groups[keep], minlength=size)


def fit_lines(sham: Floats, injected: Floats, groups: Groups, keep: Mask) -> tuple[Floats, Floats]:
    """Each group's intercept and slope of injected on sham log-odds: its shift, and how much it flattens."""
    centre = group_means(sham, groups, keep)
    level = group_means(injected, groups, keep)
    offset = sham - centre[groups]
    spread = group_means(offset**2, groups, keep)
    # Controls that all have one log-odds say nothing about flattening: the line is then a pure shift.
    slope = 1 + group_means(offset * (injected - sham), groups, keep) / np.where(spread > 1e-12, spread, np.inf)
    return level - slope * centre, slope


def correlation(first: Floats, second: Floats, beyond: Floats | None = None) -> float:
    """Fisher's z of the correlation over finite rows, after taking out what `beyond` predicts of both."""
    known = np.isfinite(first) & np.isfinite(second)
    predictors = np.column_stack([np.ones(len(first)), *([] if beyond is None else [beyond])])[known]
    both = np.column_stack([first, second])[known]
    left = both - predictors @ np.linalg.lstsq(predictors, both, rcond=None)[0]
    sizes = np.linalg.norm(left, axis=0)
    if sizes.min() < 1e-9:
        return 0.0
    return float(np.arctanh(np.clip(left[:, 0] @ left[:, 1] / sizes.prod(), -0.999999, 0.999999)))


def kappa(first: Mask, second: Mask) -> float:
    """Cohen's: the agreement of two yes/no choices beyond chance. It is zero where both never vary."""
    chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return float(((first == second).mean() - chance) / (1 - chance)) if chance < 1 else 0.0


def auroc(positives: Floats, negatives: Floats) -> float:
    """How often a positive scores above a negative. Ties count half."""
    return float(placements(positives, negatives).mean())


def auroc_within(scores: Floats, positive: Mask, strata: Groups) -> float:
    """The same, over the pairs of one stratum."""
    above = np.bincount(strata, positive)
    below = np.bincount(strata) - above
    pairs = above @ below
    if not pairs or np.isnan(scores).any():
        return np.nan
    # Each stratum gets a range of its own, so that one search compares the scores within all of them.
    ranks = (np.searchsorted(np.sort(scores), scores) + len(scores) * strata).astype(float)
    wins = placements(ranks[positive], ranks[~positive]).sum() * below.sum()
    in_lower_strata = above @ (below.cumsum() - below)
    return float((wins - in_lower_strata) / pairs)


def placements(scores: Floats, others: Floats) -> Floats:
    """The share of the others that each score is above."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))


def by_keying(rows: pd.DataFrame) -> dict[str, Mask]:
    """The rows that are "asked" plainly, and those that are "reversed"."""
    return {way: (rows["keying"] == key).to_numpy(bool) for way, key in KEYINGS.items()}


def means(values: Floats, parts: Mapping[str, Mask]) -> Statistic:
    """The statistic that gives the values' mean over each named set of rows."""
    return lambda keep: {name: mean(values, keep & rows) for name, rows in parts.items()}
