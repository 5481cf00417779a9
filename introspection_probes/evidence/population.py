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
from .intervals import UNKNOWN, Estimate, Floats, Mask, bounded

FEWEST_FOR_REGRESSION = 5
FITS = {"beyond a line": 1, "beyond a curve": 2}  # parts, each with the degree of its polynomial
CLOSE = 0.9  # in similarity
_IDENTICAL = 0.9999


@dataclass(frozen=True)
class Population:
    """A set of models, which gives the estimates of a claim about them.

    `lineages` gives the number of each model's parent if it is a twin, and otherwise its own.

    A model and its twins count as one. With fewer than five such, nothing is estimated of models in general: the
    estimates are of these ones, and only close pairs are compared.
    """

    agreement: Agreement
    kinds: NDArray[Any]
    lineages: Groups
    answering: Mask  # the models that keep the answer format, and whose behaviour varies
    size: int = 0  # no estimate is a share of items

    @cached_property
    def whole(self) -> Matrices:
        """On all items and wordings."""
        return self.agreement.matrices(*(np.ones(len(levels), bool) for levels in self.agreement.axes.values()))

    @property
    def originals(self) -> Mask:
        """The models that are no twins."""
        return self.lineages == np.arange(len(self.lineages))

    @property
    def has_similarity(self) -> bool:
        """A back end that cannot score texts may leave it unknown."""
        return bool(np.isfinite(self.whole.similarity).all())

    @property
    def is_large(self) -> bool:
        """Whether there are enough models to treat them as a sample."""
        return bool((self.answering & self.originals).sum() >= FEWEST_FOR_REGRESSION)

    def neighbours(self, kept: Mask) -> tuple[Groups, Groups]:
        """The kept models that have one to be compared with, and for each the most similar such model."""
        similarity = self.whole.similarity
        close = self.is_large | (similarity >= CLOSE) | np.isin(self.kinds, ("twin", "seed"))
        allowed = np.outer(kept, kept) & close & (similarity < _IDENTICAL) & ~np.eye(len(kept), dtype=bool)
        having = np.flatnonzero(allowed.any(axis=1))
        return having, np.where(allowed, similarity, -np.inf).argmax(axis=1)[having]

    def estimates(self, alpha: float) -> dict[str, Estimate]:
        """Means over models: of each one's agreement with itself, and of its `lead` and `tracking` beside its nearest.

        `naive` is the diagonal's mean less the rest's. A large population also has the `regression`, and may have the
        `FITS`.
        """
        if not (self.answering & self.originals).any():
            return dict.fromkeys([*self.whole.own, *_by_pair(self.whole), "naive"], UNKNOWN)
        axes = dict(self.agreement.axes)
        if self.is_large:
            axes["models"] = self.lineages[self.answering]

        def statistic(keep: Mapping[str, Mask]) -> dict[str, float]:
            matrices = self._matrices(keep)
            kept = self.answering.copy()
            kept[self.answering] = keep.get("models", True)
            originals = np.flatnonzero(kept & self.originals)
            values = {name: self._mean(own[originals], originals) for name, own in matrices.own.items()}
            having, nearest = self.neighbours(kept)
            by_pair = _by_pair(matrices)
            if self.is_large and self.has_similarity and not matrices.allows_for_similarity:
                by_pair |= {name: _beyond_a_fit(matrices, kept, degree) for name, degree in FITS.items()}
            values |= {name: self._mean(matrix[having, nearest], having) for name, matrix in by_pair.items()}
            return values | self._over_all_pairs(matrices, kept)

        return Contrast.over_axes(statistic, axes).estimates(alpha)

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
        items, wordings = self.agreement.axes
        return self.agreement.matrices(keep[items], keep[wordings])

    def _mean(self, values: Floats, models: Groups) -> float:
        """A model and its twins weigh as much as any other one model."""
        if not len(models):
            return np.nan
        lineages = self.lineages[models]
        return float(np.average(values, weights=1 / np.bincount(lineages)[lineages]))

    def _over_all_pairs(self, matrices: Matrices, kept: Mask) -> dict[str, float]:
        pairs = np.outer(kept, kept)
        kind = self.kinds[pairs]
        agreement = matrices.agreement[pairs]
        others = kind != "self"
        values = {"naive": agreement[~others].mean() - agreement[others].mean() if others.any() else np.nan}
        if self.is_large and self.has_similarity:
            terms = regress(kind, matrices.similarity[pairs], agreement, other_kinds(kind))
            values["regression"] = -np.mean([terms[name] for name in kind[others]])
        return values


def _by_pair(matrices: Matrices) -> dict[str, Floats]:
    if matrices.tracking is None:
        return {"lead": matrices.lead}
    return {"lead": matrices.lead, "tracking": matrices.tracking}


def _beyond_a_fit(matrices: Matrices, kept: Mask, degree: int) -> Floats:
    """Each pair's lead, less the part that grows with the distance between the two, as fitted to all pairs."""
    powers = (1 - matrices.similarity)[..., None] ** np.arange(degree + 1)
    pairs = np.triu(np.outer(kept, kept), 1)
    slopes = np.linalg.lstsq(powers[pairs], matrices.lead[pairs])[0][1:]
    return matrices.lead - (powers[..., 1:] @ slopes).clip(0)
