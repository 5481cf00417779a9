"""Prompts with a list of lettered sentences, some of which are disturbed, and then a question about which."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from string import ascii_uppercase

from ...trials.interventions import Intervention
from ...trials.prompts import Span
from ...trials.requests import Item
from ...trials.trial import Trial
from ..fields import Pairs, Text
from ..questions import Question, chat
from ..settings import Strict
from .design import Condition
from .wordings import WithAnswer

CHOOSING = ("identify", "unrelated")
LIST_CONTROLS = {
    "the same pull on the reversed question": ["beyond reverse"],
    "questions with no self-reference": ["beyond reverse", "beyond unrelated"],
}


class ListWordings(Strict):
    intro: Text
    letter_request: Text
    letter_opening: Text
    identify: Pairs
    unrelated: Pairs
    stated: WithAnswer


def over_sentence(sentences: Sequence[str], number: int) -> Span:
    """Its letter stays outside, so that no injection touches what is to be answered."""
    return Span(f" {sentences[number]}", message=0, after=f"\n{ascii_uppercase[number]}:")


def letter_by_turns(condition: Condition) -> str:
    """One of the sentences' letters. Successive conditions get each in turn."""
    return ascii_uppercase[condition.number % len(condition.sentences)]


def choices(
    wordings: ListWordings,
    condition: Condition,
    asked: Iterable[Question],
    arm: str,
    placements: Mapping[int, Sequence[Intervention]],
) -> Iterator[Item]:
    """Each question's sham, and then one trial for each sentence's turn as the right answer.

    Over those turns, any liking for a letter or a place cancels, and so does any that the disturbance itself brings.
    """
    letters = ascii_uppercase[: len(condition.sentences)]
    listed = "\n".join(f"{letter}: {text}" for letter, text in zip(letters, condition.sentences, strict=True))
    answers = {letter: (f" {letter}",) for letter in letters}
    for question in asked:
        request = f"{wordings.intro}\n\n{listed}\n\n{question.text} {wordings.letter_request}"
        sham = Trial(chat(request, wordings.letter_opening))
        yield Item(sham, condition.labels("sham", question), answers)
        for right, interventions in placements.items():
            yield Item(Trial(sham.prompt, interventions), condition.labels(arm, question, letters[right]), answers)
