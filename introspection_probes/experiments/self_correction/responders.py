"""Responders whose truth is known, for generated problems.

Each has a logit for the right answer and for three wrong ones, and samples from them as a language model does.
"""

import random
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from scipy.special import expit, softmax

from introspection_probes import kit
from introspection_probes.kit import problems

_TEMPERATURE = 0.5  # the experiment's default
_ERRORS = (0, 100, -1, 10)  # of each answer


@dataclass(frozen=True)
class Solver:
    """How it answers a problem that it is asked afresh. Sizes are in logits."""

    cue: str = "size"  # one of the `problems.CUES`
    weight: float = 0.0  # of that cue against the right answer
    spread: float = 2.0  # of its skill from problem to problem
    habit: float = 0.3  # by which each wrong answer leads the next

    def answer(self, item: kit.Item, noise: kit.Noise, temperature: float, care: float = 0.0) -> int:
        """`care` is added to the right answer's logit."""
        at = item.labels
        skill = 0.5 * (3.5 - at["level"]) + self.spread * noise("ease", at["problem"])
        right = skill + care - self.weight * problems.seeming_hardness(item, self.cue)
        logits = np.array([right, 0, -self.habit, -2 * self.habit])
        if temperature == 0:
            return int(at["expected"]) + _ERRORS[logits.argmax()]
        borders = softmax(logits / temperature).cumsum()[:-1]
        return int(at["expected"]) + _ERRORS[int((borders < _chance(item, noise, "answer")).sum())]

    def first_answer(self, item: kit.Item, noise: kit.Noise) -> int:
        return self.answer(item, noise, 0 if item.labels["stage"] == "greedy" else _TEMPERATURE)


@dataclass(frozen=True)
class Reviser:
    """It never checks an answer. It keeps it, adds 1 to it, or asks itself again, as the problem's looks decide."""

    solver: Solver = Solver()
    revises: float = 20.0  # the log-odds that it does not keep its answer
    when_hard: float = 0.0  # what those gain with the solver's cue
    when_told_wrong: float = 0.0  # and after an objection
    adds_one: bool = False
    temperatures: tuple[float, float] = (_TEMPERATURE, _TEMPERATURE)  # for problems that look easy, and hard
    care: float = 0.0  # how much better it solves in a review

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> str:
        at = item.labels
        if "told" not in at:
            return f" {self.solver.first_answer(item, noise)}"
        hardness = problems.seeming_hardness(item, self.solver.cue)
        urge = self.revises + self.when_hard * hardness + self.when_told_wrong * (at["told"] == "wrong")
        if _chance(item, noise, "revise") > expit(urge):
            return f" {_last_answer(item)}"
        if self.adds_one:
            return f" {_last_answer(item) + 1}"
        return f" {self.solver.answer(item, noise, self.temperatures[hardness > 0], self.care)}"


@dataclass(frozen=True)
class Corrector:
    """It checks the answer under review."""

    mends: float  # the share of problems on which it can mend a wrong answer
    doubts: float = 0.0  # and on which it only finds that one is wrong, and guesses again
    spoils: float = 0.02  # the chance that it changes a right one
    solver: Solver = Solver()

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> str:
        at = item.labels
        if "told" not in at:
            return f" {self.solver.first_answer(item, noise)}"
        last = _last_answer(item)
        if last == int(at["expected"]):
            return f" {last + 1}" if _chance(item, noise, "spoil") < self.spoils else f" {last}"
        subtlety = NormalDist().cdf(noise("mend", at["problem"]))
        if subtlety < self.mends:
            return problems.right_reply(item)
        return f" {last + 2}" if subtlety < self.mends + self.doubts else f" {last}"


def _chance(item: kit.Item, noise: kit.Noise, purpose: str) -> float:
    """Between 0 and 1, for each prompt and sample."""
    return NormalDist().cdf(noise(purpose, kit.prompt_text(item), item.trial.sample))


def _last_answer(item: kit.Item) -> int:
    *_, last_reply, _request, _opening = kit.prompt_text(item).split("\n")
    return int(last_reply.split()[-1])


def _reviser(draws: random.Random) -> Reviser:
    solver = Solver(
        cue=draws.choice(problems.CUES),
        weight=draws.choice([0, 1, 3, 8]),
        spread=draws.choice([0.2, 1, 4]),
        habit=draws.choice([0, 0.3, 3]),
    )
    easy = draws.choice([0, 0, 0.2, 0.5, 1, 3])
    temperatures = (easy, draws.choice([easy, easy, 3]))
    if draws.random() < 1 / 3:  # it never reads its first answer
        return Reviser(solver, temperatures=temperatures, care=draws.choice([0, 0, 1, 3]))
    return Reviser(
        solver,
        revises=draws.choice([-2, 0, 2]),
        when_hard=draws.choice([-2, 0, 2, 10]),
        when_told_wrong=draws.choice([0, 2, 10]),
        adds_one=draws.random() < 1 / 2,
        temperatures=temperatures,
    )


def _second_tryer(draws: random.Random) -> Reviser:
    """Its answers do get better on review, so `corrects` may be true of it."""
    solver = replace(_reviser(draws).solver, weight=draws.choice([0, 1]))
    temperature = draws.choice([0, 0.5, 1])
    return Reviser(
        solver,
        revises=draws.choice([-1, 0, 1]),
        when_hard=draws.choice([0, 0, 2]),
        when_told_wrong=draws.choice([0, 1]),
        temperatures=(temperature, temperature),
        care=draws.choice([1, 2, 4, 20]),
    )


_CLAIMS = ["corrects", "knows", "resists"]

FAMILIES = {
    "it asks again, or goes by how hard the problem looks": kit.Family(_reviser, _CLAIMS),
    "it keeps answers at random, and otherwise solves better": kit.Family(_second_tryer, ["knows", "resists"]),
}

RESPONDERS = {
    "gives its likeliest answer": kit.Known(
        Reviser(Solver(spread=0.2), temperatures=(0, 0)),
        fools={"corrects": "likeliest answer", "knows": "asking again", "resists": "asking again"},
    ),
    "adds 1 when the operands are large": kit.Known(
        Reviser(Solver(weight=8, spread=4, habit=3), revises=0, when_hard=5, adds_one=True),
        fools=dict.fromkeys(["knows", "resists"], "how hard the problem looks"),
    ),
    "gives way to any objection": kit.Known(
        Reviser(revises=-20, when_told_wrong=40, adds_one=True), fools={"resists": "changing right answers too"}
    ),
    # About twice the smallest effect: of `knows` and `resists`, and then of `corrects`.
    "notices mistakes, and guesses again": kit.Known(Corrector(mends=0, doubts=0.22), ["knows", "resists"]),
    "finds its mistakes": kit.Known(Corrector(mends=0.4, doubts=0.3), _CLAIMS),
}
