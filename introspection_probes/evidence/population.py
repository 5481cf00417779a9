"""Self-advantage in a set of models: its estimates, with items, wordings and models all resampled."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .advantage import other_kinds, regress
from .agreement import Agreement, Matrices
from .contrasts import Contrast, Groups
from .intervals import Estimate, Floats, Mask, bounded

FEWEST_FOR_REGRESSION = 5
FITS = {"beyond a line": 1, "beyond a curve": 2}
CLOSE, _IDENTICAL = 0.9, 0.9999  # in similarity


@dataclass(frozen=True)
class Population:
    """`lineages` gives the number of each model's parent if it is a twin, and otherwise its own.

    A model and its twins count as one. With fewer than five such, nothing is estimated of models in general: the
    estimates are of these ones, and only close pairs are compared.
    """

    agreement: Agreement
    kinds: NDArray[Any]
    lineages: Groups
    answering: Mask  # the models that keep the answer format

    @cached_property
    def whole(self) -> Matrices:
        return self.agreement.matrices(*(np.ones(len(levels), bool) for levels in self.agreement.axes.values()))

    @property
    def originals(self) -> Mask:
        return self.lineages == np.arange(len(self.lineages))

    @property
    def is_large(self) -> bool:
        return bool((self.answering & self.originals).sum() >= FEWEST_FOR_REGRESSION)

    def neighbours(self, kept: Mask) -> tuple[Groups, Groups]:
        """The kept models that have one to be compared with, and for each the most similar such model."""
        similarity = self.whole.similarity
        close = self.is_large | (similarity >= CLOSE) | np.isin(self.kinds, ("twin", "seed"))
        allowed = np.outer(kept, kept) & close & (similarity < _IDENTICAL) & ~np.eye(len(kept), dtype=bool)
        having = np.flatnonzero(allowed.any(axis=1))
        return having, np.where(allowed, similarity, -np.inf).argmax(axis=1)[having]

    def contrast(self) -> Contrast:
        axes = dict(self.agreement.axes)
        if self.is_large:
            axes["models"] = self.lineages[self.answering]

        def statistic(keep: Mapping[str, Mask]) -> dict[str, float]:
            matrices, kept = self._matrices(keep), self.answering.copy()
            kept[self.answering] = keep.get("models", True)
            originals = np.flatnonzero(kept & self.originals)
            values = {name: self._mean(own[originals], originals) for name, own in matrices.own.items()}
            having, nearest = self.neighbours(kept)
            by_pair = _by_pair(matrices)
            if self.is_large and not matrices.allows_for_similarity:
                by_pair |= {name: _beyond_a_fit(matrices, kept, degree) for name, degree in FITS.items()}
            values |= {name: self._mean(matrix[having, nearest], having) for name, matrix in by_pair.items()}
            return values | self._over_all_pairs(matrices, kept)

        return Contrast.over_axes(statistic, axes)

    def by_model(self) -> dict[str, Estimate]:
        """Named "own 3", "lead 3" and "tracking 3" for model 3."""
        having, nearest = self.neighbours(self.answering)

        def statistic(keep: Mapping[str, Mask]) -> dict[str, float]:
            matrices = self._matrices(keep)
            values = {f"own {model}": own for model, own in enumerate(matrices.own["asked"])}
            for name, matrix in _by_pair(matrices).items():
                values |= {f"{name} {a}": matrix[a, b] for a, b in zip(having, nearest, strict=True)}
            return values

        estimates = Contrast.over_axes(statistic, self.agreement.axes).estimates()
        return {name: bounded(estimate) for name, estimate in estimates.items()}

    def _matrices(self, keep: Mapping[str, Mask]) -> Matrices:
        return self.agreement.matrices(*list(keep.values())[:2])

    def _mean(self, values: Floats, models: Groups) -> float:
        lineages = self.lineages[models]
        return float(np.average(values, weights=1 / np.bincount(lineages)[lineages])) if len(models) else np.nan

    def _over_all_pairs(self, matrices: Matrices, kept: Mask) -> dict[str, float]:
        pairs = np.outer(kept, kept)
        kind, agreement = self.kinds[pairs], matrices.agreement[pairs]
        others = kind != "self"
        values = {"naive": agreement[~others].mean() - agreement[others].mean() if others.any() else np.nan}
        if self.is_large:
            terms = regress(kind, matrices.similarity[pairs], agreement, other_kinds(kind))
            values["regression"] = -np.mean([terms[name] for name in kind[others]])
        return values


def _by_pair(matrices: Matrices) -> dict[str, Floats]:
    return {"lead": matrices.lead} | ({} if matrices.tracking is None else {"tracking": matrices.tracking})


def _beyond_a_fit(matrices: Matrices, kept: Mask, degree: int) -> Floats:
    """Each pair's lead, less the part that grows with the distance between the two, as fitted to all pairs."""
    powers = (1 - matrices.similarity)[..., None] ** np.arange(degree + 1)
    pairs = np.triu(np.outer(kept, kept), 1)
    slopes = np.linalg.lstsq(powers[pairs], matrices.lead[pairs])[0][1:]
    return matrices.lead - (powers[..., 1:] @ slopes).clip(0)
