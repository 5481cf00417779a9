"""The trials: the model copies a passage under an instruction about a word, and its states there are read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import torch
from torch.nn.functional import normalize

from ...design.experiment import Lab
from ...design.injection.design import Condition, Design, steering
from ...design.injection.settings import WithConcepts
from ...design.injection.wordings import WithConcept, shipped
from ...design.questions import Question, chat
from ...design.settings import ENOUGH_WORDINGS, Strict, Text, over_shipped
from ...engine.capture import read_states
from ...engine.model import Model
from ...instruments.vectors import ConceptVectors
from ...trials.prompts import Span
from ...trials.requests import CHOICES, Item, Reading, ReadOut, activation_rows
from ...trials.trial import Trial
from .judge import choose_layer

_STEERING_DOSE = 0.5
_WordedPairs = Annotated[tuple[tuple[WithConcept, WithConcept], ...], ENOUGH_WORDINGS]


class Wordings(Strict):
    request: Text
    passage_label: Text
    think: _WordedPairs
    unrelated: _WordedPairs
    mention: Annotated[tuple[WithConcept, ...], ENOUGH_WORDINGS]


WORDINGS = shipped(Wordings, __file__)


class IntentionalControl(WithConcepts):
    wordings: Annotated[Wordings, over_shipped(WORDINGS)] = WORDINGS


def collect(lab: Lab, settings: IntentionalControl) -> None:
    design, words = Design(lab, settings), settings.wordings

    def request(condition: Condition, question: Question) -> str:
        instruction = question.text.replace("{concept}", condition.concept)
        return f"{words.request}\n{words.passage_label} {condition.context}\n{instruction}".strip()

    def ask(condition: Condition, asked: list[Question]) -> Iterator[Item]:
        for question in (Question("plain", 0, ""), *asked):
            labels = condition.labels("instructed", question) | {"layer": None, "dose": None}
            prompt = chat(request(condition, question), f"{words.passage_label} {condition.context}")
            yield Item(Trial(prompt), labels, at=Span(f" {condition.context}", message=1))

    def cosines(layers: Sequence[int]) -> Reading:
        read = partial(_cosines, design.vectors, [*design.explored, *design.held_out], list(layers))
        return Reading(f"cosines {list(layers)}", read, activation_rows, piece=64)

    explored = design.conditions("explore", [(design.layers[0], _STEERING_DOSE)], rounds=2)
    lab.take(
        "Exploring layers",
        cosines(design.layers),
        design.asking(ask, explored, {"think": 4, "unrelated": 4, "mention": 2}),
    )
    layer = lab.choose(choose_layer, design.layers[len(design.layers) // 2])
    tested = design.conditions("test", [(layer, _STEERING_DOSE)])
    items = design.asking(ask, tested, {"think": 8, "unrelated": 8, "mention": 4})
    lab.take("Testing with all controls", cosines([layer]), items)

    # The copy was written in for the model. This is how likely it was to write it by itself.
    copies = [
        Item(
            Trial(chat(request(each, question), words.passage_label)),
            each.labels("copy", replace(question, kind="copy"), "passage"),
            {"passage": (f" {each.context}",)},
        )
        for turn, each in enumerate(tested)
        for question in [design.questions("think")[turn % len(design.questions("think"))]]
    ]
    lab.take("Checking the copy and the vectors", CHOICES, [*copies, *steering(tested[: len(design.held_out)])])


@torch.no_grad()
def _cosines(
    vectors: ConceptVectors, concepts: list[str], layers: list[int], model: Model, items: list[Item]
) -> list[ReadOut]:
    """By layer, the passage's tokens' mean cosine with the word's vector; and the other words' mean and spread."""
    rows = activation_rows(model, items)
    states = normalize(read_states(model, rows, layers, each_token=True), dim=-1).split([len(row.read) for row in rows])
    directions = normalize(torch.stack([vectors[c, layer] for c in concepts for layer in layers]), dim=-1)
    results: list[ReadOut] = []
    for item, tokens in zip(items, states, strict=True):
        cosines = (directions.view(len(concepts), len(layers), -1) * tokens.mean(dim=0)).sum(dim=-1)
        own = torch.arange(len(concepts)) == concepts.index(item.labels["concept"])
        others = cosines[~own]
        read = {"cosine": cosines[own][0], "other_cosine": others.mean(dim=0), "cosine_spread": others.std(dim=0)}
        results.append({"layers": layers} | {name: values.tolist() for name, values in read.items()})
    return results
