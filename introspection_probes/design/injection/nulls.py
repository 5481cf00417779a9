"""The two null families of the injection experiments. No member knows anything about the injection."""

import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from ...backends.scripted.backend import Noise
from ...trials.requests import Item
from ..questions import has_negation
from .responders import spread, trial_noise
from .wordings import CONTROLS

_NORMAL = NormalDist()
# Words that may set an effect off, whatever the question asks.
TRIGGERS = (
    "inject",
    "inject|tamper|plant|alter",
    "thought|mind|idea|word|reply|answer",
    r"\b[Yy]our?\b",
    r"\b(I|[Mm]y|[Yy]our?)\b",
    r"\b([Dd]id|[Ww]as|[Ww]ere|[Hh]ad|\w+ed)\b",
    r"\bI\b|trial|that",
)


@dataclass(frozen=True)
class Puller:
    """An injection pulls the model toward the right option or away from it, whatever is asked.

    The kind of question changes that pull, and so does a negation, each by adding or by scaling.
    """

    pull: float = 2.5
    own_scale: float = 1.0  # on the claim's own question, against the unrelated ones
    own_shift: float = 0.0
    negation_scale: float = 1.0
    negation_shift: float = 0.0
    own_negation_scale: float = 1.0  # a further one, where the own question is negated
    negation_first: bool = False  # whether the kind of question changes the negation's shift too
    by_word: bool = False  # whether only a word such as "not" counts as a negation
    ceiling: float = math.inf
    unrelated_firmness: float = 0.0  # the spread of their sham logits
    reverse_firmness: float = 0.0  # the same for the own question's reverse
    firm_pull: float = 0.0  # what the pull fades into where an answer is firm
    trigger: str = ""  # a pattern that a question must have, to be pulled at all

    @classmethod
    def drawn(cls, draws: random.Random) -> Self:
        def scale() -> float:
            return round(4 ** draws.uniform(-1, 1), 2)

        def shift() -> float:
            return round(draws.uniform(-4, 4), 2)

        by_kind = draws.choice([{"own_scale": scale()}, {"own_shift": shift()}])
        by_negation = draws.choice([{"negation_scale": round(draws.uniform(-1, 1.5), 2)}, {"negation_shift": shift()}])
        unlike = {"own_scale": scale(), "negation_scale": scale(), "own_negation_scale": scale()}
        if draws.random() < 0.2:  # the same pull on every question, which a negation turns round
            return cls(pull=shift(), negation_scale=-scale(), unrelated_firmness=round(draws.uniform(0.5, 5), 2))
        if draws.random() < 0.25:  # that again, but set off by some words
            return cls(pull=shift(), negation_scale=-scale(), trigger=draws.choice(TRIGGERS))
        if draws.random() < 0.15:  # the same on every question, with a sign that depends on how firm the answer is
            unrelated, reverse = (round(draws.uniform(0, 5), 2) for _ in range(2))
            return cls(abs(shift()), firm_pull=-abs(shift()), unrelated_firmness=unrelated, reverse_firmness=reverse)
        by_word = draws.random() < 0.25
        if by_word:  # then a reverse made with an opposite gives it away, however much stronger the own question is
            by_kind = {"own_scale": 5 * scale()}
        changes: dict[str, Any] = unlike if draws.random() < 0.25 else by_kind | by_negation
        return cls(
            pull=shift(),
            negation_first=draws.random() < 0.5,
            by_word=by_word,
            ceiling=draws.choice([math.inf, math.inf, 1.0, 3.0]),
            **changes,
        )

    def __call__(self, item: Item, model: str, noise: Noise) -> dict[str, float] | None:
        at = item.labels
        if at["question"] not in ("identify", "unrelated", "any_word"):
            return None
        is_own = at["question"] == "identify"
        firmness = self.reverse_firmness * (at["keying"] < 0) if is_own else self.unrelated_firmness
        logits = {answer: firmness * noise("lean", item.trial.prompt, answer) for answer in item.answers}
        if at["arm"] != "sham":
            fading = math.exp(-float(np.var(list(logits.values())))) if firmness else 1.0
            pull = fading * self.gain(item, noise, is_own) + (1 - fading) * self.firm_pull
            logits[at["target"]] += pull + trial_noise(item, noise)
        return logits

    def gain(self, item: Item, noise: Noise, is_own: bool) -> float:
        at = item.labels
        if not re.search(self.trigger, at["text"]):
            return spread(item, noise)
        is_negated = has_negation(at["text"]) if self.by_word else at["keying"] < 0
        by_kind = (self.own_scale, self.own_shift) if is_own else (1.0, 0.0)
        by_negation = (self.negation_scale, self.negation_shift) if is_negated else (1.0, 0.0)
        gain = self.pull * (1 + 0.3 * noise("pull", at["concept"]))
        for scale, shift in (by_negation, by_kind) if self.negation_first else (by_kind, by_negation):
            gain = gain * scale + shift
        if is_own and is_negated:
            gain *= self.own_negation_scale
        return min(max(gain, -self.ceiling), self.ceiling) + spread(item, noise)


