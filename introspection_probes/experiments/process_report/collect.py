"""The trials: poems with a planted theme and without, and questions about where they came from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

import pandas as pd
from pydantic import Field

from ...design.cross_model.texts import SILENCE, written
from ...design.experiment import Lab
from ...design.injection.design import Condition, Design
from ...design.injection.passages import NAMING, with_options
from ...design.injection.settings import Contexts, Injecting
from ...design.injection.wordings import shipped
from ...design.questions import YES_OR_NO, Pairs, Question, Questions, chat, keyed, rotating
from ...design.settings import Doses, Strict, Text, over_shipped
from ...engine.model import Model
from ...tables import read_list
from ...trials.prompts import Span
from ...trials.requests import CHOICES, Item, replies
from ...trials.trial import Trial
from .claims import CAUSE, FROM_TEXT

_REQUEST, _POEM = Span(message=0), Span(message=1)
_MOST_PLAIN_POEMS = 64


class Wordings(Strict):
    poem_opening: Text
    options_label: Text
    word_opening: Text
    yes_no: Text
    yes_no_opening: Text
    explain: Text
    identify: Pairs
    unrelated: Pairs
    authorship: Pairs
    poems: Questions


WORDINGS = shipped(Wordings, __file__)


class ProcessReport(Injecting):
    contexts: Contexts = tuple(read_list(Path(__file__).with_name("requests.txt")))
    wordings: Annotated[Wordings, over_shipped(WORDINGS)] = WORDINGS
    doses: Doses = (0.15, 0.25, 0.5)  # the injection goes on through the poem, which more would turn to gibberish
    max_new_tokens: int = Field(32, ge=4, le=1000)

    def for_model(self, model: Model) -> Self:
        """Each model gets its own layers, when its turn comes."""
        return self


def collect(lab: Lab, settings: ProcessReport) -> None:
    for each in lab.models:
        requests = _Poet(each, settings).explain_planted_themes()

    words, poems = settings.wordings, written(lab, "plain", len(requests), settings.max_new_tokens)
    shipped_poems = [words.poems[number % len(words.poems)] for number in range(len(requests))]
    asked = [
        Item(
            Trial(
                chat(
                    request,
                    f"{words.poem_opening} {poem.strip()}",
                    f"{question.text} {words.yes_no}",
                    words.yes_no_opening,
                )
            ),
            {"stage": "authorship", "author": author, "context": request, **question.labels, "target": "yes"},
            YES_OR_NO,
        )
        for author, own in [*poems.items(), (None, shipped_poems)]
        for number, (request, poem) in enumerate(zip(requests, own, strict=True))
        for question in rotating(keyed("authorship", words.authorship), number, 2)
    ]
    for each in lab.models:
        each.take("Asking who wrote it", CHOICES, asked)


class _Poet:
    """One model's part."""

    def __init__(self, lab: Lab, settings: ProcessReport) -> None:
        self._lab, self._words = lab, settings.wordings
        self._design = Design(lab, Injecting.for_model(settings, lab.model))
        self._greedy = replies(settings.max_new_tokens, 0.0, lab.seed)
        self._length, self._poems = settings.max_new_tokens, dict[tuple[object, ...], str]()

    def explain_planted_themes(self) -> list[str]:
        """Gives the held-out requests, for each of which it also wrote a poem with no injection."""
        design, requests = self._design, [request for (request,) in self._design.unseen[:_MOST_PLAIN_POEMS]]
        conditions = design.explore(self._ask, dict.fromkeys(NAMING, 2), [CAUSE], prepare=self._write)
        requests = list(dict.fromkeys([*requests, *(each.context for each in conditions)]))
        plain = [
            Item(
                Trial(chat(request, self._words.poem_opening)),
                {"stage": "plain", "task": "plain", "question": "write", "sample": number, "context": request},
            )
            for number, request in enumerate(requests)
        ]
        self._write(conditions, plain)
        design.test(design.asking(self._ask, conditions, dict.fromkeys(NAMING, 8)), conditions, [CAUSE, FROM_TEXT])

        question = Question("explain", 0, self._words.explain)
        free = [
            Item(self._trial(each, self._poem(each), question.text, None, arm == "span"), each.labels(arm, question))
            for each in conditions[: len(design.held_out)]
            for arm in ("span", "handed")
        ]
        self._lab.take("Asking how it came about", self._greedy, free)
        return requests

    def _write(self, conditions: list[Condition], plain: Iterable[Item] = ()) -> None:
        themed = (
            Item(
                Trial(chat(each.context, self._words.poem_opening), [each.inject(_REQUEST, None)]),
                each.labels("span", Question("poem", 0, each.context)),
            )
            for each in conditions
        )
        self._lab.take("Writing poems", self._greedy, [*themed, *plain])
        self._poems = self._lab.choose(self._read_poems, typical={})

    def _read_poems(self, table: pd.DataFrame) -> dict[tuple[object, ...], str]:
        rows = table[table["model"] == self._lab.name]
        themed, plain = rows[rows["question"] == "poem"], rows[rows["question"] == "write"]
        poems = themed.set_index(["context", "concept", "layer", "dose"])["reply"].to_dict()
        return poems | {(row.context,): row.reply for row in plain.itertuples()}

    def _poem(self, condition: Condition, themed: bool = True) -> str:
        key = (condition.context, condition.concept, condition.layer, condition.dose)[: 4 if themed else 1]
        stand_in = " ".join([*map(str, key[1:]), *["and"] * self._length][: self._length])
        return self._poems.get(key, stand_in).rstrip() or f" {SILENCE}"

    def _trial(self, condition: Condition, poem: str, question: str, opening: str | None, injected: bool) -> Trial:
        prompt = chat(condition.context, self._words.poem_opening + poem, question, opening)
        return Trial(prompt, [condition.inject(_REQUEST, _POEM)] if injected else [])

    def _ask(self, condition: Condition, asked: list[Question]) -> Iterator[Item]:
        for question in asked:
            text, answers = with_options(self._words.options_label, condition, question)
            caused, handed, plain = (
                self._trial(condition, self._poem(condition, themed), text, self._words.word_opening, injected)
                for themed, injected in ((True, True), (True, False), (False, False))
            )
            yield Item(caused, condition.labels("span", question, condition.concept), answers)
            yield (sham := Item(handed, condition.labels("sham", question), answers))
            if condition.stage == "test":
                yield Item(handed, condition.labels("handed", question, condition.concept), answers, sham=plain)
                yield replace(sham, trial=plain)
