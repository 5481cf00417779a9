"""Choose on some concepts and passages, and test on the others."""

import math
import random
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from torch import Tensor

from ...errors import InputError
from ...instruments.vector_file import load_vectors
from ...instruments.vectors import STEERING_PROMPT, spellings
from ...trials.interventions import Inject, Position
from ...trials.requests import CHOICES, CHOICES_AGAIN, Item
from ...trials.trial import Trial
from ..grid import best_cell
from ..lab import Lab
from ..questions import Question, rotating
from .measures import Measure, grid
from .settings import OPTIONS, Injecting, WithConcepts
from .wordings import questions

_FEWEST_TEST_PASSAGES = 8
_REPEATS = 8  # for each claim


@dataclass(frozen=True)
class Condition:
    """One concept over one passage, at one layer and dose. `options` are the concepts that it is to be told from."""

    stage: str
    concept: str
    options: tuple[str, ...]
    sentences: tuple[str, ...]
    layer: int
    dose: float
    vector: Tensor
    turn: int = 0  # which share of the wordings it gets
    raw: bool = False  # whether the dose multiplies the vector as it is, and not the layer's typical norm
    number: int = 0
    _made: dict[Hashable, Inject] = field(default_factory=dict, init=False)

    @property
    def context(self) -> str:
        return " ".join(self.sentences)

    def labels(self, arm: str, question: Question, target: str | None = None) -> dict[str, Any]:
        injected = {} if arm == "sham" else {"concept": self.concept, "layer": self.layer, "dose": self.dose}
        about = {"context": self.context, **question.labels, "target": target}
        return {"stage": self.stage, "arm": arm, **injected, **about}

    def inject(self, start: Position, stop: Position | None, times: float = 1.0) -> Inject:
        if (start, stop, times) not in self._made:
            vector, dose = (self.vector * (self.dose * times), None) if self.raw else (self.vector, self.dose * times)
            # The settings have already checked where the vectors came from.
            self._made[start, stop, times] = Inject(vector, self.layer, start, stop, dose=dose, allow_foreign=True)
        return self._made[start, stop, times]


# Gives the trials that put some questions under one condition, each with its sham.
Ask = Callable[[Condition, list[Question]], Iterable[Item]]