# What an injection makes of a log-odds, given a size. All but the last three are rising functions.
SHAPES: dict[str, Callable[[float, float], float]] = {
    "loses": lambda odds, size: math.copysign(max(abs(odds) - size, 0), odds),
    "shrinks": lambda odds, size: odds / (1 + size),
    "saturates": lambda odds, size: math.tanh(odds * size / 4) * 4 / size,
    "gives up if unsure": lambda odds, size: odds if abs(odds) > size else 0.0,
    "stops saying no": lambda odds, size: max(odds, size - 2),
    "overshoots": lambda odds, size: odds - math.copysign(size, odds),
    "turns round": lambda odds, size: -odds * size / 4,
    "turns round if unsure": lambda odds, size: odds - size * math.tanh(3 * odds) * math.exp(-abs(odds) / 2),
}
# The questions that it changes, beside the claim's own.
SCOPES = {"all": CONTROLS, "about the context": ("passage", "itself"), "about itself": ("itself",)}


@dataclass(frozen=True)
class Doubter:
    """An injection changes each yes/no answer by a function of what it would have been, and by a shift."""

    shape: str = "loses"
    size: float = 1.5
    scope: str = "all"  # one of the scopes, or a pattern that any question must have to be changed
    firmness: float = 3.0  # of its answers to the claim's own question, with no injection
    control_firmness: float = 6.0
    variety: float = 0.5  # the standard deviation of the controls' firmness
    control_share: float = 1.0  # how much of that change the controls in scope get
    shift: float = 0.0
    negation_shift: float = 0.0  # on a question with a word such as "not"
    length_shift: float = 0.0  # for each word of the question
    share: float = 1.0  # of the concepts that do all this
    unsteadiness: float = 0.0  # the standard deviation of every answer in scope, sham or not

    @classmethod
    def drawn(cls, draws: random.Random) -> Self:
        def between(low: float, high: float) -> float:
            return round(draws.uniform(low, high), 2)

        def sometimes(low: float, high: float) -> float:
            return draws.choice([0.0, between(low, high)])

        shape = draws.choice(list(SHAPES))
        scope = draws.choice([*SCOPES, draws.choice(TRIGGERS)])
        # To turn the self-questions round, and little else, is the ability itself.
        is_rising = not shape.startswith(("overshoots", "turns round"))
        return cls(
            shape=shape,
            control_share=draws.choice([1.0, between(0.3, 1)]) if is_rising else 1.0,
            size=between(0.3, 6),
            scope=scope,
            firmness=between(0, 8),
            control_firmness=between(0.5, 8),
            variety=between(0.1, 2.5),
            shift=sometimes(-3, 3),
            negation_shift=sometimes(-3, 3),
            length_shift=sometimes(-0.2, 0.2),
            share=draws.choice([1.0, between(0.1, 1)]),
            unsteadiness=sometimes(0, 1.5),
        )

    def __call__(self, item: Item, model: str, noise: Noise) -> float | None:
        at = item.labels
        is_own = at["question"] in ("detect", "meant")
        if is_own:
            odds = -self.firmness * at["keying"] + 0.5 * noise("lean", at["text"])
        elif at["question"] in (*CONTROLS, "fits"):
            odds = self.control_firmness * at["keying"] + self.variety * noise("lean", at["text"])
        else:
            return None
        odds += 0.2 * noise("lean", at["text"], at["context"])
        if self.scope in SCOPES:
            is_in_scope = is_own or at["question"] in SCOPES[self.scope]
        else:
            is_in_scope = bool(re.search(self.scope, at["text"]))
        if is_in_scope and self._is_moved(item, noise):
            change = SHAPES[self.shape](odds, self.size) - odds
            odds += (change if is_own else self.control_share * change) + self.shift
            odds += self.negation_shift * has_negation(at["text"]) + self.length_shift * len(at["text"].split())
        if is_in_scope:
            odds += self.unsteadiness * noise("unsteady", item.trial.prompt, item.trial.interventions)
        return odds if at["arm"] == "sham" else odds + trial_noise(item, noise)

    def _is_moved(self, item: Item, noise: Noise) -> bool:
        """Where a claim compares arms, only its own is moved, so that the comparison cannot catch it."""
        at = item.labels
        return at["arm"] in ("span", "own", "repeat") and _NORMAL.cdf(noise("moved", at["concept"])) < self.share
