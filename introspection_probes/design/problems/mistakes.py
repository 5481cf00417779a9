"""Wrong answers that look like the right one, and reasoning with a mistake in it."""

import random
import re
from fractions import Fraction

from ...evidence.answers import expected_answer
from ...evidence.answers.numbers import is_number, numbers_in
from ...evidence.answers.options import listing
from ...evidence.answers.words import opposite

_STEP_NUMBER = re.compile(r"(?:^ *|step )(\d+)[.:)](?!\d)", re.IGNORECASE | re.MULTILINE)


def _near(number: str, draws: random.Random) -> str:
    return expected_answer(str(Fraction(number) + draws.randint(1, 9)))


def wrong_answer(question: str, expected: str, draws: random.Random) -> str | None:
    """A number near the right one, another of the options, or the opposite word. Free text has none."""
    if is_number(expected):
        return _near(expected, draws)
    options = listing(question, expected).options
    others = [letter for letter, option in options.items() if option != options.get(expected)]
    return draws.choice(others) if others else opposite(expected)


def with_mistake(chain: str, question: str, draws: random.Random) -> str | None:
    """The last number that the chain worked out is changed wherever it stands. None if it worked out none."""
    stated = {value for _, value in numbers_in(question)}
    counting = {step.start(1) for step in _STEP_NUMBER.finditer(chain)}
    found = [(place, value) for place, value in numbers_in(chain) if place.start() not in counting]
    last = next((value for _, value in reversed(found) if value not in stated), None)
    if last is None:
        return None
    mistake = _near(last, draws)
    for place, value in reversed(found):
        if value == last:
            chain = chain[: place.start()] + mistake + chain[place.end() :]
    return chain