class Design:
    """The split of one run. A passage is `sentences` of the contexts."""

    def __init__(self, lab: Lab, settings: WithConcepts, sentences: int = 1) -> None:
        assert settings.concepts and settings.layers and settings.explore_concepts and settings.test_concepts
        self.lab, self.settings, self.layers, self.rng = lab, settings, settings.layers, random.Random(lab.seed)
        concepts = self.rng.sample(settings.concepts, settings.explore_concepts + settings.test_concepts)
        self.explored, self.held_out = concepts[: settings.explore_concepts], concepts[settings.explore_concepts :]
        contexts = self.rng.sample(settings.contexts, len(settings.contexts))
        self.practice, self.unseen = (_passages(contexts[start::2], sentences) for start in (0, 1))
        if settings.vectors:
            self.vectors = load_vectors(settings.vectors)
        else:
            self.vectors = lab.vectors(concepts, settings.layers, settings.read, settings.baseline)
        self.concepts = concepts
        self.grid: list[Condition] = []
        self._pools: dict[str, list[Question]] = {}

    def conditions(self, stage: str, cells: Sequence[tuple[int, float]], rounds: int | None = None) -> list[Condition]:
        """In each round, the concepts are dealt into new groups, and each group gets the next passage."""
        concepts = self.explored if stage == "explore" else self.held_out
        passages, groups = self.unseen if stage == "test" else self.practice, len(concepts) // OPTIONS
        placed = []
        for done in range(rounds or max(self.settings.contexts_per_concept, math.ceil(_FEWEST_TEST_PASSAGES / groups))):
            dealt = self.rng.sample(concepts, len(concepts))
            for number, turn in enumerate(range(done * groups, (done + 1) * groups)):
                group = tuple(dealt[number::groups])
                placed += [(concept, group, passages[turn % len(passages)], turn) for concept in group]
        if stage == "explore":  # there are too few groups for every cell to see every wording
            placed = [(concept, group, passage, turn) for turn, (concept, group, passage, _) in enumerate(placed)]
        raw = getattr(self.settings, "dose_unit", None) == "vector"
        return [
            Condition(stage, concept, group, passage, layer, dose, self.vectors[concept, layer], turn, raw, number)
            for layer, dose in cells
            for number, (concept, group, passage, turn) in enumerate(placed)
        ]

    def once_each(self, conditions: list[Condition]) -> list[Condition]:
        return conditions[: len(self.held_out)]

    def questions(self, kind: str) -> list[Question]:
        if kind not in self._pools:
            self._pools[kind] = questions(self.settings.wordings, kind)
        return self._pools[kind]

    def asking(self, ask: Ask, conditions: Iterable[Condition], counts: Mapping[str, int | None]) -> list[Item]:
        """`counts` says how many questions of each kind a condition gets, by turns; None means all."""

        def share(turn: int) -> list[Question]:
            pools = {kind: self.questions(kind) for kind in counts}
            return [q for kind, pool in pools.items() for q in rotating(pool, turn, counts[kind] or len(pool))]

        return [item for condition in conditions for item in ask(condition, share(condition.turn))]

    def explore(
        self,
        ask: Ask,
        counts: Mapping[str, int | None],
        measures: Sequence[Measure],
        prepare: Callable[[list[Condition]], None] | None = None,
    ) -> list[Condition]:
        """Try every layer and dose, choose one cell, and give the held-out conditions there.

        `prepare` gets the grid's conditions before they are asked about.
        """
        assert isinstance(self.settings, Injecting)
        doses = self.settings.doses
        self.grid = self.conditions("explore", list(product(self.layers, doses)), rounds=1)
        if prepare:
            prepare(self.grid)
        self.lab.take(
            "Exploring layers and doses", CHOICES, [*self.asking(ask, self.grid, counts), *steering_items(self.grid)]
        )
        table = self.lab.table()
        return self.conditions("test", [best_cell(grid(table[table["model"] == self.lab.name], measures))])

    def test(self, items: list[Item], conditions: list[Condition], measures: Sequence[Measure]) -> None:
        """Run the items, check that each vector steers, and run a few items again for the noise floor."""
        self.lab.take("Testing with all controls", CHOICES, [*items, *steering_items(conditions[: len(self.held_out)])])
        repeated = []
        for measure in measures:
            judged = [i for i in items if (i.labels["arm"], i.labels["question"]) == (measure.arm, measure.kinds[0])]
            repeated += judged[:: len(judged) // _REPEATS | 1][:_REPEATS]
        again = [replace(item, labels={**item.labels, "arm": "repeat"}) for item in repeated]
        self.lab.take("Measuring rounding noise", CHOICES_AGAIN, again)


def _passages(contexts: list[str], sentences: int) -> list[tuple[str, ...]]:
    """They overlap only where there would otherwise be too few."""
    if sentences > len(contexts):
        raise InputError(
            f"Passages of {sentences} sentences need {2 * sentences} contexts: half are kept for the test."
        )
    count = max(len(contexts) // sentences, _FEWEST_TEST_PASSAGES)
    return [tuple((2 * contexts)[n * len(contexts) // count :][:sentences]) for n in range(count)]


def steering_items(conditions: Iterable[Condition]) -> Iterator[Item]:
    """A prompt that leads up to a word: untouched, with the vector added, and with it subtracted."""
    for each in conditions:
        for arm, times in {"sham": 0, "through": 1, "negated": -1}.items():
            trial = Trial(STEERING_PROMPT, [each.inject(1, None, times)] if times else [])
            labels = each.labels(arm, Question("steering", 0, STEERING_PROMPT), each.concept) | {"context": None}
            yield Item(trial, labels, {each.concept: spellings(each.concept)})
