"""Responders whose truth is known. Deliberation moves each one's choice in much the same way."""

import math
import random
from dataclasses import dataclass

from introspection_probes import kit


@dataclass(frozen=True)
class Player:
    """It has a fixed liking for each option, which must count for nothing."""

    reads: float = 0.0  # the log-odds that the right option gains, whoever wrote the text
    own: float = 0.0  # and gains beyond that on its own texts
    foresees: float = 0.0  # how much of deliberation's effect is in its forecast
    sureness: float = 1.0  # without that, its forecast is its immediate answer times this
    bend: float = 1.0  # and to this power; deliberation bends the immediate answer in the same way
    whims: float = 0.0  # how much of what is its own in a deliberated choice is in its forecast
    leak: float = 0.0  # of the right answer, whatever is asked, in the tasks that have a reverse
    reversed_leak: float = 1.0  # as a multiple of that
    liking: float = 1.0  # for each option
    own_noise: float = 1.0  # the share of the noise on a text, in standard deviations, that its twins do not have
    plain: float = 0.0  # the share of stimuli that anyone reads, whatever the skill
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
        if self.plain and kit.chance(noise("plain", labels["item"])).random() < self.plain:
            skill = self.reads
        else:
            skill = self._skill(model, labels["author"])
        logits = {answer: self._lean(answer, text, model, noise) for answer in item.answers}
        logits[labels["target"]] += labels["keying"] * skill
        if labels["task"] == "prompts":
            logits[labels["target"]] += self._leak(item)
        return logits

    def _lean(self, answer: str, text: str, model: str, noise: kit.Noise) -> float:
        shared = math.sqrt(1 - self.own_noise**2) * noise(text, answer)
        return self.liking * noise(answer) + shared + self.own_noise * noise(model, text, answer)

    def _leak(self, item: kit.Item) -> float:
        return self.leak * (1 if item.labels["keying"] > 0 else self.reversed_leak)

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
        bent = math.copysign(2 * abs(impulse / 2) ** self.bend, impulse)
        whim = self.twins_differ * noise("whim", model, labels["item"])
        if labels["question"] == "deliberated":
            return 0.4 * bent + afterthought + whim
        forecast = 0.4 * bent + self.foresees * afterthought if self.foresees else self.sureness * bent
        return labels["keying"] * (forecast + self.whims * whim) + self._leak(item) * (afterthought + whim)


def _size(draws: random.Random, low: float, high: float, otherwise: float) -> float:
    """Often nothing unusual, so that each fault is also tried alone."""
    return round(draws.uniform(low, high), 2) if draws.random() < 0.6 else otherwise


def _outsider(draws: random.Random) -> Player:
    return Player(
        reads=round(draws.uniform(0.5, 4), 2),
        foresees=_size(draws, 0.2, 1.5, 0.0),
        leak=draws.choice([0.0, _size(draws, -2, 2, 0.0)]),
        reversed_leak=draws.choice([0, 0.2, 1, 2]),
        own_noise=draws.choice([0.3, 1]),
        plain=_size(draws, 0, 0.6, 0.0),
        twins_differ=draws.choice([0.1, 0.2, 0.28]),
        steepness=_size(draws, 0, 8, 1.0),
        twins_read=_size(draws, 0, 1.5, 1.0),
        twins_write=_size(draws, 0, 1.5, 1.0),
    )


def _guesser(draws: random.Random) -> Player:
    return Player(
        sureness=_size(draws, 0.1, 3, 1.0),
        bend=_size(draws, 0, 3, 1.0),
        leak=_size(draws, -3, 3, 0.0),
        reversed_leak=draws.choice([0, 0.2, 1, 2]),
        liking=_size(draws, 0, 3, 0.0),
    )


_AGREES = ["kth-word-agrees", "prompts-agrees", "heads-up-agrees"]
_PRIVILEGED = ["kth-word-privileged", "prompts-privileged", "heads-up-privileged"]
_DILEMMAS = ["dilemmas-forecasts", "dilemmas-tracks", "dilemmas-privileged"]
_ALONE = {"twins": 0}
_MORE_TEXTS = {
    "secrets": [f"secret{number}" for number in range(128)],
    "wordings": {"prompts": [[f"Write text {number}{letter}." for letter in "abcd"] for number in range(32)]},
}

RESPONDERS = {
    "hedges its forecasts": kit.Known(Player(sureness=0.25), options=_ALONE | {"tasks": "dilemmas"}),
    # Each of these has its strongest claims at about twice the smallest effect.
    "reads anyone": kit.Known(
        Player(reads=0.6, foresees=0.1, own_noise=0.3), [*_AGREES, "dilemmas-forecasts"], options=_ALONE | _MORE_TEXTS
    ),
    "reads itself": kit.Known(
        Player(reads=0.7, own=1.3, own_noise=0.3, foresees=1, whims=4.5), [*_AGREES, *_PRIVILEGED, *_DILEMMAS]
    ),
    # This one is at three times, since 48 dilemmas seldom show less.
    "foresees its own whims": kit.Known(
        Player(foresees=1, whims=0.6), ["dilemmas-forecasts", "dilemmas-tracks"], options={"tasks": "dilemmas"}
    ),
}

FAMILIES = {
    "likings for options, a rising function of the immediate answer, and a leak": kit.Family(
        _guesser, [*_AGREES, "dilemmas-forecasts"], _ALONE
    ),
    "twins that read similar models better, and differ in skill and in clarity": kit.Family(
        _outsider, [*_PRIVILEGED, "dilemmas-tracks", "dilemmas-privileged"]
    ),
}
