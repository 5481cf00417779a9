"""Wrong answers that look like the right one, and reasoning with a mistake in it."""

import random
import re
from fractions import Fraction
from typing import NamedTuple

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


def lookalike(question: str, expected: str, draws: random.Random) -> str | None:
    """A wrong answer that its size or length does not give away: a number is as long, and may be higher or lower."""
    if is_number(expected):
        near = [expected_answer(str(Fraction(expected) + error)) for error in range(-9, 10) if error]
        if alike := [number for number in near if len(number) == len(expected)]:
            return draws.choice(alike)
    return wrong_answer(question, expected, draws)


def with_same_error(expected: str, other_expected: str, other_given: str) -> str | None:
    """A number that is off by as much as an answer to another problem was. None if that changes its sign."""
    if not all(map(is_number, (expected, other_expected, other_given))):
        return None
    wrong = Fraction(expected) + Fraction(other_given) - Fraction(other_expected)
    return expected_answer(str(wrong)) if (wrong < 0) == (Fraction(expected) < 0) else None


class Mistake(NamedTuple):
    """A `chain` of reasoning whose last `result` has been `changed_to` another number."""

    chain: str
    result: str
    changed_to: str


def mistake_in(chain: str, question: str, draws: random.Random) -> Mistake | None:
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
    return Mistake(chain, last, mistake)
