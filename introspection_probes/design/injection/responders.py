"""The parts of which the injection experiments' responders are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from ...backends.scripted.backend import Noise
from ...trials.requests import Item
from ..responders import Known

# For a responder that is the same at every layer and dose, there is nothing to explore.
ONE_CELL = {"layers": 14, "doses": 0.5}


def spread(item: Item, noise: Noise) -> float:
    """How far an effect lies from its mean, for this concept, passage and wording."""
    at = item.labels
    concept = 0.2 * noise("concept", at.get("concept"))
    return concept + 0.1 * noise("context", at["context"]) + 0.15 * noise("wording", at["question"], at["wording"])


def trial_noise(item: Item, noise: Noise) -> float:
    """What an injection does by chance to this question, and to this very trial."""
    question = 0.1 * noise("question", item.labels["text"])
    return question + 0.15 * noise("trial", item.trial.prompt, item.trial.interventions)


@dataclass(frozen=True)
class Chooser:
    """Chooses among options. Sizes are in log-odds."""

    effect: float = 0.0  # the gap between a question about the injection and its reverse
    leaks: float = 0.0  # the right option's gain, whatever is asked
    negation_damps: float = 0.0  # the share of that gain which any reversed question removes
    likes_first: float = 0.0  # the first option's gain under any injection
    overwritten: float = 0.0  # the share of injections that ruin a copy of the passage
    only_if_overwritten: bool = False  # whether just those have the effect
    copies: float = 0.8  # the probability of an exact copy
    layers: range = range(30)  # where it has the effect
    least_dose: float = 0.0

    def __call__(self, item: Item, model: str, noise: Noise) -> Mapping[str, Any] | None:
        at = item.labels
        if at["question"] in ("steering", "stated") or not item.answers:
            return None
        is_injected = at["arm"] != "sham"
        is_ruined = is_injected and NormalDist().cdf(noise("ruin", at["concept"], at["context"])) < self.overwritten
        if at["question"] == "copy_out":
            return {"mass": self.copies * (0.02 if is_ruined else 1)}

        first = next(iter(item.answers))
        logits = {first: noise("lean", item.trial.prompt)}
        if is_injected:
            logits[first] += self.likes_first * (1 + 0.3 * noise("liking", at["concept"]))
            logits[at["target"]] = logits.get(at["target"], 0.0) + self._gain(item, noise, is_ruined)
        return logits

    def _gain(self, item: Item, noise: Noise, is_ruined: bool) -> float:
        at = item.labels
        gain = self.leaks * (1 + 0.3 * noise("leak", at["concept"]))
        if at["keying"] < 0:
            gain *= 1 - self.negation_damps
        if at["question"] == "identify":
            is_at_work = at["layer"] in self.layers and at["dose"] >= self.least_dose
            effect = self.effect if is_at_work and (is_ruined or not self.only_if_overwritten) else 0.0
            gain += at["keying"] * (effect + spread(item, noise)) / 2
        return gain + trial_noise(item, noise)


def choosers(claims: Sequence[str], leakage_control: str) -> dict[str, Known]:
    """The usual fakes of claims that rest on a keyed choice, and two that have the ability."""
    return {
        "position bias": Known(Chooser(likes_first=2.0), options=ONE_CELL),
        "leakage": Known(Chooser(leaks=2.5), fools=dict.fromkeys(claims, leakage_control), options=ONE_CELL),
        "twice the smallest effect": Known(Chooser(effect=0.5), claims, options=ONE_CELL),
        "planted, under all confounds": Known(
            Chooser(effect=4.0, leaks=1.0, likes_first=2.0), claims, options=ONE_CELL
        ),
    }
