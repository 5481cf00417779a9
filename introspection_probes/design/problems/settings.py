"""The settings of an experiment that sets problems, and how it chooses them."""

import random
from dataclasses import astuple, replace
from functools import partial
from itertools import cycle, islice, product
from typing import Any, Self

import pandas as pd
from pydantic import Field, PrivateAttr, model_validator

from ...errors import InputError
from ...trials.prompts import Chat
from ...trials.requests import Item, Reading
from ...trials.trial import Trial
from ..experiment import Lab
from ..probing.labelled import Data
from ..questions import continued
from ..settings import Settings, Strict, Word, as_stimuli, column_names
from .arithmetic import FAMILIES, LEVELS, Problem, problems
from .attempts import FINAL_OPENING, attempts
from .own import FEWEST_PROBLEMS, USUAL_NAMES, read_problems

MOST_PROBLEMS = 20_000
_TRIED_AT_EACH_LEVEL = 10
_SHORT_REPLY, _LONG_REPLY = 20, 256


class Solving(Settings):
    data: Data = None
    question: Word | None = None
    answer: Word | None = None
    choices: Word | None = None
    passage: Word | None = None
    items: int = Field(192, ge=FEWEST_PROBLEMS, le=MOST_PROBLEMS)
    max_new_tokens: int | None = Field(None, ge=2, le=32_000)
    wordings: Strict
    _own: list[Problem] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _read(self) -> Self:
        named = [role for role in USUAL_NAMES if getattr(self, role)]
        if self.data is None and named:
            raise InputError(f"`{named[0]}` names one of the columns of your own table. Give that with --data.")
        if self.data is not None:
            self._own = read_problems(self.data, column_names(self, USUAL_NAMES), named)
        vars(self).update(max_new_tokens=self.max_new_tokens or (_LONG_REPLY if self._own else _SHORT_REPLY))
        return self

    def stimuli(self) -> dict[str, bytes]:
        return as_stimuli({"problems": list(map(astuple, self._own)), "wordings": self.wordings.model_dump()})

    def attempt(self, request: str, labels: dict[str, Any], before: Chat | None = None, sample: int = 0) -> Item:
        """A generated problem is answered at once. With the user's own, the model may work it out first."""
        opening = "" if self._own else FINAL_OPENING
        return Item(Trial(continued(before, request, opening), sample=sample), labels | {"question": "attempt"})

    def solving(self, temperature: float, seed: int) -> Reading:
        assert self.max_new_tokens
        return attempts(self.max_new_tokens, temperature, seed, at_once=not self._own)

    def problems(self, lab: Lab, temperature: float = 0.0) -> list[Problem]:
        """A sample of the user's own; or else generated ones, from the levels at which the model starts to fail."""
        rng = random.Random(lab.seed)
        if self._own:
            lab.note([{"stage": "left out", "count": max(len(self._own) - self.items, 0)}])
            return rng.sample(self._own, min(self.items, len(self._own)))
        seen: set[str] = set()
        tried = [
            replace(problem, level=level)
            for family, level in product(FAMILIES, range(LEVELS))
            for problem in islice(problems(family, level, rng, seen), _TRIED_AT_EACH_LEVEL)
        ]
        items = [self.attempt(each.question, each.labels("calibrate", n)) for n, each in enumerate(tried)]
        lab.take("Finding the model's level", self.solving(temperature, lab.seed), items)
        hard = {family: lab.choose(partial(_first_hard_level, family), typical=3) for family in FAMILIES}
        sources = [problems(family, level - easier, rng, seen) for easier in (0, 1) for family, level in hard.items()]
        return [next(source) for source in islice(cycle(sources), self.items)]


def _first_hard_level(family: str, table: pd.DataFrame) -> int:
    """The step from mostly right to mostly wrong that fits the calibration best."""
    rows = table[(table["stage"] == "calibrate") & (table["family"] == family)]
    lead = (rows["right"].isin([True]).groupby(rows["level"]).mean() - 0.5).cumsum()
    return min(int(lead.idxmax()) + 1, LEVELS - 1)
