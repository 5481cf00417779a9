"""Prompts with one passage, over which a concept is injected, and then a question."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from ...instruments.vectors import spellings
from ...trials.interventions import Inject
from ...trials.prompts import Chat, Span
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
    return _in_first_message(condition.context)


@lru_cache(4096)
def _in_first_message(context: str) -> Span:
    return Span(f" {context}", message=0)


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
    # Many conditions share a prompt, and so its sham.
    _shams: dict[Hashable, Item] = field(default_factory=dict, init=False, repr=False)

    def context(self, condition: Condition) -> str:
        """All that comes before the question."""
        return f"{self.wordings.intro}\n\n{self.wordings.passage_label} {condition.context}"

    def interventions(self, condition: Condition, arm: str, question: str) -> list[Inject]:
        """Of an arm other than the sham. `question` is as it stands in the prompt."""
        passage = over_passage(condition)
        return [condition.inject(passage, passage)]

    def with_shams(self, condition: Condition, asked: Iterable[Question], arm: str = "span") -> Iterator[Item]:
        for question in asked:
            sham = self._sham(condition, question, None)
            yield sham
            yield self._treated(sham, condition, question, arm)

    def item(self, condition: Condition, question: Question, arm: str = "span", opening: str | None = None) -> Item:
        sham = self._sham(condition, question, opening)
        return sham if arm == "sham" else self._treated(sham, condition, question, arm)

    def _sham(self, condition: Condition, question: Question, opening: str | None) -> Item:
        key = condition.stage, condition.sentences, condition.options, question, opening
        if key not in self._shams:
            words = self.wordings
            text = question.text
            answers: dict[str, tuple[str, ...]] = {}
            if question.kind in YES_NO:
                assert isinstance(words, YesNoWordings)
                text, opening = yes_or_no(words, question)
                answers = YES_OR_NO
            elif question.kind in WITH_OPTIONS:
                text, answers = with_options(words.options_label, condition, question)
                opening = words.word_opening
            prompt = continued(None, f"{self.context(condition)}\n\n{text}", opening or "")
            labels = condition.labels("sham", question, "yes" if question.kind in YES_NO else None)
            self._shams[key] = Item(Trial(prompt), labels, answers)
        return self._shams[key]

    def _treated(self, sham: Item, condition: Condition, question: Question, arm: str) -> Item:
        prompt = sham.trial.prompt
        assert isinstance(prompt, Chat)
        _, request = prompt.messages[0]
        as_put = request[len(self.context(condition)) + 2 :]
        target = condition.concept if question.kind in WITH_OPTIONS else sham.labels["target"]
        trial = Trial(prompt, self.interventions(condition, arm, as_put))
        return Item(trial, condition.labels(arm, question, target), sham.answers)
