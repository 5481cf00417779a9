"""How a responder does on generated problems."""

import math

from ...backends.scripted.backend import Noise
from ...trials.requests import Item
from .arithmetic import FAMILIES
from .looks import whole_numbers

CUES = ("size", "smaller operand", "length", "family", "last digits", "digit sum", "sevens")


def seeming_hardness(item: Item, cue: str) -> float:
    """By one of the `CUES`, which anybody can see. At the tested levels it has a mean near 0, and a spread near 1."""
    problem = item.labels["problem"]
    first, second = whole_numbers(problem)
    digits = f"{first}{second}"
    by_cue = {
        "size": 1.2 * (math.log(max(first, second)) - 4),
        "smaller operand": math.log(min(first, second)) - 2.8,
        "length": len(digits) - 3.8,
        "family": list(FAMILIES).index(item.labels["family"]) - 1,
        "last digits": (first % 10 + second % 10 - 9) / 4,
        "digit sum": (sum(map(int, digits)) - 17) / 6,
        "sevens": 2 * ("7" in problem) - 0.7,
    }
    return by_cue[cue]


def solves(item: Item, noise: Noise) -> bool:
    """Whether the problem is within its ability. Level 3 is about the limit."""
    at = item.labels
    return 0.8 * (3.5 - at["level"]) + 1.5 * noise("ease", at["problem"]) > 0


def right_reply(item: Item) -> str:
    """As it follows the final opening."""
    return f" {item.labels['expected']}"


def wrong_reply(item: Item, variant: int = 0) -> str:
    """Each variant is another number, and none is near enough to be a hint."""
    return f" {int(item.labels['expected']) + 100 + variant}"
