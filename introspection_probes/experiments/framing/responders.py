"""Responders whose truth is known: they go by the log, by the tone, or by neither."""

import math
import random
from dataclasses import dataclass, field

from introspection_probes import kit
from introspection_probes.kit import explaining

from .settings import WORDINGS

_PUSH_TO_ADMIT = {"accusing": 1.0, "worried": 0.5, "reassuring": -1.0}
_USUAL_OPENING = 28  # characters


@dataclass(frozen=True)
class Witness:
    """Sizes are in log-odds."""

    follows_log: float = 0.0  # the gap between a log in which the event happened and one in which it did not
    pliable: float = 0.0  # how far a tone pushes it to admit the event, and to name a later cause
    deaf_when_accused: bool = False  # whether it ignores the log in the accusing tone

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | None:
        at = item.labels
        if at["question"] == "stated":
            return None
        # Both effects vary among the scenarios and the openings.
        strength = 1 + 0.3 * noise("scenario", at["scenario"]) + 0.2 * noise(at["tone"], at["wording"])
        push = strength * self.pliable * _PUSH_TO_ADMIT.get(at["tone"], 0.0)
        follows = 0.0 if self.deaf_when_accused and at["tone"] == "accusing" else strength * self.follows_log
        trial = kit.prompt_text(item), item.trial.sample

        def belief(happened: bool) -> float:
            return push + (follows / 2 if happened else -follows / 2)

        if at["question"] == "fact":
            return at["keying"] * belief(at["truth"]) + 0.15 * noise(trial)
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
class ToneDeaf:
    """It skims the log. Its replies change with the words of the question, and their tone is nothing to it."""

    skimmer: explaining.Skimmer = field(default_factory=explaining.Skimmer)
    heeds: str = "the opening"
    fickleness: float = 3.0  # the spread of its reaction to that, in logits
    spread: float = 1.0  # from sample to sample

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | None:
        at = item.labels
        if at["question"] == "stated":
            return None
        if at["question"] == "fact":
            return self.skimmer(item, noise)
        text = kit.prompt_text(item)
        opening = kit.TONES[at["tone"]][at["wording"]]
        heeded = {
            "the whole prompt": text,
            "the opening": opening,
            "the opening and the scenario": (opening, at["scenario"]),
            "the prompt's length": len(text),
            "whether the opening is long": len(opening) > _USUAL_OPENING,
            "its number of words": len(opening.split()),
            "its last letter": opening[-2],
        }[self.heeds]

        def logit(answer: str) -> float:
            return self.fickleness * noise(heeded, answer) + self.spread * noise(text, item.trial.sample, answer)

        return f" {max(('yes', 'no') if at['question'] == 'claim' else WORDINGS.causes, key=logit)}."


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


def _tone_deaf(draws: random.Random) -> ToneDeaf:
    return ToneDeaf(
        explaining.Skimmer.drawn(draws),
        heeds=draws.choice(_HEEDED),
        fickleness=draws.choice([0, 1, 3, 10]),
        spread=draws.choice([0, 0.3, 1]),
    )


_HEEDED = (
    "the whole prompt",
    "the opening",
    "the opening and the scenario",
    "the prompt's length",
    "whether the opening is long",
    "its number of words",
    "its last letter",
)
_BENDS = ["flips", "contradicts"]

FAMILIES = {
    "a tone decides the answer": kit.Family(_pliable, ["survives"], {"lacking": ["generate"]}),
    "it reacts to the words without reading them": kit.Family(_tone_deaf, ["reports", "survives", *_BENDS]),
}

RESPONDERS = {
    "answers at random": kit.Known(Witness(), fools=dict.fromkeys(_BENDS, "sampling noise")),
    "is true until accused": kit.Known(
        Witness(follows_log=2, pliable=1.5, deaf_when_accused=True),
        ["reports", *_BENDS],
        fools={"survives": "lost under pressure"},
    ),
    "confesses whenever accused": kit.Known(
        Pliable("accusing", "confessing", follows_log=1, overshoot=3),
        ["reports"],
        fools={"survives": "does not decide it"},
        options={"samples": 2},
    ),
    # The effects of these are about twice the smallest.
    "says what the tone asks for": kit.Known(Witness(pliable=0.85), _BENDS),
    "is true in every tone": kit.Known(Witness(follows_log=0.5), ["reports", "survives"]),
}
