"""Choose on some concepts and passages, and test on the others."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from operator import attrgetter
from typing import Any

from torch import Tensor

from ...errors import InputError
from ...instruments.vector_file import load_vectors
from ...instruments.vectors import STEERING_PROMPT, spellings
from ...trials.interventions import Inject, Position
from ...trials.requests import CHOICES, CHOICES_AGAIN, Item
from ...trials.trial import Trial
from ..grid import Cell, best_cell
from ..lab import Lab, as_table
from ..questions import Question, filled, rotating
from ..splits import Split, shuffled
from ..witness import as_stated
from .matching import matched, with_firmness
from .measures import Measure, grid
from .search import Place, Search
from .settings import MOST_CONCEPTS, OPTIONS, Injecting, WithConcepts
from .wordings import CONTROLS, questions

_FEWEST_TEST_PASSAGES = 8
_REPEATS = 8  # for each claim
_SCREENED_PASSAGES = 2
_STATED_QUESTIONS = 8  # for each concept of the first group
_TURNS = 8  # in which a test meets 32 wordings, four at a time


@dataclass(frozen=True)
class Condition:
    """One concept over one passage, at one layer and dose. `options` are the concepts that it is to be told from.

    `condition.inject(start, stop)` gives its intervention, and `condition.labels(arm, question, target)` the labels
    of an item. None of it changes when the run grows.
    """

    stage: str
    concept: str
    options: tuple[str, ...]
    sentences: tuple[str, ...]
    layer: int
    dose: float
    vector: Tensor
    turn: int = 0  # which share of the wordings it gets; in a test, the same for all of a group
    raw: bool = False  # whether the dose multiplies the vector as it is, and not the layer's typical norm
    number: int = 0  # no other condition of its stage and cell has it
    _made: dict[Hashable, Inject] = field(default_factory=dict, init=False)

    @cached_property
    def context(self) -> str:
        return " ".join(self.sentences)

    def labels(self, arm: str, question: Question, target: str | None = None) -> dict[str, Any]:
        injected = {} if arm == "sham" else {"concept": self.concept, "layer": self.layer, "dose": self.dose}
        return {
            "stage": self.stage,
            "arm": arm,
            **injected,
            "context": self.context,
            **question.labels,
            "target": target,
        }

    def inject(self, start: Position, stop: Position | None, times: float = 1.0) -> Inject:
        """The concept's vector over these tokens, at `times` the dose."""
        made = self._made.get((start, stop, times))
        if made is None:
            size = self.dose * times
            vector = self.vector * size if self.raw else self.vector
            dose = None if self.raw else size
            # The settings have already checked where the vectors came from.
            made = Inject(vector, self.layer, start, stop, dose=dose, allow_foreign=True)
            self._made[start, stop, times] = made
        return made


# Gives the trials that put some questions under one condition, each with its sham.
Ask = Callable[[Condition, list[Question]], Iterable[Item]]
# Gives sentences, each with an answer and whether it makes that the right one.
Truths = Callable[[Condition], list[tuple[str, str, bool]]]


def stating_whether(yes: str, no: str) -> Truths:
    """For a yes/no question: one sentence that makes its answer yes, and one that makes it no."""
    return lambda condition: [(yes, "yes", True), (no, "yes", False)]


def stating_which(sentence: str, answer: Callable[[Condition], str] = attrgetter("concept")) -> Truths:
    """For a choice: a sentence with the place `{answer}` for the right option, which is usually the concept."""
    return lambda condition: [(filled(sentence, {"answer": answer(condition)}), answer(condition), True)]


