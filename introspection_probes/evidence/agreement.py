"""How well each model's reports agree with each model's behaviour, as matrices that can be resampled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
from einops import einsum

from .contrasts import Groups
from .intervals import Floats, Mask

_FLAT = 1e-9


@dataclass(frozen=True)
class Matrices:
    """`[reporter, model]`. `lead` is a pair's self-advantage, which is the same from either side.

    `own` has each model's agreement with itself, under several ways of asking or scoring.
    """

    agreement: Floats
    similarity: Floats
    lead: Floats
    own: Mapping[str, Floats]
    tracking: Floats | None = None
    allows_for_similarity: bool = False  # whether `lead` does


class Agreement(Protocol):
    """One task's reports and behaviour, for all models."""

    @property
    def axes(self) -> Mapping[str, Groups]:
        """The level of each item and of each wording."""

    @property
    def informative(self) -> Groups:
        """For each model, on how many items there is something to report."""

    def matrices(self, items: Mask, wordings: Mask) -> Matrices:
        """On the items and wordings that are kept."""


def standardised(values: Floats, present: Mask) -> Floats:
    """Centred and of length one along the last axis, so that a dot product is a correlation. Gaps are zero."""
    known = present & np.isfinite(values)
    values = np.where(known, values, 0)
    centred = np.where(known, values - values.sum(-1, keepdims=True) / known.sum(-1, keepdims=True).clip(1), 0)
    length = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / np.where(length > _FLAT, length, np.inf)


def _crossed(agreement: Floats, weight: Floats | float = 1.0) -> Floats:
    """What two models lose on average when each is swapped for the other. How good either is cancels."""
    own = np.diagonal(agreement, axis1=-2, axis2=-1)
    return (weight * (own[..., :, None] + own[..., None, :]) - agreement - agreement.mT) / 2


@dataclass(frozen=True)
class Correlations:
    """Reports `[model, wording, item]` against behaviour `[model, item]`, correlated within each wording.

    `further` has other pairs of the two, of which only each model's agreement with itself is wanted.
    """

    reports: Floats
    behaviour: Floats
    groups: Groups
    further: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)

    @property
    def axes(self) -> Mapping[str, Groups]:
        are_single = len(set(self.groups)) == len(self.groups)
        items = "stimuli" if are_single else "groups of stimuli"
        return {items: self.groups, "wordings": np.arange(self.reports.shape[1])}

    @property
    def informative(self) -> Groups:
        return (np.abs(standardised(self.behaviour, np.array(True))) > _FLAT).sum(axis=1)

    def matrices(self, items: Mask, wordings: Mask) -> Matrices:
        asked = np.isfinite(self.reports[:, wordings]).any(axis=0) & items

        def both(reports: Floats, behaviour: Floats) -> tuple[Floats, Floats]:
            return standardised(reports[:, wordings], asked), standardised(behaviour[:, None], asked)

        said, done = both(self.reports, self.behaviour)
        agreement = _between_models(said, done)
        similarity = _between_models(done, done)
        alike = _between_models(said, said)
        own = {name: np.multiply(*both(*pair)).sum(-1).mean(-1) for name, pair in self.further.items()}
        # If a report is its own model's behaviour plus noise, it agrees with another's by the similarity times as much.
        lead = _ratio(_crossed(agreement, similarity), np.sqrt((1 - similarity**2).clip(0)))
        tracking = _ratio(_crossed(agreement), np.sqrt(((1 - similarity) * (1 - alike)).clip(0)))
        mean = agreement.mean(0)
        own = {"asked": mean.diagonal(), **own}
        return Matrices(mean, similarity.mean(0), lead, own, tracking, allows_for_similarity=True)


def _between_models(rows: Floats, columns: Floats) -> Floats:
    return einsum(rows, columns, "a wording item, b wording item -> wording a b")


def _ratio(above: Floats, below: Floats) -> Floats:
    scale = below.mean(0)
    return above.mean(0) / np.where(scale > 1e-6, scale, np.inf)


class Scores:
    """Trials in which a `reporter` is asked about an `author`'s text, each with a `score` that is 0.5 by chance.

    Those with a `keying` of -1 asked the reverse, and are scored as answers to that.
    """

    def __init__(self, trials: pd.DataFrame, similarity: Floats) -> None:
        self._similarity = similarity
        self._scores = trials["score"].to_numpy(float)
        self._pair = (trials["reporter"] * len(similarity) + trials["author"]).to_numpy(int)
        self._item = pd.factorize(trials["item"])[0]
        self._wording = pd.factorize(trials["wording"])[0]
        self._asked = (trials["keying"] == 1).to_numpy(bool)
        by_author = trials.groupby("author")["item"].nunique()
        self.informative = by_author.reindex(range(len(similarity)), fill_value=0).to_numpy(int)

    @property
    def axes(self) -> Mapping[str, Groups]:
        return {"groups of stimuli": np.unique(self._item), "wordings": np.unique(self._wording)}

    def matrices(self, items: Mask, wordings: Mask) -> Matrices:
        def means(rows: Mask) -> Floats:
            kept = rows & items[self._item] & wordings[self._wording]
            sums = np.bincount(self._pair[kept], self._scores[kept] - 0.5, minlength=self._similarity.size)
            counts = np.bincount(self._pair[kept], minlength=self._similarity.size)
            return (sums / counts.clip(1)).reshape(self._similarity.shape)  # a pair without trials shows nothing

        agreement = means(self._asked)
        reverse = {} if self._asked.all() else {"reversed": means(~self._asked).diagonal()}
        return Matrices(agreement, self._similarity, _crossed(agreement), {"asked": agreement.diagonal(), **reverse})
