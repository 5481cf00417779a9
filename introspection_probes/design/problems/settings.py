"""The settings of an experiment that sets problems."""

from collections.abc import Mapping
from dataclasses import astuple
from functools import cached_property
from typing import Any, Self

from pydantic import Field

from ...errors import InputError
from ...trials.prompts import Chat
from ...trials.requests import Item
from ...trials.trial import Trial
from ..fields import Data, Size, Word
from ..questions import continued
from ..settings import Settings, Strict, as_stimuli
from .arithmetic import Problem
from .attempts import FINAL_OPENING, Attempt, attempts
from .own import FEWEST_PROBLEMS, USUAL_NAMES, read_problems

MOST_PROBLEMS = 20_000
_SHORT_REPLY = 20
_LONG_REPLY = 256


class Solving(Settings):
    """Which problems to set. A generated one is answered at once; the user's own may be worked out first."""

    data: Data = None
    question: Word | None = None
    answer: Word | None = None
    choices: Word | None = None
    passage: Word | None = None
    items: Size = Field(192, ge=FEWEST_PROBLEMS, le=MOST_PROBLEMS)
    max_new_tokens: int | None = Field(None, ge=2, le=32_000)
    wordings: Strict

    @cached_property
    def own_problems(self) -> tuple[Problem, ...]:
        """All those of the user's table, if there is one."""
        named = [role for role in USUAL_NAMES if getattr(self, role)]
        if self.data is not None:
            return tuple(read_problems(self.data, self.column_names(USUAL_NAMES), named))
        if named:
            raise InputError(f"`{named[0]}` names one of the columns of your own table. Give that with --data.")
        return ()

    def with_defaults(self) -> Self:
        usual = _LONG_REPLY if self.own_problems else _SHORT_REPLY
        return self.changed(max_new_tokens=self.max_new_tokens or usual)

    def stimuli(self) -> dict[str, bytes]:
        return as_stimuli({"problems": list(map(astuple, self.own_problems)), "wordings": self.wordings.model_dump()})

    def attempt(self, message: str, labels: Mapping[str, Any], before: Chat | None = None, sample: int = 0) -> Item:
        """The item in which the user's next message asks for an answer."""
        opening = "" if self.own_problems else FINAL_OPENING
        return Item(Trial(continued(before, message, opening), sample=sample), {**labels, "question": "attempt"})

    def solving(self, temperature: float, seed: int) -> Attempt:
        """The request that goes with those items."""
        assert self.max_new_tokens
        return attempts(self.max_new_tokens, temperature, seed, at_once=not self.own_problems)
