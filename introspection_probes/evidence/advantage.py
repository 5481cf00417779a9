"""The regression of Song, Hu and Mahowald (2025): agreement on similarity and on the kind of pair."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, excerpt
from ..tables import Table, read_table
from .contrasts import Contrast, Groups
from .intervals import Estimate, Floats, Mask, errors_to_bound

SELF = "self"
KINDS = (SELF, "twin", "seed", "base_instruct", "family", "other")
_NAMES = {"meta model": ("meta_model",), "direct model": ("direct_model",)}
_COLUMNS = {"kind": ("kind",), "similarity": ("similarity",), "agreement": ("agreement",), **_NAMES}


def regress(kind: NDArray[Any], similarity: Floats, agreement: Floats, kinds: Sequence[str]) -> dict[str, float]:
    """Least squares, with `self` as the reference. A term that these rows cannot tell is NaN."""
    columns = {"intercept": np.ones(len(kind)), "similarity": similarity}
    columns |= {name: kind == name for name in kinds if (kind == name).any()}
    solution, _, rank, _ = np.linalg.lstsq(np.column_stack(list(columns.values())), agreement, rcond=1e-9)
    found = dict(zip(columns, solution.tolist(), strict=True)) if rank == len(columns) else {}
    return {term: found.get(term, np.nan) for term in ("intercept", "similarity", *kinds)}


def other_kinds(kind: NDArray[Any]) -> list[str]:
    """The kinds of pair that occur beside `self`, from the closest to the most distant."""
    present = dict.fromkeys(kind.tolist())
    return [name for name in dict.fromkeys([*KINDS, *present]) if name in present and name != SELF]


def self_advantage(pairs: Any) -> pd.DataFrame:
    """Fit `agreement` on `similarity` and `kind`, in a data frame or a file with a row for each ordered pair of models.

    Gives `estimate`, `low` and `high` for each term. A self-advantage makes the kinds' terms negative. Pairs share
    models, so the 95% intervals come from leaving out one model at a time. The columns `meta_model` and `direct_model`
    say which they are. A term that rests on a single model has an unbounded interval.
    """
    table = read_table(pairs, _COLUMNS, optional=_NAMES)
    kind = np.array([name.lower() for name in table.columns["kind"]])
    similarity = _numbers(table, "similarity")
    agreement = _numbers(table, "agreement")
    kinds = other_kinds(kind)
    if not kinds or SELF not in kind:
        raise InputError(f"{table.source} needs pairs of the kind 'self', and pairs of at least one other kind.")
    if reserved := {"intercept", "similarity"} & set(kinds):
        raise InputError(f"{table.source}: {min(reserved)!r} is a term of the fit, and cannot be a kind of pair.")

    def fit(rows: Mask) -> dict[str, float]:
        return regress(kind[rows], similarity[rows], agreement[rows], kinds)

    if math.isnan(fit(np.ones(len(kind), bool))["similarity"]):
        raise InputError(f"{table.source}: similarity does not vary within any kind of pair. Add models.")
    models = _models(table, kind, similarity)
    if models is None:
        over_pairs = Contrast.over_axes(lambda keep: fit(keep["pairs"]), {"pairs": range(len(kind))})
        estimates = _for_any_overlap(over_pairs.estimates(), kind)
    else:
        over_models = Contrast.over_axes(
            lambda keep: fit(np.logical_and(*keep["models"][models])), {"models": range(models.max() + 1)}
        )
        estimates = over_models.estimates()
    rows = {term: (each.value, each.low, each.high) for term, each in estimates.items()}
    terms = pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "low", "high"]).rename_axis("term")
    return terms.fillna({"low": -np.inf, "high": np.inf})


def _numbers(table: Table, role: str) -> Floats:
    cells = pd.Series(table.columns[role], dtype=str)
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").to_numpy(float)
    for row in np.flatnonzero(~np.isfinite(numbers)):
        raise InputError(f"{table.row_name(int(row))} has the {role} {excerpt(cells[row])}, which is not a number.")
    return numbers


def _models(table: Table, kind: NDArray[Any], similarity: Floats) -> Groups | None:
    """`[side, pair]`: from their names, or else from their places if the table is a whole matrix in order."""
    if _NAMES.keys() <= table.columns.keys():
        sides = pd.factorize(np.concatenate([table.columns[role] for role in _NAMES]))[0].reshape(2, -1)
        for row in np.flatnonzero(pd.DataFrame(sides.T).duplicated()):
            raise InputError(f"{table.row_name(int(row))} repeats a pair. Give one row for each, of one task.")
        for row in np.flatnonzero((sides[0] == sides[1]) != (kind == SELF)):
            raise InputError(
                f"{table.row_name(int(row))} must have the kind 'self' if its models are one, and only then."
            )
        return sides
    size = int((kind == SELF).sum())
    if not np.array_equal(kind == SELF, np.eye(size, dtype=bool).ravel()):
        return None
    square = similarity.reshape(size, size)
    return np.indices(square.shape).reshape(2, -1) if np.allclose(square, square.T, atol=0.01) else None


def _for_any_overlap(independent: Mapping[str, Estimate], kind: NDArray[Any]) -> dict[str, Estimate]:
    """Each of n models is in 2n - 1 pairs, whose errors could all go one way."""
    size = int((kind == SELF).sum())
    times = errors_to_bound(size - 1) * math.sqrt(2 * size - 1)
    return {
        term: Estimate(each.value, each.value - times * each.error, each.value + times * each.error)
        for term, each in independent.items()
    }