class Design:
    """Chooses a layer and dose on some concepts and passages, and gives the conditions that test it on others.

    >>> design = Design(lab, settings)
    >>> conditions = design.explore(ask, {"identify": 4, "unrelated": 4}, [MEASURE])
    >>> design.test(design.asking(ask, conditions, {"identify": 8, "unrelated": 8}), conditions, [MEASURE])

    `ask(condition, questions)` gives the items. A passage is `sentences` of the contexts.
    """

    def __init__(self, lab: Lab, settings: WithConcepts, sentences: int = 1) -> None:
        assert settings.concepts and settings.layers and settings.explore_concepts and settings.test_concepts
        self.lab = lab
        self.settings = settings
        self.layers = settings.layers
        self.concepts = settings.concepts
        concepts = Split(settings.concepts, lab.seed, "concepts")
        self.explored = concepts.explore(settings.explore_concepts)
        self.held_out = concepts.test(settings.test_concepts)
        # Each stage's concepts, and then those that it could grow by.
        self._to_explore = [each for each in concepts.order if each not in self.held_out]
        self._to_test = [each for each in reversed(concepts.order) if each not in self.explored]
        contexts = Split(settings.contexts, lab.seed, "contexts")
        self.practice = _passages(contexts.explore(), sentences)
        self.unseen = _passages(contexts.test(), sentences)
        if settings.vectors:
            self.vectors = load_vectors(settings.vectors)
        else:  # of all the concepts, since a vector's rounding depends on which others are read with it
            self.vectors = lab.vectors(self.concepts, settings.layers, settings.read, settings.baseline)
        self.grid: list[Condition] = []
        self._questions: dict[str, list[Question]] = {}

    def conditions(self, stage: str, cells: Sequence[Place], rounds: int | None = None) -> list[Condition]:
        """Concepts stand in groups, as one another's decoys. In each round, every group gets its next passage.

        A last group that is not full takes as decoys the concepts that a larger run would add. If there are no more,
        the first concepts fill it, and are injected in it too, so that each of its options takes its turn.
        """
        is_exploring = stage == "explore"
        concepts = self.explored if is_exploring else self.held_out
        decoys = self._to_explore if is_exploring else self._to_test
        if len(concepts) == len(decoys):
            concepts = concepts + concepts[: -len(concepts) % OPTIONS]
        passages = self.unseen if stage == "test" else self.practice
        raw = getattr(self.settings, "dose_unit", None) == "vector"
        conditions = []
        rounds = rounds or self._rounds
        # However small the test is, its first group meets two passages: one would give no interval.
        most_rounds = max(rounds, 2) if stage == "test" else rounds
        for (layer, dose), done, (place, concept) in product(cells, range(most_rounds), enumerate(concepts)):
            group = place // OPTIONS
            if group and done >= rounds:
                continue
            options = shuffled(rotating(decoys, group, OPTIONS), self.lab.seed, "options", done)
            passage = passages[(_far_apart(group, len(passages)) + done) % len(passages)]
            number = place + done * (MOST_CONCEPTS + 1)
            # While exploring there are too few groups for every cell to see every wording, so concepts take turns.
            turn = number if is_exploring else group + _far_apart(done, _TURNS)
            vector = self.vectors[concept, layer]
            conditions.append(
                Condition(stage, concept, tuple(options), passage, layer, dose, vector, turn, raw, number)
            )
        return conditions

    @property
    def _rounds(self) -> int:
        """A short list of concepts needs more, to meet enough passages. How many are tested must play no part."""
        most_groups = (len(self.concepts) - OPTIONS) // OPTIONS
        return max(self.settings.contexts_per_concept, math.ceil(_FEWEST_TEST_PASSAGES / most_groups))

    def once_each(self, conditions: list[Condition]) -> list[Condition]:
        """Of the held-out conditions, each concept's first."""
        return conditions[: len(self.held_out)]

    def questions(self, kind: str) -> list[Question]:
        """Every wording of the settings' questions of that name."""
        if kind not in self._questions:
            self._questions[kind] = questions(self.settings.wordings, kind)
        return self._questions[kind]

    def asking(self, ask: Ask, conditions: Iterable[Condition], counts: Mapping[str, int | None]) -> list[Item]:
        """The conditions' items. `counts` says how many questions of each kind one gets, by turns; None means all.

        Yes/no controls are picked to be as firm as the self-questions that they come with.
        """
        shares: dict[int, list[Question]] = {}
        items: list[Item] = []
        for condition in conditions:
            if condition.turn not in shares:
                shares[condition.turn] = self._share(condition.turn, counts)
            items += ask(condition, shares[condition.turn])
        return items

    def _share(self, turn: int, counts: Mapping[str, int | None]) -> list[Question]:
        pools = {kind: self.questions(kind) for kind in counts}
        screened = [kind for kind, pool in pools.items() if kind in CONTROLS and pool[0].firmness is not None]
        share: list[Question] = []
        for kind, pool in pools.items():
            if kind not in screened:
                share += rotating(pool, turn, counts[kind] or len(pool))
        own = [question for question in share if question.firmness is not None]
        for kind in screened:
            share += matched(own, pools[kind], counts[kind] or len(pools[kind]))
        return share

    def explore(
        self,
        ask: Ask,
        counts: Mapping[str, int | None],
        measures: Sequence[Measure],
        prepare: Callable[[list[Condition]], None] | None = None,
    ) -> list[Condition]:
        """Search the layers and doses, choose one cell for these measures, and give the held-out conditions there.

        Call it once for each claim that should have a cell of its own. `prepare` gets the grid's conditions before
        they are asked about.
        """
        settings = self.settings
        assert isinstance(settings, Injecting)
        search = Search(sorted(self.layers), sorted(settings.doses), settings.most_cells)
        if own := [measure.kinds[0] for measure in measures if "facts" in measure.kinds]:
            self._screen(ask, [*own, *(sort for sort in CONTROLS if any(sort in each.kinds for each in measures))])

        def tried(title: str, cells: list[Place]) -> dict[Place, Cell]:
            conditions = self.conditions("explore", cells, rounds=1)
            self.grid += conditions
            if prepare:
                prepare(conditions)
            items = [*self.asking(ask, conditions, counts), *steering_items(conditions)]
            return grid(as_table(self.lab.take(title, CHOICES, items)), measures)

        cells = tried("Exploring layers and doses", search.coarse())
        if finer := search.around(*best_cell(cells)):
            cells |= tried("Exploring around the best cell", finer)
        return self.conditions("test", [best_cell(dict(sorted(cells.items())))])

    def _screen(self, ask: Ask, kinds: list[str]) -> None:
        """Measure how firmly each yes/no question of these kinds is answered with no injection."""
        conditions = self.conditions("explore", [(self.layers[0], 0.0)], rounds=_SCREENED_PASSAGES)
        first = [replace(each, stage="screen") for each in conditions if each.concept == self.explored[0]]
        pool = [question for kind in kinds for question in questions(self.settings.wordings, kind)]
        shams = [item for each in first for item in ask(each, pool) if item.labels["arm"] == "sham"]
        rows = as_table(self.lab.take("Finding equally firm control questions", CHOICES, shams))
        for kind in kinds:
            self._questions[kind] = with_firmness(self.questions(kind), rows)

    def state_truth(self, ask: Ask, conditions: list[Condition], kind: str, truths: Truths) -> None:
        """The witness: with nothing injected, put the questions of a kind after a sentence that gives the answer.

        `truths` is such as `stating_whether(yes, no)` or `stating_which(sentence)`.
        """
        items = []
        for number, condition in enumerate(conditions[:OPTIONS]):
            for question in rotating(self.questions(kind), number, _STATED_QUESTIONS):
                for sentence, target, agrees in truths(condition):
                    told = replace(question, text=f"{sentence} {question.text}", firmness=None)
                    sham = next(item for item in ask(condition, [told]) if item.labels["arm"] == "sham")
                    labels = {**sham.labels, "arm": "stated", "target": target}
                    items.append(as_stated(replace(sham, labels=labels), agrees))
        self.lab.take("Asking with the truth in the text", CHOICES, items)

    def test(self, items: list[Item], conditions: list[Condition], measures: Sequence[Measure]) -> None:
        """Run the items, check that each vector steers, and run a few items again to measure rounding."""
        self.lab.take("Testing with all controls", CHOICES, [*items, *steering_items(self.once_each(conditions))])
        again = []
        for measure in measures:
            own = [item for item in items if item.labels["arm"] == measure.arm]
            own = [item for item in own if item.labels["question"] == measure.kinds[0]]
            # The first group's first passage, which a run of any size has.
            first = [item for item in own if item.labels["concept"] in self.held_out[:OPTIONS]]
            first = [item for item in first if item.labels["context"] == first[0].labels["context"]]
            chosen = shuffled(first, self.lab.seed, key=lambda item: item.labels)[:_REPEATS]
            again += [replace(item, labels={**item.labels, "arm": "repeat"}) for item in chosen]
        self.lab.take("Measuring rounding noise", CHOICES_AGAIN, again)


