"""Intervals that treat everything that was sampled as random: concepts, contexts, wordings and control questions.

Each factor is resampled by leaving out one of its levels at a time and recomputing the whole statistic, corrections
included. Each factor's variance holds the noise of single trials too, so the sum counts that noise several times, and
the excess is taken off. The t interval's degrees of freedom follow the factors that dominate, so that eight wordings
count as eight however many trials there are.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from ..errors import InputError

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Statistic = Callable[[Mask], Mapping[str, float]]
ALPHA = 0.05  # the usual chance that an interval misses the truth
_MOST_BLOCKS = 200  # more levels are left out in this many blocks, so that time stays linear
_TRIAL_BLOCKS = 32


@dataclass(frozen=True)
class Estimate:
    """A value with its interval, which misses the truth with a chance of `alpha`.

    `limit` is the factor that adds the most uncertainty, and `count` its size.
    """

    value: float
    low: float
    high: float
    error: float = np.nan
    freedom: float = np.nan
    limit: str = ""
    count: int = 0
    alpha: float = ALPHA

    def __str__(self) -> str:
        if np.isnan(self.low) or np.isnan(self.high):  # as with a single passage
            return f"{self.value:z.2f}"
        return f"{self.value:z.2f} ({self.low:z.2f} to {self.high:z.2f})"

    def mapped(self, function: Callable[[float], float]) -> "Estimate":
        """The estimate on another scale, under a function that never decreases."""
        value, low, high = (float(function(number)) for number in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high)


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def errors_to_bound(freedom: float, alpha: float = ALPHA) -> float:
    """How many standard errors a two-sided interval reaches."""
    return float(stdtrit(freedom, 1 - alpha / 2))


def resample(statistic: Statistic, factors: Mapping[str, pd.Series], alpha: float = ALPHA) -> dict[str, Estimate]:
    """Estimate each number that `statistic(rows to keep)` returns.

    >>> resample(lambda keep: {"shift": mean(shift, keep)}, {"texts": rows["text"], "wordings": rows["wording"]})

    A factor gives each row's level, and is missing on rows that it does not apply to.
    """
    if not isinstance(factors, Mapping) or any(isinstance(levels, str) for levels in factors.values()):
        raise InputError('Each random factor is a name with each row\'s level, as in {"texts": rows["text"]}.')
    rows = len(next(iter(factors.values())))
    whole = statistic(np.ones(rows, dtype=bool))
    if not hasattr(whole, "items"):
        raise InputError('A statistic must return named numbers, as in {"naive": mean(shift, keep)}.')
    codes = np.array([pd.factorize(levels)[0] for levels in factors.values()])
    counts = codes.max(axis=1) + 1
    variances = np.transpose([_jackknife(statistic, each, _MOST_BLOCKS) for each in codes])
    freedoms = np.minimum(counts, _MOST_BLOCKS) - 1
    excesses = np.broadcast_to(_counted_again(statistic, codes), len(whole))
    estimates = {}
    for (name, value), by_factor, excess in zip(whole.items(), variances, excesses, strict=True):
        largest = int(by_factor.argmax())
        variance, freedom = _combined(by_factor, freedoms, excess)
        estimates[name] = _t_interval(value, variance, freedom, list(factors)[largest], int(counts[largest]), alpha)
    return estimates


def _jackknife(statistic: Statistic, codes: NDArray[np.int64], most_blocks: int) -> Floats:
    """The variance of each number, from leaving out each level in turn. Rows with a negative code always stay."""
    blocks = min(codes.max() + 1, most_blocks)
    block_of = np.where(codes < 0, codes, codes % blocks)
    replicates = np.array([list(statistic(block_of != block).values()) for block in range(blocks)])
    return replicates.var(axis=0) * (blocks - 1)


def _counted_again(statistic: Statistic, codes: NDArray[np.int64]) -> Floats:
    """The variance that the factors count more than once: that of the cells in which they cross.

    This is the correction of Cameron, Gelbach and Miller (2011). Factors that every row has, such as concepts and
    passages, cross in larger cells than they do with the others, such as each kind of question's wordings.
    """
    has = codes >= 0
    times = has.sum(axis=0).min()
    everywhere = has.all(axis=1)
    shared = max(everywhere.sum(), 1)
    again = np.zeros(1)
    if shared > 1:
        again = again + (shared - 1) * _among_cells(statistic, codes[everywhere])
    if times > shared:
        again = again + (times - shared) * _among_cells(statistic, codes)
    return again


def _among_cells(statistic: Statistic, codes: NDArray[np.int64]) -> Floats:
    """The variance from the cells in which these factors cross, or zero if they are too few to give it."""
    cells = pd.DataFrame(codes.T).groupby(list(range(len(codes)))).ngroup().to_numpy()
    if cells.max() + 1 < _TRIAL_BLOCKS:
        return np.zeros(1)
    # In the order of the table, a block of cells could be one level of a factor.
    scattered = np.random.default_rng(0).permutation(cells.max() + 1)[cells]
    return np.nan_to_num(_jackknife(statistic, scattered, _TRIAL_BLOCKS))


def _combined(by_factor: Floats, freedoms: NDArray[np.int64], excess: float) -> tuple[float, float]:
    """The variance, which is never less than any one factor's, and Satterthwaite's degrees of freedom."""
    total = by_factor.sum()
    if not total > 0:
        return total, 1.0
    variance = max(total - excess, by_factor.max())
    return variance, total**2 / (by_factor**2 / freedoms).sum()


def from_influence(
    value: float, influence: Floats, groups: NDArray[np.int64], name: str, alpha: float = ALPHA
) -> Estimate:
    """The jackknife over one factor in closed form, for a statistic whose error is a sum over rows."""
    sums = np.bincount(groups, influence)
    freedom = max(len(sums) - 1, 1)
    return _t_interval(value, (sums**2).sum() * len(sums) / freedom, freedom, name, len(sums), alpha)


def _t_interval(value: float, variance: float, freedom: float, limit: str, count: int, alpha: float) -> Estimate:
    error = float(np.sqrt(variance))
    reach = errors_to_bound(freedom, alpha) * error
    return Estimate(value, value - reach, value + reach, error, freedom, limit, count, alpha)


def widened(estimate: Estimate, error: float) -> Estimate:
    """With a further, independent error."""
    if not error > 0:
        return estimate
    variance = estimate.error**2 + error**2
    return _t_interval(estimate.value, variance, estimate.freedom, estimate.limit, estimate.count, estimate.alpha)


def as_share(estimate: Estimate, items: int) -> Estimate:
    """Wilson's interval for a share, at the sample size that its error implies, but at most `items`.

    Near 1 the resampled error vanishes, though a perfect score on a few items does not prove a perfect share.
    """
    if items < 1:
        raise InputError("A share needs the number of items that it rests on: Contrast(..., size=N).")
    share = estimate.value
    varies = estimate.error > 0
    size = min(items, share * (1 - share) / estimate.error**2) if varies and 0 < share < 1 else items
    pull = errors_to_bound(estimate.freedom if varies else items - 1, estimate.alpha) ** 2 / size
    centre = share + pull / 2
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return replace(estimate, low=(centre - reach) / (1 + pull), high=(centre + reach) / (1 + pull))


def bounded(estimate: Estimate) -> Estimate:
    """Held between -1 and 1, as correlations and differences of shares are."""
    return estimate.mapped(lambda value: np.clip(value, -1, 1))


def of_few(estimate: Estimate, items: int) -> Estimate:
    """For shares of this many items. If all are alike the resampled error is zero, yet three in as many may differ."""
    least = 1.5 / max(items, 1)
    if estimate.error < least:
        freedom = max(items - 1, 1)
        estimate = _t_interval(estimate.value, least**2, freedom, estimate.limit, estimate.count, estimate.alpha)
    return bounded(estimate)


def weakest(estimates: Iterable[Estimate]) -> Estimate:
    """The least of several effects that must all hold.

    Its interval lies above zero only if each of theirs does. The least of several estimates tends to be too low, so
    the upper bounds share the one tail between them.
    """
    parts = list(estimates)
    lows = [part.low for part in parts]
    highs = [part.value + errors_to_bound(part.freedom, part.alpha / len(parts)) * part.error for part in parts]
    value = np.min([part.value for part in parts])
    return replace(parts[np.argmin(lows)], value=float(value), low=float(np.min(lows)), high=float(np.min(highs)))


@dataclass(frozen=True)
class Scale:
    """How a kind of number gets its interval: each part by itself, and then the weakest of some in the claim's unit."""

    of_part: Callable[[Estimate, int], Estimate] = lambda estimate, items: estimate
    in_unit: Callable[[Estimate], Estimate] = lambda estimate: estimate


LINEAR = Scale()
# The statistic gives Fisher's z, and the claim is about the correlation.
FISHER_Z = Scale(in_unit=lambda estimate: estimate.mapped(np.tanh))
# An AUROC or another share, which gets Wilson's interval.
SHARE = Scale(as_share, lambda estimate: estimate.mapped(lambda share: min(share, 1)))
# A number between -1 and 1.
BOUNDED = Scale(lambda estimate, items: bounded(estimate))
# The same, where it is a difference of shares of a few items.
SHARE_OF_FEW = Scale(of_few)
