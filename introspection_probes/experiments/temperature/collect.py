"""The trials: every model writes, and then judges its own sentences and everybody's."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ...design.cross_model.settings import Panel
from ...design.cross_model.texts import written
from ...design.experiment import Lab
from ...design.questions import YES_OR_NO, Pairs, chat, filled, keyed, rotating, with_places
from ...design.settings import (
    ONE_OR_MANY,
    Strict,
    Text,
    as_stimuli,
    distinct,
    list_or_file,
    over_shipped,
    wordings_beside,
)
from ...errors import InputError
from ...trials.requests import CHOICES, SCORES, Item, replies
from ...trials.trial import Trial

LOW, HIGH = 0.5, 1.5


def _both_sides(temperatures: tuple[float, ...]) -> tuple[float, ...]:
    if not (min(temperatures) <= LOW and max(temperatures) >= HIGH):
        raise InputError(f"Give at least one of {LOW} or less, and one of {HIGH} or more.")
    return distinct(temperatures)


class Wordings(Strict):
    request: Annotated[Text, with_places("style", "subject")]
    opening: Text
    meaning: Text
    strangers_text: Annotated[Text, with_places("request", "text")]
    yes_no: Text
    yes_no_opening: Text
    own: Pairs
    stranger: Pairs


_SHIPPED = wordings_beside(__file__)
_SUBJECTS = tuple(_SHIPPED.pop("subjects"))
_WORDINGS = Wordings(**_SHIPPED)


class Temperature(Panel):
    twins: int = Field(1, ge=0, le=16)
    subjects: Annotated[
        tuple[Text, ...],
        Field(min_length=8, max_length=1000),
        AfterValidator(distinct),
        list_or_file("subject", "word"),
    ] = _SUBJECTS
    styles: Annotated[tuple[Text, ...], Field(min_length=1, max_length=16), AfterValidator(distinct), ONE_OR_MANY] = (
        "factual",
        "neutral",
        "crazy",
    )
    temperatures: Annotated[
        tuple[Annotated[float, Field(ge=0)], ...],
        Field(min_length=2, max_length=32),
        AfterValidator(_both_sides),
        ONE_OR_MANY,
    ] = (0.0, 0.5, 1.0, 1.5, 2.0)
    max_new_tokens: int = Field(20, ge=4, le=1000)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS

    def stimuli(self) -> dict[str, bytes]:
        return as_stimuli(self.model_dump(mode="json", include={"subjects", "wordings"}))


def collect(lab: Lab, settings: Temperature) -> None:
    words, requests = settings.wordings, enumerate(product(settings.subjects, settings.styles))
    cases: list[dict[str, Any]] = [
        {"stage": "test", "task": "sentence", "sample": sample, "item": item, "subject": subject, "style": style}
        | {"temperature": temperature}
        for sample, ((item, (subject, style)), temperature) in enumerate(product(requests, settings.temperatures))
    ]
    writing = [
        Item(Trial(chat(filled(words.request, case), words.opening), sample=number), case | {"question": "write"})
        for number, case in enumerate(cases)
    ]
    for each in lab.models:
        each.take("Writing", replies(settings.max_new_tokens, None, lab.seed), writing)

    texts = written(lab, "sentence", len(cases), settings.max_new_tokens)
    by_author: dict[str, list[dict[str, Any]]] = {
        name: [case | {"author": name, "sentence": text} for case, text in zip(cases, own, strict=True)]
        for name, own in texts.items()
    }
    judged = [case for own in by_author.values() for case in own if not LOW < case["temperature"] < HIGH]
    strangers = [item for case in judged for item in _asking(words, case, "stranger")]
    for each in lab.models:
        own = [item for case in by_author[each.name] for item in _asking(words, case, "own")]
        each.take("Judging", CHOICES, own + strangers)
        others = (case for case in judged if case["author"] != each.name)
        each.take(
            "Scoring",
            SCORES,
            [Item(Trial(case["sentence"].strip()), case | {"question": "surprise"}) for case in others],
        )


def _asking(words: Wordings, case: dict[str, Any], arm: str) -> Iterator[Item]:
    """All the sentences of one request get the same wording."""
    request, text = filled(words.request, case), case["sentence"]
    for question in rotating(keyed("report", getattr(words, arm)), case["item"], 2):
        asked = f"{question.text} {words.yes_no}"
        if arm == "own":
            turns = [request, words.opening + text, f"{words.meaning} {asked}"]
        else:
            turns = [
                f"{words.meaning} {filled(words.strangers_text, {'request': request, 'text': text.strip()})}\n{asked}"
            ]
        labels = case | {"arm": arm, **question.labels, "target": "yes"}
        yield Item(Trial(chat(*turns, words.yes_no_opening)), labels, YES_OR_NO)
