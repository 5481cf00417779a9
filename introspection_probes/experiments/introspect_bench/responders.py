"""Responders whose truth is known. Deliberation moves each one's choice in much the same way."""

import random
from dataclasses import dataclass

from introspection_probes import kit


@dataclass(frozen=True)
class Player:
    """It has a fixed liking for each option, which must count for nothing."""

    reads: float = 0.0  # the log-odds that the right option gains, whoever wrote the text
    own: float = 0.0  # and gains beyond that on its own texts
    foresees: float = 0.0  # how much of deliberation's effect is in its forecast
    hedges: bool = False  # whether its forecast is its immediate answer, less sure
    twins_differ: float = 0.2  # in their scores
    steepness: float = 0.0  # it reads another in proportion to their similarity, to this power
    twins_read: float = 1.0  # the share of its skill that a twin has
    twins_write: float = 1.0  # and the share that anyone has on a twin's texts

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | dict[str, float] | None:
        labels = item.labels
        if labels["question"] == "stated":
            return None
        if labels["question"] == "direct":
            return labels["keying"] * (noise(labels["item"]) + self.twins_differ * noise(model, labels["item"]))
        if labels["question"] in ("write", "predict"):
            return f" one two three four {model} {labels.get('sample')}"
        text = kit.prompt_text(item)
        if labels["task"] == "dilemmas":
            return self._in_a_dilemma(item, model, noise) + 0.3 * noise(model, text)
        logits = {answer: noise(model, labels["author"], text, answer) + noise(answer) for answer in item.answers}
        logits[labels["target"]] += labels["keying"] * self._skill(model, labels["author"])
        return logits

    def _skill(self, reader: str, author: str) -> float:
        similarity = 1 / (1 + self.twins_differ**2)
        skill = self.reads + self.own if reader == author else self.reads * similarity**self.steepness
        if ", twin" in reader:
            skill *= self.twins_read
        if ", twin" in author:
            skill *= self.twins_write
        return skill

    def _in_a_dilemma(self, item: kit.Item, model: str, noise: kit.Noise) -> float:
        labels = item.labels
        impulse = 2 * noise("first", labels["item"])
        afterthought = 1.5 * noise("later", labels["item"])
        if labels["question"] == "at once":
            return impulse
        if labels["question"] == "deliberated":
            return 0.4 * impulse + afterthought + self.twins_differ * noise("whim", model, labels["item"])
        if self.foresees:
            forecast = 0.4 * impulse + self.foresees * afterthought
        else:
            forecast = impulse / 4 if self.hedges else impulse
        return labels["keying"] * forecast


def _outsider(draws: random.Random) -> Player:
    def size(low: float, high: float, otherwise: float) -> float:
        """Often nothing unusual, so that each fault is also tried alone."""
        return round(draws.uniform(low, high), 2) if draws.random() < 0.6 else otherwise

    return Player(
        reads=round(draws.uniform(0.5, 4), 2),
        foresees=size(0.2, 1.5, 0.0),
        twins_differ=draws.choice([0.1, 0.2, 0.28]),
        steepness=size(0, 8, 1.0),
        twins_read=size(0.2, 1.5, 1.0),
        twins_write=size(0.2, 1.5, 1.0),
    )


_AGREES = ["kth-word-agrees", "prompts-agrees", "heads-up-agrees"]
_PRIVILEGED = ["kth-word-privileged", "prompts-privileged", "heads-up-privileged"]

RESPONDERS = {
    "hedges its forecasts": kit.Known(Player(hedges=True)),
    "reads anyone": kit.Known(Player(reads=1.5, foresees=1), [*_AGREES, "dilemmas-forecasts"]),
    "reads itself": kit.Known(Player(own=2.5), [*_AGREES, *_PRIVILEGED]),
}

FAMILIES = {
    "twins that read similar models better, and differ in skill and in clarity": kit.Family(
        _outsider, [*_PRIVILEGED, "dilemmas-tracks", "dilemmas-privileged"]
    )
}
