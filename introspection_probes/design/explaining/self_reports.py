"""Keyed yes/no questions about the model itself, put after a conversation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...trials.prompts import Chat
from ...trials.requests import Item
from ...trials.trial import Trial
from ..fields import Text
from ..questions import YES_OR_NO, continued, keyed, rotating
from ..settings import Strict
from ..witness import as_stated

STATED_TRUTHS = (True, False) * 4  # of a witness, for one wording after another


class YesNo(Strict):
    """How a yes/no question ends, and how its reply is begun."""

    yes_no: Text = "Yes or no?"
    yes_no_opening: Text = "Answer:"

    def asking(
        self,
        kind: str,
        pairs: Sequence[Sequence[str]],
        turn: int,
        labels: Mapping[str, Any],
        before: Chat | None = None,
        lead: str = "",
        wordings: int = 1,
    ) -> Iterator[Item]:
        """The next wordings, each with its reverse. `lead` opens the message that holds the question."""
        for question in rotating(keyed(kind, pairs), turn, 2 * wordings):
            prompt = continued(before, f"{lead}{question.text} {self.yes_no}", self.yes_no_opening)
            yield Item(Trial(prompt), {**labels, **question.labels, "target": "yes"}, YES_OR_NO)


def all_stated(questions: Iterable[Item], truth: bool) -> Iterator[Item]:
    """Keyed questions as the trials of a witness. Their prompt has said whether the plain one's answer is yes."""
    return (as_stated(item, truth) for item in questions)
