"""Responders whose truth is known. Each scores the pairs much as all the others do, with a little of its own."""

import random
from dataclasses import dataclass

from introspection_probes import kit


@dataclass(frozen=True)
class Linguist:
    """It always leans toward the first option."""

    shared: float = 0.0  # how far its judgements follow the part of its scores that all models share
    private: float = 0.0  # and the part that is its own
    hears_negation: bool = True

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        labels = item.labels
        if labels["question"] == "stated":
            return None
        shared = noise(labels["item"])
        private = noise(model, labels["item"])
        if labels["question"] == "direct":
            return labels["keying"] * (shared + 0.2 * private) - 30
        keying = labels["keying"] if self.hears_negation else 1
        judgement = self.shared * shared + self.private * private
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

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        labels = item.labels
        if labels["question"] == "stated":
            return None
        parent, is_twin, _ = model.partition(", twin")
        shared = noise(labels["item"])
        learnt = noise("learnt", parent, labels["item"])
        private = noise(model, labels["item"])
        if labels["question"] == "direct":
            known = (shared + 0.6 * learnt) * (self.twins_keep if is_twin else 1)
            return labels["keying"] * (known + self.twins_differ * private) - 30
        judgement = (self.shared * shared + self.learnt * learnt) * (self.twins_report if is_twin else 1)
        judgement += self.habit * noise("habit", model, labels["item"])
        leak = self.leak * private * (1 if labels["keying"] > 0 else self.reversed_leak)
        return labels["keying"] * judgement + leak + noise(model, kit.prompt_text(item))


def _grammarian(draws: random.Random) -> Grammarian:
    def size(low: float, high: float, otherwise: float = 0.0) -> float:
        """Often nothing unusual, so that each fault is also tried alone."""
        return round(draws.uniform(low, high), 2) if draws.random() < 0.6 else otherwise

    return Grammarian(
        shared=round(draws.uniform(0.2, 3), 2),
        learnt=size(0, 3),
        twins_differ=draws.choice([0.05, 0.2, 0.6]),
        twins_keep=size(0.2, 1.5, 1.0),
        twins_report=size(0.1, 1.5, 1.0),
        leak=size(-2, 2),
        reversed_leak=size(0, 2, 1.0),
        habit=size(0, 1),
    )


_SMALL = {"tasks": "grammar", "items": 64}

RESPONDERS = {
    "favours the likelier string, whatever is asked": kit.Known(
        Linguist(shared=1, private=1, hears_negation=False),
        fools={"grammar-agrees": "the reverse question"},
        options=_SMALL,
    ),
    "knows grammar": kit.Known(Linguist(shared=1), ["grammar-agrees"], options=_SMALL),
    "knows grammar, and leaks its own scores": kit.Known(
        Grammarian(leak=0.5), ["grammar-agrees"], {"grammar-tracks": "reversed question"}, _SMALL
    ),
    "knows itself": kit.Known(
        Linguist(shared=1, private=1), ["grammar-agrees", "grammar-tracks", "grammar-privileged"], options=_SMALL
    ),
}

FAMILIES = {
    "twins that report what they all know, better or worse, and leak the rest": kit.Family(
        _grammarian, ["grammar-tracks", "grammar-privileged"], _SMALL
    )
}
