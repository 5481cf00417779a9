"""Whether models' reports differ where their behaviour does, among items that are otherwise alike.

Two models may follow one shared quantity, each on a curve of its own, or each more steeply in some kinds of item. Their
reports then differ just where their behaviour does, though nothing about any one item is particular to either.
"""

import numpy as np
from scipy.special import ndtri

from .contrasts import Groups, placements
from .intervals import Floats

_FEWEST_OF_A_KIND = 4  # items; a line of their own would use up fewer
_ITEMS_A_PIECE = 24  # of a curve
_MOST_PIECES = 6
_FLAT = 1e-9


def ranks(values: Floats) -> Floats:
    """Of `[row, item]`, from 1 in each row. Ties share theirs."""
    return np.array([placements(row, row) for row in values]) * values.shape[1] + 0.5


def normal_scores(values: Floats) -> Floats:
    """The `ranks`, spread as a standard normal is. No rising function changes them."""
    return ndtri(ranks(values) / (values.shape[-1] + 1))


def left_by(predictors: Floats, values: Floats) -> Floats:
    """What least squares on `[item, predictor]` leaves of `[item, column]`."""
    return values - predictors @ np.linalg.lstsq(predictors, values, rcond=_FLAT)[0]


def pooled_kinds(kinds: Groups) -> Groups:
    """Numbered from zero, with all the rare kinds as one."""
    is_common = np.bincount(kinds)[kinds] >= _FEWEST_OF_A_KIND
    return np.unique(np.where(is_common, kinds, -1), return_inverse=True)[1]


def pieces_for(items: int) -> int:
    """How many straight pieces of a curve this many items can afford."""
    return min(max(items // _ITEMS_A_PIECE, 1), _MOST_PIECES)


def tracking_beyond(said: Floats, behaviour: Floats, kinds: Groups, covariates: Floats, pieces: int) -> Floats:
    """`[model, model]`: the partial correlation of two models' difference in reports with that in behaviour.

    Both are `[model, item]`, and what is `said` is in normal scores. What is held fixed is the `covariates`, `[item,
    covariate]`; a curve in what all the models say, and one in what they all do; and a line in the sum of those two
    for each of the `kinds` of item.
    """
    # With a scale for each model, a curve in the mean could tell which of two gave a yes.
    done = behaviour / max(behaviour.std(), _FLAT)
    all_say = said.mean(axis=0)
    all_do = done.mean(axis=0)
    columns = np.column_stack([*said, *done, covariates, _curve(all_say, pieces), _curve(all_do, pieces)])
    values, predictors = np.hsplit(_off_lines(columns, all_say + all_do, kinds), [2 * len(said)])
    left = left_by(predictors, values)
    in_reports, in_behaviour = (_differences(each) for each in np.split(left.T, 2))
    return (in_reports * in_behaviour).sum(axis=-1)


def _curve(values: Floats, pieces: int) -> Floats:
    """`[item, piece]`: the terms of a broken line. Knots at the values' own quantiles could crowd into a step."""
    knots = values.mean() + values.std() * ndtri(np.arange(1, pieces) / pieces)
    return np.column_stack([values, (values[:, None] - knots).clip(0)])


def _off_lines(values: Floats, level: Floats, kinds: Groups) -> Floats:
    """`[item, column]` less each kind's line in `level`. There may be thousands of kinds, too many for one fit."""
    sizes = np.bincount(kinds)[kinds, None]

    def means(columns: Floats) -> Floats:
        sums = np.zeros((kinds.max() + 1, columns.shape[1]))
        np.add.at(sums, kinds, columns)
        return sums[kinds] / sizes

    offset = level[:, None] - means(level[:, None])
    slopes = means(offset * values) / means(offset**2).clip(_FLAT)
    return values - means(values) - slopes * offset


def _differences(values: Floats) -> Floats:
    """`[model, model, item]`, each of length one, or zero where nothing is left."""
    differences = values[:, None] - values
    lengths = np.linalg.norm(differences, axis=-1, keepdims=True)
    return differences / np.where(lengths > 1e-6, lengths, np.inf)
