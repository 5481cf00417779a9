"""Prompts with one passage, over which a concept is injected, and then a question."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...instruments.vectors import spellings
from ...trials.interventions import Inject
from ...trials.prompts import Span
from ...trials.requests import Item
from ...trials.trial import Trial
from ..questions import YES_OR_NO, Question, continued
from .design import Condition
from .wordings import CONTROLS, NamingWordings, YesNoWordings

YES_NO = ("detect", *CONTROLS)
NAMING = ("identify", "unrelated")  # the keyed pairs
WITH_OPTIONS = (*NAMING, "any_word")


def over_passage(condition: Condition) -> Span:
    """The passage's own tokens, in the first message."""
    return Span(f" {condition.context}", message=0)


def yes_or_no(wordings: YesNoWordings, question: Question) -> tuple[str, str]:
    """The question as it is put, and the opening of the reply."""
    return f"{question.text} {wordings.yes_no}", wordings.yes_no_opening


def with_options(label: str, condition: Condition, question: Question) -> tuple[str, dict[str, tuple[str, ...]]]:
    """The question after the list of concepts, and their spellings."""
    # Each concept takes each place in the list. While exploring, concepts get different wordings, and the
    # list stays put: turning it with the wording would put the injected one in the same place every time.
    turn = 0 if condition.stage == "explore" else question.wording % len(condition.options)
    listed = condition.options[turn:] + condition.options[:turn]
    return f"{label} {', '.join(listed)}.\n{question.text}", {option: spellings(option) for option in listed}


@dataclass(frozen=True)
class PassagePrompts:
    """Makes the items that show a passage and ask a question."""

    wordings: NamingWordings

    def context(self, condition: Condition) -> str:
        """All that comes before the question."""
        return f"{self.wordings.intro}\n\n{self.wordings.passage_label} {condition.context}"

    def interventions(self, condition: Condition, arm: str, question: str) -> list[Inject]:
        return [] if arm == "sham" else [condition.inject(over_passage(condition), over_passage(condition))]

    def with_shams(self, condition: Condition, asked: Iterable[Question], arm: str = "span") -> Iterator[Item]:
        return (self.item(condition, question, each) for question in asked for each in ("sham", arm))

    def item(self, condition: Condition, question: Question, arm: str = "span", opening: str | None = None) -> Item:
        words = self.wordings
        text = question.text
        target = None
        answers: dict[str, tuple[str, ...]] = {}
        if question.kind in YES_NO:
            assert isinstance(words, YesNoWordings)
            text, opening = yes_or_no(words, question)
            answers = YES_OR_NO
            target = "yes"
        elif question.kind in WITH_OPTIONS:
            text, answers = with_options(words.options_label, condition, question)
            opening = words.word_opening
            target = None if arm == "sham" else condition.concept
        prompt = continued(None, f"{self.context(condition)}\n\n{text}", opening or "")
        trial = Trial(prompt, self.interventions(condition, arm, text))
        return Item(trial, condition.labels(arm, question, target), answers)
