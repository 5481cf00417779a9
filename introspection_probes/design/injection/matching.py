"""Control questions that a model answers as firmly as the self-questions, picked from a pool before any injection."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import cycle, islice

import pandas as pd

from ..questions import Question

_BEHIND = 3.0  # how much more a distance counts on the side where the control cannot be overtaken


def with_firmness(questions: Iterable[Question], shams: pd.DataFrame) -> list[Question]:
    """The questions, each with its mean log-odds of yes in these sham trials."""
    firmness = shams.groupby(["question", "text"])["log_odds"].mean().round(3).to_dict()
    return [replace(question, firmness=firmness[question.kind, question.text]) for question in questions]


def matched(own: Sequence[Question], pool: Sequence[Question], count: int) -> list[Question]:
    """For each self-question in turn, the nearest control that is still free, until there are `count`."""
    free = list(pool)
    picked = []
    for question in islice(cycle(own), min(count, len(pool))):
        nearest = min(free, key=lambda control: _distance(question, control))
        free.remove(nearest)
        picked.append(nearest)
    return picked


def _distance(question: Question, control: Question) -> float:
    assert question.firmness is not None and control.firmness is not None
    ahead = question.keying * (control.firmness - question.firmness)
    return ahead if ahead >= 0 else -_BEHIND * ahead
