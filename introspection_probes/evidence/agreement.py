"""How well each model's reports agree with each model's behaviour, as matrices that can be resampled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from einops import einsum

from .contrasts import Contrast, Groups, Values
from .intervals import Floats, Mask
from .particular import normal_scores, pieces_for, pooled_kinds, tracking_beyond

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
    def cells(self) -> Mask:
        """`[wording, stimulus]`: what was asked. A stimulus stands for all the items that were sampled together."""

    @property
    def stimuli(self) -> str:
        """What they are called."""

    @property
    def informative(self) -> Groups:
        """For each model, on how many items there is something to report."""

    def matrices(self, kept: Mask) -> Matrices:
        """On the cells that are kept."""

    def particular(self, models: Mask, kept: Mask) -> Floats | None:
        """`[model, model]`: tracking beyond all that these models share, where there is tracking."""


def over_cells(agreement: Agreement, statistic: Callable[[Mask], Values]) -> Contrast:
    """A statistic of the cells that are kept, resampled so that the noise of one cell counts once."""
    wording, stimulus = np.nonzero(agreement.cells)
    rows = pd.DataFrame({agreement.stimuli: stimulus, "wordings": wording})

    def on_rows(keep: Mask) -> Values:
        kept = np.zeros_like(agreement.cells)
        kept[wording[keep], stimulus[keep]] = True
        return statistic(kept)

    # Where each stimulus has one wording, to resample the wordings is to resample the stimuli too.
    factors = ["wordings"] if rows[agreement.stimuli].is_unique else list(rows)
    return Contrast(rows, on_rows, {name: rows[name] for name in factors})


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

    `further` has other pairs of the two, of which only each model's agreement with itself is wanted. `kinds`
    and `covariates`, `[item, covariate]`, say what items have in common that is no evidence of self-access.
    """

    reports: Floats
    behaviour: Floats
    groups: Groups
    further: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)
    kinds: Groups | None = None
    covariates: Floats | None = None

    @cached_property
    def cells(self) -> Mask:
        cells = np.zeros((self.reports.shape[1], self.groups.max(initial=-1) + 1), bool)
        wording, item = np.nonzero(self._asked)
        cells[wording, self.groups[item]] = True
        return cells

    @property
    def stimuli(self) -> str:
        return "stimuli" if len(set(self.groups)) == len(self.groups) else "groups of stimuli"

    @property
    def informative(self) -> Groups:
        return (np.abs(standardised(self.behaviour, np.array(True))) > _FLAT).sum(axis=1)

    def matrices(self, kept: Mask) -> Matrices:
        wordings = kept.any(axis=1)
        asked = (self._asked & kept[:, self.groups])[wordings]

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

    def particular(self, models: Mask, kept: Mask) -> Floats:
        asked = self._asked & kept[:, self.groups]
        items = asked.any(axis=0) & np.isfinite(self.behaviour[models]).all(axis=0)
        found = np.zeros((len(models), len(models)))
        if models.sum() > 1 and items.any():
            said = (self._scores[models] * asked).sum(axis=1)[:, items] / asked.sum(axis=0)[items]
            covariates = np.zeros((items.size, 0)) if self.covariates is None else self.covariates
            found[np.ix_(models, models)] = tracking_beyond(
                said, self.behaviour[models][:, items], self._kinds[items], covariates[items], pieces_for(items.size)
            )
        return found

    @cached_property
    def _asked(self) -> Mask:
        return np.isfinite(self.reports).sum(axis=0) > 0

    @cached_property
    def _scores(self) -> Floats:
        """The reports as normal scores. They are ranked once, since ranks jump when a few cells are left out."""
        scores = np.zeros(self.reports.shape)
        scores[:, self._asked] = normal_scores(np.nan_to_num(self.reports[:, self._asked]))
        return scores

    @cached_property
    def _kinds(self) -> Groups:
        return np.zeros_like(self.groups) if self.kinds is None else pooled_kinds(self.kinds)


def _between_models(rows: Floats, columns: Floats) -> Floats:
    return einsum(rows, columns, "a wording item, b wording item -> wording a b")


def _ratio(above: Floats, below: Floats) -> Floats:
    scale = below.mean(0)
    return above.mean(0) / np.where(scale > 1e-6, scale, np.inf)


class Scores:
    """Trials in which a `reporter` is asked about an `author`'s text, each with a `score` that is 0.5 by chance.

    Those with a `keying` of -1 asked the reverse, and are scored as answers to that.
    """

    stimuli = "groups of stimuli"

    def __init__(self, trials: pd.DataFrame, similarity: Floats) -> None:
        self._similarity = similarity
        self._scores = trials["score"].to_numpy(float)
        self._pair = (trials["reporter"] * len(similarity) + trials["author"]).to_numpy(int)
        self._item = pd.factorize(trials["item"])[0]
        self._wording = pd.factorize(trials["wording"])[0]
        self._asked = (trials["keying"] == 1).to_numpy(bool)
        by_author = trials.groupby("author")["item"].nunique()
        self.informative = by_author.reindex(range(len(similarity)), fill_value=0).to_numpy(int)
        self.cells = np.zeros((trials["wording"].nunique(), trials["item"].nunique()), bool)
        self.cells[self._wording, self._item] = True

    def matrices(self, kept: Mask) -> Matrices:
        def means(rows: Mask) -> Floats:
            used = rows & kept[self._wording, self._item]
            sums = np.bincount(self._pair[used], self._scores[used] - 0.5, minlength=self._similarity.size)
            counts = np.bincount(self._pair[used], minlength=self._similarity.size)
            return (sums / counts.clip(1)).reshape(self._similarity.shape)  # a pair without trials shows nothing

        agreement = means(self._asked)
        reverse = {} if self._asked.all() else {"reversed": means(~self._asked).diagonal()}
        return Matrices(agreement, self._similarity, _crossed(agreement), {"asked": agreement.diagonal(), **reverse})

    def particular(self, models: Mask, kept: Mask) -> None:
        return None
