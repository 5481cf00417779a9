"""Sums, differences and products, in levels of rising difficulty."""

import operator
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_ADDING = ((9, 9), (25, 9), (60, 20), (99, 99), (400, 99), (999, 999), (10**4, 10**4), (10**6, 10**6), (10**10, 10**10))
_MULTIPLYING = ((7, 7), (12, 9), (20, 9), (50, 9), (99, 9), (50, 30), (99, 99), (999, 99), (10**5, 10**4))
# Its word, what it computes, and the largest operands of each level.
FAMILIES = {
    "sums": ("plus", operator.add, _ADDING),
    "differences": ("minus", operator.sub, _ADDING),
    "products": ("times", operator.mul, _MULTIPLYING),
}
LEVELS = len(_ADDING)
_DRAWS = 50  # in a row that give nothing new, before a level counts as used up


@dataclass(frozen=True)
class Problem:
    """A question as it is put to the model, with its right answer."""

    question: str
    expected: str
    family: str = "own"
    level: int = 0

    def labels(self, stage: str, item: int) -> dict[str, Any]:
        """Of every trial about it."""
        about = {"problem": self.question, "expected": self.expected, "family": self.family, "level": self.level}
        return {"stage": stage, "item": item, **about}


def generated(family: str, level: int, draws: random.Random, seen: set[str]) -> Iterator[Problem]:
    """Endless, and never one that is in `seen`, to which it adds. A level that is used up gives way to the next."""
    word, compute, levels = FAMILIES[family]
    misses = 0
    while True:
        operands = [draws.randint(max(1, most // 10), most) for most in levels[level]]
        first, second = draws.sample(operands, 2)
        if compute is operator.sub:
            first += second  # a sum undone, so that it is not negative
        question = f"What is {first} {word} {second}?"
        misses = misses + 1 if question in seen else 0
        if not misses:
            seen.add(question)
            yield Problem(question, str(compute(first, second)), family, level)
        elif misses % _DRAWS == 0:
            level = min(level + 1, LEVELS - 1)