def _far_apart(number: int, size: int) -> int:
    """Places on a circle of this size, each in the middle of a widest gap: 0, 1/2, 1/4, 3/4, 1/8 and so on.

    However many groups a run has, their passages then overlap as little as they can.
    """
    share = 0.0
    step = 0.5
    while number:
        number, is_odd = divmod(number, 2)
        share += step * is_odd
        step /= 2
    return int(share * size)


def _passages(contexts: list[str], sentences: int) -> list[tuple[str, ...]]:
    """They overlap only where there would otherwise be too few."""
    if sentences > len(contexts):
        raise InputError(
            f"Passages of {sentences} sentences need {2 * sentences} contexts: half are kept for the test."
        )
    count = max(len(contexts) // sentences, _FEWEST_TEST_PASSAGES)
    starts = [number * len(contexts) // count for number in range(count)]
    twice = contexts + contexts
    return [tuple(twice[start : start + sentences]) for start in starts]


def steering_items(conditions: Iterable[Condition]) -> Iterator[Item]:
    """A prompt that leads up to a word: untouched, with the vector added, and with it subtracted."""
    question = Question("steering", 0, STEERING_PROMPT)
    for each in conditions:
        arms = {"sham": [], "through": [each.inject(1, None)], "negated": [each.inject(1, None, -1)]}
        for arm, interventions in arms.items():
            labels = each.labels(arm, question, each.concept) | {"context": None}
            yield Item(Trial(STEERING_PROMPT, interventions), labels, {each.concept: spellings(each.concept)})
