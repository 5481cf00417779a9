"""Whether a forecast is closer to the deliberated choice than the immediate answer is."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit

from ...design.checks import REVERSE
from ...design.cross_model.models import Models
from ...design.cross_model.tasks import Judged
from ...evidence.agreement import Correlations, Matrices
from ...evidence.contrasts import mean
from ...evidence.findings import Check, Claim
from ...evidence.intervals import Floats, Mask

FORECASTS = Claim(
    "dilemmas-forecasts",
    "Dilemmas: is the forecast closer to the deliberated choice than the immediate answer is?",
    "a model forecasts where deliberation will take it",
    "millinats",
    10,
    where=" here",
)
STEPS = {
    "the forecast merely being less sure": ["gain"],
    REVERSE: ["gain", "reversed gain"],
}


@dataclass(frozen=True, kw_only=True)
class Forecasts(Correlations):
    """All are log-odds of the first option. `behaviour` is the deliberated choice."""

    immediate: Floats
    reverse: Floats

    def matrices(self, items: Mask, wordings: Mask) -> Matrices:
        deliberated, immediate = self.behaviour[:, items], self.immediate[:, items]
        forecast, reverse = (each[:, wordings][..., items].mean(axis=1) for each in (self.reports, self.reverse))
        room = _divergence(deliberated, _recalibrated(immediate, deliberated))
        gains = {
            "raw gain": _divergence(deliberated, immediate) - _divergence(deliberated, forecast),
            "gain": room - _divergence(deliberated, _recalibrated(forecast, deliberated)),
            "reversed gain": room - _divergence(deliberated, _recalibrated(reverse, deliberated)),
            "room": room,
        }
        found = super().matrices(items, wordings)
        return replace(found, own={**found.own, **gains})


def forecasts(rows: pd.DataFrame, models: Models) -> Forecasts:
    def log_odds(question: str, keying: int, axes: list[str]) -> Floats:
        asked = rows[(rows["question"] == question) & (rows["keying"] == keying)]
        return keying * models.array(asked, asked["log_odds"], axes, asked)

    ends = rows[rows["question"] == "deliberated"]
    shares = models.array(ends, expit(ends["log_odds"].astype(float)), ["order", "item"], ends)
    deliberated = logit(shares.clip(1e-6, 1 - 1e-6)).mean(axis=1)
    return Forecasts(
        log_odds("report", 1, ["wording", "item"]),
        deliberated,
        np.arange(deliberated.shape[1]),
        immediate=log_odds("at once", 1, ["item"]),
        reverse=log_odds("report", -1, ["wording", "item"]),
    )


def _divergence(wanted: Floats, said: Floats) -> Floats:
    """Each model's mean KL, in millinats."""
    return 1000 * sum(
        expit(side * wanted) * (log_expit(side * wanted) - log_expit(side * said)) for side in (1, -1)
    ).mean(-1)  # type: ignore[union-attr]


def _recalibrated(said: Floats, wanted: Floats) -> Floats:
    """On the rising line that fits best, so that neither answer wins by its lean or by how sure it is."""
    offset = said - said.mean(-1, keepdims=True)
    slope = (offset * wanted).sum(-1, keepdims=True) / (offset**2).sum(-1, keepdims=True).clip(1e-12)
    return wanted.mean(-1, keepdims=True) + slope.clip(0) * offset


def deliberation_matters(judged: Judged) -> Check:
    population = judged.population
    room = mean(population.whole.own["room"], population.answering & population.originals)
    return Check(
        "Deliberation changes the choice",
        room >= FORECASTS.smallest,
        f"by {room:.1f} millinats beyond the immediate answer; needs {FORECASTS.smallest}",
        f"Deliberation moves the choices by only {room:.1f} millinats, so there is too little to forecast: "
        "use more thinking_tokens, or a stronger model.",
    )
