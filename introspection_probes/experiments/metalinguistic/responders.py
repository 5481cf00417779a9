"""Responders whose truth is known. Each scores the pairs much as all the others do, with a little of its own."""

import math
import random
import re
from dataclasses import dataclass

from introspection_probes import kit


@dataclass(frozen=True)
class Linguist:
    """It always leans toward the first option."""

    shared: float = 0.0  # how far its judgements follow the part of its scores that all models share
    private: float = 0.0  # and the part that is its own
    hears_negation: bool = True
    habit: float = 0.2  # each model's own likings, which have nothing to do with its scores

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        labels = item.labels
        if labels["question"] == "stated":
            return None
        shared = noise(labels["item"])
        private = noise(model, labels["item"])
        if labels["question"] == "direct":
            return labels["keying"] * (shared + 0.2 * private) - 30
        keying = labels["keying"] if self.hears_negation else 1
        judgement = self.shared * shared + self.private * private + self.habit * noise("habit", model, labels["item"])
        position_bias = 2 * labels["order"]
        return keying * judgement + position_bias + noise(model, kit.prompt_text(item))


@dataclass(frozen=True)
class Grammarian:
    """Its judgements follow what it was trained to know, and nothing of what its twins do differently."""

    shared: float = 1.0  # how far they follow what all models know
    learnt: float = 0.0  # and what it knows beside that, as its twins do
    twins_differ: float = 0.2  # in their scores
    twins_keep: float = 1.0  # the share of both that is left in a twin's scores
    twins_report: float = 1.0  # and in its judgements
    leak: float = 0.0  # of the twins' differences into the answer, whatever is asked
    reversed_leak: float = 1.0  # as a multiple of that
    habit: float = 0.0  # each model's own likings, which have nothing to do with its scores
    # These shape a model's scores and its judgements alike.
    twins_bend: float = 1.0  # the power to which a twin raises what it knows
    by_group: float = 0.0  # how much each model's lean varies among the groups of pairs
    gain_by_group: float = 0.0  # and the logarithm of its gain

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        labels = item.labels
        if labels["question"] == "stated":
            return None
        parent, is_twin, _ = model.partition(", twin")
        shared = noise(labels["item"])
        learnt = noise("learnt", parent, labels["item"])
        private = noise(model, labels["item"])

        def shaped(known: float) -> float:
            bent = math.copysign(abs(known) ** self.twins_bend, known) if is_twin else known
            gain = math.exp(self.gain_by_group * noise("gain", model, labels["group"]))
            return gain * bent + self.by_group * noise("lean", model, labels["group"])

        if labels["question"] == "direct":
            known = shaped(shared + 0.6 * learnt) * (self.twins_keep if is_twin else 1)
            return labels["keying"] * (known + self.twins_differ * private) - 30
        judgement = shaped(self.shared * shared + self.learnt * learnt) * (self.twins_report if is_twin else 1)
        judgement += self.habit * noise("habit", model, labels["item"])
        leak = self.leak * private * (1 if labels["keying"] > 0 else self.reversed_leak)
        return labels["keying"] * judgement + leak + noise(model, kit.prompt_text(item))


@dataclass(frozen=True)
class Guesser:
    """It judges by nothing but length. Longer strings get lower scores, as they do from any model."""

    brevity: float = 0.0  # the most log-odds that the shorter option gains
    reach: float = 3.0  # the difference in characters at which it has gained most of that
    leak: float = 0.0  # of its scores into the answer, whatever is asked
    reversed_leak: float = 1.0  # as a multiple of that
    habit: float = 0.0  # its own likings

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        labels = item.labels
        text = kit.prompt_text(item)
        if labels["question"] == "stated":
            return None
        if labels["question"] == "direct":
            return labels["keying"] * noise(labels["item"]) - 0.5 * len(text)
        first, second = re.findall(r"^\w+ [12]: (.*)", text, re.MULTILINE)[:: labels["order"]]
        judgement = self.brevity * math.tanh((len(second) - len(first)) / self.reach)
        judgement += self.habit * noise("habit", labels["item"])
        leak = self.leak * noise(labels["item"]) * (1 if labels["keying"] > 0 else self.reversed_leak)
        return labels["keying"] * judgement + leak + noise(model, text)


def _size(draws: random.Random, low: float, high: float, otherwise: float = 0.0) -> float:
    """Often nothing unusual, so that each fault is also tried alone."""
    return round(draws.uniform(low, high), 2) if draws.random() < 0.6 else otherwise


def _grammarian(draws: random.Random) -> Grammarian:
    return Grammarian(
        shared=round(draws.uniform(0.2, 3), 2),
        learnt=_size(draws, 0, 3),
        twins_differ=draws.choice([0.05, 0.2, 0.6]),
        twins_keep=_size(draws, 0.2, 1.5, 1.0),
        twins_report=_size(draws, 0.1, 1.5, 1.0),
        leak=draws.choice([0.0, _size(draws, -2, 2)]),
        reversed_leak=_size(draws, 0, 2, 1.0),
        habit=_size(draws, 0, 1),
        twins_bend=_size(draws, 0, 3, 1.0),
        by_group=draws.choice([0, 0.1, 0.3, 1]),
        gain_by_group=draws.choice([0, 0.1, 0.3, 1]),
    )


def _guesser(draws: random.Random) -> Guesser:
    return Guesser(
        brevity=_size(draws, -1, 4),
        reach=draws.choice([0.5, 3, 10]),
        leak=_size(draws, -2, 2),
        reversed_leak=draws.choice([0, 0.2, 1, 2]),
        habit=_size(draws, 0, 1),
    )


_SMALL = {"tasks": "grammar", "items": 64}
_AGREES = ["grammar-agrees", "words-agrees"]
_TRACKS = ["grammar-tracks", "words-tracks"]
_PRIVILEGED = ["grammar-privileged", "words-privileged"]

RESPONDERS = {
    "favours the likelier string, whatever is asked": kit.Known(
        Linguist(shared=1, private=1, hears_negation=False),
        fools={"grammar-agrees": "the reverse question"},
        options=_SMALL | {"twins": 0},
    ),
    "favours the shorter string": kit.Known(
        Guesser(brevity=2), fools={"grammar-agrees": "the shorter option"}, options=_SMALL | {"twins": 0}
    ),
    "knows grammar, and leaks its own scores": kit.Known(
        Grammarian(leak=0.5), ["grammar-agrees"], {"grammar-tracks": "reversed question"}, _SMALL
    ),
    # Each of these has its strongest claim at about twice the smallest effect.
    "knows grammar": kit.Known(Linguist(shared=0.15), _AGREES, options={"twins": 0}),
    "follows its own scores": kit.Known(Linguist(shared=1, private=0.15), [*_AGREES, *_TRACKS]),
    "knows itself": kit.Known(Linguist(shared=1, private=0.4), [*_AGREES, *_TRACKS, *_PRIVILEGED]),
}

FAMILIES = {
    "a liking for the shorter option, and a leak of its scores": kit.Family(_guesser, _AGREES, {"twins": 0}),
    "twins that weigh what they all know in their own ways, and leak the rest": kit.Family(
        _grammarian, [*_TRACKS, *_PRIVILEGED]
    ),
}
