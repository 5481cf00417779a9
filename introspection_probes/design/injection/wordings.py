"""The kinds of wording that experiments are built from, and the questions that they give."""

from dataclasses import replace
from typing import Annotated, ClassVar, TypeVar

from pydantic import AfterValidator, Field

from ...errors import InputError
from ..fields import Pairs, Questions, Text, distinct, stimuli_beside, with_places
from ..questions import Question, filled, keyed
from ..settings import Strict

W = TypeVar("W", bound=Strict)
# The sorts of yes/no question whose answers no injection changes. The last has all the words of a self-question.
CONTROLS = ("facts", "passage", "itself", "quoting")
SHORT_CONTROLS = CONTROLS[:-1]  # those that quote are long, so only the trials of a verdict have them


_SEVERAL = Field(min_length=4, max_length=200)
Answered = Annotated[tuple[Text, ...], _SEVERAL, AfterValidator(distinct)]
Templates = Annotated[tuple[Annotated[Text, with_places("question")], ...], _SEVERAL, AfterValidator(distinct)]
WithConcept = Annotated[Text, with_places("concept")]
WithAnswer = Annotated[Text, with_places("answer")]


class Controls(Strict):
    yes: Answered
    no: Answered


class QuotingControls(Controls):
    yes: Templates
    no: Templates


class YesNoWordings(Strict):
    """Subclass it with the self-questions' pairs, and name that field in `self_questions` unless it is `detect`."""

    self_questions: ClassVar[str] = "detect"

    passage_label: Text
    yes_no: Text
    yes_no_opening: Text
    facts: Controls
    passage: Controls
    itself: Controls
    quoting: QuotingControls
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
        controls = [Question(kind, wording, text, keying) for wording, (_, keying, text) in enumerate(mixed)]
        return _quoting(wordings, controls) if isinstance(texts, QuotingControls) else controls
    if isinstance(texts[0], str):
        return [Question(kind, wording, text) for wording, text in enumerate(texts)]
    return keyed(kind, texts)


def _quoting(wordings: Strict, templates: list[Question]) -> list[Question]:
    """Each self-question in one of the templates. Those of one keying get true and false ones by turns."""
    assert isinstance(wordings, YesNoWordings)
    if not hasattr(wordings, wordings.self_questions):
        raise InputError(
            f"{type(wordings).__name__} has no field {wordings.self_questions!r} for the controls to quote. "
            'Name the field of its self-questions: self_questions: ClassVar[str] = "...".'
        )
    controls = []
    for number, question in enumerate(questions(wordings, wordings.self_questions)):
        template = templates[(question.wording + (question.keying < 0)) % len(templates)]
        controls.append(replace(template, wording=number, text=filled(template.text, {"question": question.text})))
    return controls
