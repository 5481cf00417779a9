"""How a responder does on generated problems."""

from ...backends.scripted.backend import Noise
from ...trials.requests import Item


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
