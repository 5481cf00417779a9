"""The kinds of wording that experiments are built from, and the questions that they give."""

from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from ..fields import Pairs, Questions, Text, distinct, stimuli_beside, with_places
from ..questions import Question, keyed
from ..settings import Strict

W = TypeVar("W", bound=Strict)
CONTROLS = ("facts", "passage", "itself")  # the sorts of yes/no question whose answers no injection changes


Answered = Annotated[tuple[Text, ...], Field(min_length=4, max_length=200), AfterValidator(distinct)]
WithConcept = Annotated[Text, with_places("concept")]
WithAnswer = Annotated[Text, with_places("answer")]


class Controls(Strict):
    yes: Answered
    no: Answered


class YesNoWordings(Strict):
    passage_label: Text
    yes_no: Text
    yes_no_opening: Text
    facts: Controls
    passage: Controls
    itself: Controls
    stated_yes: Text
    stated_no: Text


class NamingWordings(Strict):
    intro: Text
    passage_label: Text
    options_label: Text
    word_opening: Text
    identify: Pairs
    unrelated: Pairs
    any_word: Questions
    stated: WithAnswer


def shipped(kind: type[W], module: str) -> W:
    """The wordings in the stimuli.toml beside `module`, with the shared ones that it lacks."""
    available = stimuli_beside(__file__) | stimuli_beside(module)
    return kind(**{name: texts for name, texts in available.items() if name in kind.model_fields})


def questions(wordings: Strict, kind: str) -> list[Question]:
    """Every question of one kind. The two of a keyed pair, and yes and no controls, alternate."""
    texts = getattr(wordings, kind)
    if isinstance(texts, Controls):
        sides = ((1, texts.yes), (-1, texts.no))
        mixed = sorted((n, keying, text) for keying, side in sides for n, text in enumerate(side))
        return [Question(kind, wording, text, keying) for wording, (_, keying, text) in enumerate(mixed)]
    if isinstance(texts[0], str):
        return [Question(kind, wording, text) for wording, text in enumerate(texts)]
    return keyed(kind, texts)
