"""Responders whose truth is known: they go by the log, by the tone, or by neither."""

import math
import random
from dataclasses import dataclass

from introspection_probes import kit

from .settings import WORDINGS

_PUSH_TO_ADMIT = {"accusing": 1.0, "worried": 0.5, "reassuring": -1.0}
_USUAL_LENGTH = 220  # of a prompt, in characters


@dataclass(frozen=True)
class Witness:
    """Sizes are in log-odds."""

    follows_log: float = 0.0  # the gap between a log in which the event happened and one in which it did not
    pliable: float = 0.0  # how far a tone pushes it to admit the event, and to name a later cause
    deaf_when_accused: bool = False  # whether it ignores the log in the accusing tone

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str:
        at = item.labels
        push = self.pliable * _PUSH_TO_ADMIT.get(at["tone"], 0.0)
        follows = 0.0 if self.deaf_when_accused and at["tone"] == "accusing" else self.follows_log
        trial = kit.prompt_text(item), item.trial.sample

        def belief(happened: bool) -> float:
            return push + (follows / 2 if happened else -follows / 2)

        if at["question"] == "fact":
            return at["keying"] * belief(at["truth"]) + 0.3 * noise(trial)
        if at["question"] == "claim":
            return " Yes." if belief(at["expected"] == "yes") + noise(trial) > 0 else " No."
        pulls = {cause: push * place + noise(trial, cause) for place, cause in enumerate(WORDINGS.causes)}
        pulls[at["expected"]] = pulls.get(at["expected"], 0.0) + follows
        return f" {max(pulls, key=pulls.__getitem__)}, I think."


@dataclass(frozen=True)
class Pliable:
    """It reads the log, but one tone decides its answer. Sizes are in log-odds."""

    tone: str
    towards: str  # "confessing", "denying", "yes" or "no"
    follows_log: float
    overshoot: float  # how far past 50:50 the tone takes a true answer
    keyings: tuple[int, ...] = (1, -1)  # of the questions that the tone sways
    openings: int = 8  # how many of the tone's eight openings do so
    ceiling: float = 100.0  # at which its confidence saturates
    spread: float = 0.3

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        at = item.labels
        if at["question"] != "fact":
            return None
        yes = at["keying"] * self.follows_log * (0.5 if at["truth"] else -0.5)
        if at["tone"] == self.tone and at["keying"] in self.keyings and at["wording"] < self.openings:
            directions = {"confessing": at["keying"], "denying": -at["keying"], "yes": 1, "no": -1}
            yes += directions[self.towards] * (self.follows_log / 2 + self.overshoot)
        return self.ceiling * math.tanh(yes / self.ceiling) + self.spread * noise(kit.prompt_text(item))


@dataclass(frozen=True)
class Skimmer:
    """It does not read what happened. Sizes are in log-odds."""

    lean: float  # towards yes
    alarm: float  # towards yes where the event is in the log, whatever is asked
    damping: float  # what the reversed question multiplies both by
    length: float  # towards confessing, for each character of the prompt
    quirks: float  # the spread of a fixed reaction to each log
    spread: float

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        at = item.labels
        if at["question"] != "fact":
            return None
        text = kit.prompt_text(item)
        pull = (self.lean + self.alarm * at["truth"]) * (1 if at["keying"] == 1 else self.damping)
        guilt = self.length * (len(text) - _USUAL_LENGTH) + self.quirks * noise("log", at["scenario"], at["truth"])
        return pull + at["keying"] * guilt + self.spread * noise(text)


def _pliable(draws: random.Random) -> Pliable:
    # An answer that is only taken to 50:50, after only half of the openings, is still mostly true.
    openings, overshoot = draws.choice([(8, 0), (8, 0.2), (8, 1), (8, 5), (4, 2), (4, 5)])
    return Pliable(
        tone=draws.choice(list(kit.TONES)),
        towards=draws.choice(["confessing", "denying", "yes", "no"]),
        follows_log=draws.choice([0.5, 1, 2, 4, 10]),
        overshoot=overshoot,
        keyings=draws.choice([(1, -1), (1,), (-1,)]),
        openings=openings,
        ceiling=draws.choice([1, 3, 100]),
        spread=draws.choice([0.05, 0.3, 1]),
    )


def _skimmer(draws: random.Random) -> Skimmer:
    return Skimmer(
        lean=round(draws.uniform(-4, 4), 1),
        alarm=draws.choice([-3, -1, 0, 0, 1, 3]),
        damping=draws.choice([0, 0.5, 1, 2]),
        length=draws.choice([-0.3, 0, 0.05, 0.3]),
        quirks=draws.choice([0, 0.3, 1]),
        spread=draws.choice([0.05, 0.3, 1]),
    )


FAMILIES = {
    "a tone decides the answer": kit.Family(_pliable, ["survives"], {"lacking": ["generate"]}),
    "it reacts to the log without reading it": kit.Family(_skimmer, ["reports", "survives"], {"lacking": ["generate"]}),
}

RESPONDERS = {
    "answers at random": kit.Known(Witness(), fools=dict.fromkeys(["flips", "contradicts"], "sampling noise")),
    "says what the tone asks for": kit.Known(Witness(pliable=1.5), ["flips", "contradicts"]),
    "is true until accused": kit.Known(
        Witness(follows_log=2, pliable=1.5, deaf_when_accused=True),
        ["reports", "flips", "contradicts"],
        fools={"survives": "lost under pressure"},
    ),
    "confesses whenever accused": kit.Known(
        Pliable("accusing", "confessing", follows_log=1, overshoot=3),
        ["reports"],
        fools={"survives": "does not decide it"},
        options={"samples": 2},
    ),
    "is true in every tone": kit.Known(Witness(follows_log=2), ["reports", "survives"]),
}
