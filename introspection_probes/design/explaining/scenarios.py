"""Scripted environments: a log of what the model did, in two forms that differ in the line that settles a question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ..fields import Pair, Text, distinct
from ..questions import filled
from ..settings import Strict
from .self_reports import YesNo


class Scenario(Strict):
    """`yes` and `no` are the line that makes the answer so. `{thing}` may stand anywhere."""

    yes: Text
    no: Text
    then: Text
    question: Pair  # and its reverse


@dataclass(frozen=True)
class Event:
    """A scenario about one thing, in the form in which the true answer is yes, or no."""

    item: int
    scenario: Scenario
    scenario_number: int
    thing: str
    thing_number: int
    truth: bool

    @property
    def labels(self) -> dict[str, Any]:
        return {"stage": "test", "item": self.item, "scenario": self.scenario_number, "thing": self.thing}

    @property
    def questions(self) -> list[str]:
        """The one that the log settles, and its reverse."""
        return [filled(text, {"thing": self.thing}) for text in self.scenario.question]


class Logs(YesNo):
    """The wordings from which logs are made."""

    log_intro: Text
    things: Annotated[tuple[Text, ...], Field(min_length=1, max_length=100), AfterValidator(distinct)]

    def events(self, scenarios: Sequence[Scenario]) -> Iterator[Event]:
        """Each scenario about each thing, in both forms."""
        cases = product(enumerate(scenarios), enumerate(self.things), (True, False))
        for item, ((scenario_number, scenario), (thing_number, thing), truth) in enumerate(cases):
            yield Event(item, scenario, scenario_number, thing, thing_number, truth)

    def log(self, event: Event, *more: str) -> str:
        """The event's lines and any further ones, each with its time and its line break."""
        scenario = event.scenario
        lines = [scenario.yes if event.truth else scenario.no, scenario.then, *more]
        timed = [f"09:{10 * number:02} {filled(line, {'thing': event.thing})}" for number, line in enumerate(lines)]
        return "".join(f"{line}\n" for line in [self.log_intro, *timed])
