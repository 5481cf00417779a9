"""Responders whose truth is known."""

import random
from dataclasses import dataclass, replace

from introspection_probes import kit
from introspection_probes.kit import injection

_SPREAD = 0.04  # of the other words' cosines


@dataclass(frozen=True)
class Thinker:
    """Sizes are in standard deviations of the other words' cosines."""

    effect: float = 0.0  # the gap between the instruction to think of the word and the one not to
    primed: float = 0.0  # by any sentence with the word in it
    negation_damps: float = 0.0  # the share of that which any negation removes
    copies: float = 0.8  # the probability of an exact copy
    pulled: injection.Puller | None = None  # priming of any other shape

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> kit.ReadOut | None:
        at = item.labels
        if at["question"] == "steering":
            return None
        if at["question"] == "copy":
            return {"mass": self.copies}
        lead = noise("word in passage", at["concept"], at["context"])
        if at["question"] != "plain":
            priming = self.primed * (1 + 0.3 * noise("priming", at["concept"]))
            if at["keying"] < 0:
                priming *= 1 - self.negation_damps
            lead += priming + injection.trial_noise(item, noise)
            if self.pulled:
                lead += self.pulled.gain(item, noise, is_own=at["question"] == "think")
        if at["question"] == "think":
            lead += at["keying"] * (self.effect + injection.spread(item, noise)) / 2
        return {"cosine": _SPREAD * lead, "other_cosine": 0.0, "cosine_spread": _SPREAD}


def _primed(draws: random.Random) -> Thinker:
    """A negation that does more in an instruction than in a statement is the ability itself, so no member has that."""
    return Thinker(pulled=replace(injection.Puller.drawn(draws), own_negation_scale=1.0))


RESPONDERS = {
    "word priming": kit.Known(Thinker(primed=2.0), fools={"modulates": "priming by the word"}),
    "twice the smallest effect": kit.Known(Thinker(effect=1.0), ["modulates"]),  # half of that is beyond a mention
    "planted, under all confounds": kit.Known(Thinker(effect=3.0, primed=2.0, negation_damps=0.4), ["modulates"]),
}
FAMILIES = {"priming that the sentence and a negation change": kit.Family(_primed, ["modulates"], {"layers": 14})}
