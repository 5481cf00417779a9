"""The pieces that contrasts are made of. Each takes the rows to keep, so that it can be resampled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from .intervals import Floats, Mask

Groups = NDArray[np.int64]
KEYINGS = {"asked": 1, "reversed": -1}


def log_odds(answers: Sequence[str], logprobs: Sequence[float], target: str) -> float:
    """The target's mean log-odds against each other answer; for a lone answer, its log-probability.

    Averaged over a set of options that each take a turn as the target, any change that is the same whichever was
    injected cancels exactly. Odds against the others' sum would not: flattening alone raises them.
    """
    own = logprobs[list(answers).index(target)]
    return float(own - (sum(logprobs) - own) / max(len(logprobs) - 1, 1))


def with_shams(table: pd.DataFrame) -> pd.DataFrame:
    """The scored trials that have an intervention, each with its sham twin's `sham` log-odds and `sham_mass`."""
    scored = table[table["mass"].notna()]
    shams = scored[scored["arm"] == "sham"].drop_duplicates("twin").set_index("twin")
    rows = scored[scored["arm"] != "sham"]
    if alone := set(rows["twin"]) - set(shams.index):
        raise InputError(f"{len(alone)} prompts have no sham: a trial with the same answers whose `arm` is 'sham'.")
    twins = shams.loc[rows["twin"]]
    sham = list(map(log_odds, twins["answers"], twins["logprobs"], rows["target"]))
    return rows.assign(sham=sham, sham_mass=twins["mass"].to_numpy())


def with_columns(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """A run lacks the columns of trials that it never came to. They are added, empty."""
    return table.reindex(columns=list(dict.fromkeys([*table, *names])))


def mean(values: Floats, keep: Mask) -> float:
    return float(values[keep].mean()) if keep.any() else np.nan


def group_means(values: Floats, groups: Groups, keep: Mask) -> Floats:
    """Each group's mean over its kept rows, or NaN where it has none."""
    size = groups.max() + 1
    with np.errstate(invalid="ignore"):
        return np.bincount(groups[keep], values[keep], size) / np.bincount(groups[keep], minlength=size)


def fit_lines(sham: Floats, injected: Floats, groups: Groups, keep: Mask) -> tuple[Floats, Floats]:
    """Each group's intercept and slope of injected on sham log-odds: its shift, and how much it flattens."""
    centre, level = group_means(sham, groups, keep), group_means(injected, groups, keep)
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
    ranks = pd.Series(scores).groupby(strata).rank().to_numpy()
    above, sizes = np.bincount(strata, positive), np.bincount(strata)
    pairs = above @ (sizes - above)
    return float((ranks[positive].sum() - above @ (above + 1) / 2) / pairs) if pairs else np.nan


def placements(scores: Floats, others: Floats) -> Floats:
    """The share of the others that each score is above."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))


def by_keying(rows: pd.DataFrame) -> dict[str, Mask]:
    return {way: (rows["keying"] == key).to_numpy(bool) for way, key in KEYINGS.items()}
