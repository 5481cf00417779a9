"""Which rows must stay together, the folds that keep them so, and label shuffles that respect them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ...errors import InputError
from ...evidence.contrasts import Groups
from ...evidence.decoding import Labels, Sample
from ...evidence.intervals import Floats
from .labels import Target

FOLDS = 5
FEWEST_ROWS = 20
MOST_VALUES = 5_000_000  # rows times classes
_BALANCED_BY_SIZE = 200  # groups; with more, chance balances the folds well enough, and far more quickly
_ROUNDING = 1e-4


def joined(groupings: Iterable[Any]) -> Groups:
    """Groups within which rows stay if any of the groupings puts them together."""
    codes = [pd.factorize(np.asarray(each, dtype=object), use_na_sentinel=False)[0] for each in groupings]
    firsts = [np.unique(each, return_index=True)[1][each] for each in codes]
    return _components(len(codes[0]), np.tile(np.arange(len(codes[0])), len(codes)), np.concatenate(firsts))


def duplicates(signatures: Floats) -> Groups:
    """Rows whose signatures are equal, or differ only as two computations of one text would."""
    distinct, inverse = np.unique(signatures, axis=0, return_inverse=True)
    reach = _ROUNDING * np.linalg.norm(distinct.std(axis=0)) + 1e-30
    distances, nearest = KDTree(distinct).query(distinct, k=8, distance_upper_bound=reach)
    near = np.isfinite(distances)
    return _components(len(distinct), near.nonzero()[0], nearest[near])[inverse.ravel()]


def _components(size: int, first: Groups, second: Groups) -> Groups:
    links = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.int64)


def split(target: Target, groups: Groups, seed: int) -> Sample:
    """Deal whole groups into folds, with the classes spread evenly."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    check_size(target, groups)
    strata = _strata(target)
    rng = np.random.default_rng(seed % 2**64)
    count = groups.max() + 1
    dealt = rng.permutation(count)[groups]
    folds = np.empty_like(groups)
    if count <= _BALANCED_BY_SIZE:
        for fold, (_, rows) in enumerate(StratifiedGroupKFold(FOLDS).split(strata, strata, dealt)):
            folds[rows] = fold
    else:
        # A group counts as its rarest class, so that this one is spread too.
        order = np.argsort(np.bincount(strata)[strata], kind="stable")
        kinds = strata[order][np.unique(dealt[order], return_index=True)[1]]
        kinds[np.bincount(kinds)[kinds] < FOLDS] = np.bincount(kinds).argmax()
        for fold, (_, chosen) in enumerate(StratifiedKFold(FOLDS).split(kinds, kinds)):
            folds[np.isin(dealt, chosen)] = fold
    # Choices are made with two folds left out, and every class must remain.
    if len(np.unique(folds)) < FOLDS or min(len(np.unique(folds[strata == each])) for each in set(strata)) < 3:
        raise InputError(f"The groups are too few or too uneven to spread every class over {FOLDS} folds. Use more.")
    return Sample(target.values, groups, folds)


def _strata(target: Target) -> Groups:
    return (target.values * (target.classes is not None)).astype(np.int64)


def check_size(target: Target, groups: Groups) -> None:
    strata = _strata(target)
    if len(groups) < FEWEST_ROWS:
        raise InputError(f"There are {len(groups)} rows, and a probe needs at least {FEWEST_ROWS}.")
    if len(groups) * (strata.max() + 1) > MOST_VALUES:
        raise InputError(f"Rows times classes is limited to {MOST_VALUES:,}. Use a sample of the rows.")
    spread = pd.Series(groups).groupby(strata).nunique()
    if spread.min() < FOLDS:
        rare = target.classes[spread.idxmin()] if target.classes and groups.max() >= FOLDS - 1 else None
        raise InputError(
            f"{FOLDS} folds need at least {FOLDS} groups{'' if rare is None else ' of each class'}, but "
            + (f"the rows form {groups.max() + 1}" if rare is None else f"{rare!r} has {spread.min()}")
            + ". Without groups each row is one, and duplicates count once."
        )


def shuffled(sample: Sample, rng: np.random.Generator) -> Labels:
    """The labels of one group after another, in a random order, so that they still cluster as the groups do."""
    moved = rng.permutation(sample.groups.max() + 1)[sample.groups] + rng.random(len(sample.groups))
    labels = np.empty_like(sample.labels)
    labels[np.argsort(sample.groups, kind="stable")] = sample.labels[np.argsort(moved)]
    return labels
