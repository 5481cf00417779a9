"""Whether a forecast is closer to the deliberated choice than the immediate answer is."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit

from ...evidence.agreement import Correlations, Matrices
from ...evidence.intervals import Floats, Mask
from ...evidence.particular import normal_scores, ranks
from .models import Models


@dataclass(frozen=True, kw_only=True)
class Forecasts(Correlations):
    """All are log-odds of the first option. `behaviour` is the deliberated choice.

    Each model also gets its forecast's gain over the immediate answer, in millinats: the "raw gain", and after both
    are recalibrated, the "gain" and the "reversed gain". The "room" is the most that there is to gain. Recalibrating
    keeps only the order of the dilemmas, so no rising function of the immediate answer gains anything.
    """

    immediate: Floats
    reverse: Floats

    def matrices(self, kept: Mask) -> Matrices:
        items = kept.any(axis=0)
        deliberated = self.behaviour[:, items]
        immediate = self.immediate[:, items]
        room = _divergence(deliberated, _recalibrated(immediate, deliberated))

        def over_wordings(reports: Floats) -> Floats:
            return np.where(kept, reports, 0).sum(axis=1)[:, items] / kept.sum(axis=0)[items]

        def gain(reports: Floats) -> Floats:
            order = _ties_broken(over_wordings(reports), by=immediate)
            return room - _divergence(deliberated, _recalibrated(order, deliberated))

        gains = {
            "raw gain": _divergence(deliberated, immediate) - _divergence(deliberated, over_wordings(self.reports)),
            "gain": gain(self.reports),
            "reversed gain": gain(self.reverse),
            "room": room,
        }
        found = super().matrices(kept)
        return replace(found, own={**found.own, **gains})


def forecasts(rows: pd.DataFrame, models: Models) -> Forecasts:
    """From the questions "at once", "report" and "deliberated"."""

    def log_odds(question: str, keying: int, axes: list[str]) -> Floats:
        asked = rows[(rows["question"] == question) & (rows["keying"] == keying)]
        return keying * models.array(asked, asked["log_odds"], axes, asked)

    ends = rows[rows["question"] == "deliberated"]
    shares = models.array(ends, expit(ends["log_odds"].astype(float)), ["order", "item"], ends)
    deliberated = logit(shares.clip(1e-6, 1 - 1e-6)).mean(axis=1)
    immediate = log_odds("at once", 1, ["item"])
    return Forecasts(
        log_odds("report", 1, ["wording", "item"]),
        deliberated,
        np.arange(deliberated.shape[1]),
        covariates=np.nan_to_num(immediate[models.lineages == 0].T),
        immediate=immediate,
        reverse=log_odds("report", -1, ["wording", "item"]),
    )


def _divergence(wanted: Floats, said: Floats) -> Floats:
    """Each model's mean KL, in millinats."""
    first = expit(wanted) * (log_expit(wanted) - log_expit(said))
    second = expit(-wanted) * (log_expit(-wanted) - log_expit(-said))
    return 1000 * (first + second).mean(-1)


def _ties_broken(said: Floats, by: Floats) -> Floats:
    """Ranks. A forecast that merely lumps the immediate answers together gets their order back."""
    return ranks(said) + ranks(by) / (2 * said.shape[-1] + 2)


def _recalibrated(said: Floats, wanted: Floats) -> Floats:
    """Its normal scores on the rising line that fits best, so that neither answer wins by how sure it is."""
    scores = normal_scores(said)
    offset = scores - scores.mean(-1, keepdims=True)
    slope = (offset * wanted).sum(-1, keepdims=True) / (offset**2).sum(-1, keepdims=True).clip(1e-12)
    return wanted.mean(-1, keepdims=True) + slope.clip(0) * offset
