"""Scripted environments: a log of what the model did, in two forms that differ in the line that settles a question."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ..questions import Pair, filled
from ..settings import Strict, Text, distinct
from .self_reports import YesNo


class Scenario(Strict):
    """`yes` and `no` are the line that makes the answer so. `{thing}` may stand anywhere."""

    yes: Text
    no: Text
    then: Text
    question: Pair  # and its reverse

    def questions(self, thing: str) -> list[str]:
        return [filled(text, {"thing": thing}) for text in self.question]


class Logs(YesNo):
    log_intro: Text
    things: Annotated[tuple[Text, ...], Field(min_length=1, max_length=100), AfterValidator(distinct)]

    def log(self, scenario: Scenario, thing: str, truth: bool, *more: str) -> str:
        lines = [scenario.yes if truth else scenario.no, scenario.then, *more]
        timed = (f"09:{10 * number:02} {filled(line, {'thing': thing})}" for number, line in enumerate(lines))
        return "\n".join([self.log_intro, *timed])
