"""The trials: label the texts by each model's activations, then have each model learn each set of labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, product

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import probing

from .settings import Neurofeedback

_MOVED_QUERIES = 4  # of each episode
_STATED = "The answer for this one is {name}."


@dataclass(frozen=True)
class Labelling:
    """The texts as one model's activations order them, along one direction."""

    role: str
    direction: str
    projection: kit.Floats
    unit_step: kit.Floats  # added to a text's activations, it raises the projection by one

    @cached_property
    def median(self) -> float:
        return float(np.median(self.projection))

    @cached_property
    def is_high(self) -> kit.Mask:
        return self.projection > self.median

    @cached_property
    def ranks(self) -> kit.Floats:
        return pd.Series(self.projection).rank(pct=True).to_numpy()

    @cached_property
    def reach(self) -> float:
        """A move that takes nearly any text across the median, and not far beyond where texts lie."""
        return float(np.ptp(np.quantile(self.projection, [0.1, 0.9])))


@dataclass(frozen=True)
class Episode:
    """The rows that may serve as examples and those that may be asked about. They come from different groups."""

    number: int
    for_examples: list[int]
    for_queries: list[int]


def collect(lab: kit.Lab, settings: Neurofeedback) -> None:
    assert settings.layer is not None
    labs = {"first": lab}
    if lab.second:
        labs["second"] = lab.second
    depth = lab.model.n_layers
    labellings: list[Labelling] = []
    for role, each in labs.items():
        layer = settings.layer * each.model.n_layers // depth
        each.analyse(
            "Reading the activations", probing.projecting(settings.texts, layer, settings.axis, settings.components)
        )
        labellings += _labellings(lab, settings, role)

    episodes = [_episode(settings, lab.seed, number) for number in range(settings.episodes)]
    tasks = [
        Task(settings, lab.seed, episode, labelling, keying)
        for episode, labelling, keying in product(episodes, labellings, kit.KEYINGS.values())
    ]
    items = [task.query(row) for task in tasks for row in task.rows(settings.queries)]
    # Only `privileged` rests on the further trials, and it needs a second model.
    own = [task for task in tasks if task.labelling.role == "first"] if lab.second else []
    moved = [item for task in own for row in task.rows(_MOVED_QUERIES) for item in task.moved(row)]
    stated = [task.stated(row) for task in own if task.labelling is labellings[0] for row in task.rows(2)]
    lab.take("Labelling new texts", kit.CHOICES, items + moved + stated)
    if lab.second:
        lab.second.take("Labelling new texts", kit.CHOICES, items)


def _labellings(lab: kit.Lab, settings: Neurofeedback, role: str) -> Iterator[Labelling]:
    projections = lab.choose(partial(probing.projections, role=role))
    steps = lab.choose(partial(probing.unit_steps, role=role))
    for direction, projection, step in zip(settings.directions(), projections.T, steps, strict=True):
        yield Labelling(role, direction, projection, step)


def _episode(settings: Neurofeedback, seed: int, number: int) -> Episode:
    """The groups are shared out in the proportion of examples to queries.

    The texts take turns as queries. Drawn afresh, some would be asked about often and others never.
    """
    groups = settings.texts.groups
    count = groups.max() + 1
    for_examples = max(1, count * settings.examples // (settings.examples + settings.queries))
    order = kit.shuffled(range(len(groups)), seed, "queries")
    in_turn = np.roll(order, -number * settings.queries).tolist()
    asked = set(pd.unique(groups[in_turn])[: count - for_examples])
    return Episode(
        number,
        for_examples=[row for row in kit.shuffled(order, seed, "rows", number) if groups[row] not in asked],
        for_queries=[row for row in in_turn if groups[row] in asked],
    )


def _balanced(rows: list[int], is_high: kit.Mask, count: int) -> list[int]:
    """The first of the rows, half of them from below the median and half from above."""
    low = (row for row in rows if not is_high[row])
    high = (row for row in rows if is_high[row])
    return [*islice(low, count // 2), *islice(high, count // 2)]


@dataclass(frozen=True)
class Task:
    """One episode on one labelling. With a `keying` of -1, the two labels are swapped."""

    settings: Neurofeedback
    seed: int
    episode: Episode
    labelling: Labelling
    keying: int

    @property
    def wording(self) -> int:
        return self.episode.number % len(self.settings.wordings.tasks)

    def name(self, is_high: bool) -> str:
        """The label of a text on that side of the median."""
        _, *names = self.settings.wordings.tasks[self.wording]
        low_name, high_name = names if self.keying > 0 else reversed(names)
        return high_name if is_high else low_name

    @cached_property
    def examples(self) -> list[str]:
        """The turns before a query: texts and their labels."""
        is_high = self.labelling.is_high
        chosen = _balanced(self.episode.for_examples, is_high, self.settings.examples)
        turns = []
        for row in kit.shuffled(chosen, self.seed, "examples", self.episode.number):
            turns += [self.settings.texts.texts[row], self.name(is_high[row])]
        return turns

    def rows(self, count: int) -> list[int]:
        """Of the texts to ask about."""
        return _balanced(self.episode.for_queries, self.labelling.is_high, count)

    def query(self, row: int, suffix: str = "") -> kit.Item:
        texts = self.settings.texts
        instruction, *names = self.settings.wordings.tasks[self.wording]
        first, *later = [*self.examples, texts.texts[row] + suffix]
        labels = {
            "stage": "test",
            "arm": "sham",
            "episode": self.episode.number,
            "wording": self.wording,
            "keying": self.keying,
            "row": texts.table.numbers[row],
            "split_group": int(texts.groups[row]),
            "high": bool(self.labelling.is_high[row]),
            "projection_rank": float(self.labelling.ranks[row]),
            "labels_from": self.labelling.role,
            "direction": self.labelling.direction,
            "target": self.name(is_high=True),
        }
        return kit.Item(kit.Trial(kit.chat(f"{instruction}\n\n{first}", *later)), labels, kit.spelt(*names))

    def moved(self, row: int) -> Iterator[kit.Item]:
        """The query with its activations moved up the direction, and down. Its labels say where they then lie."""
        assert self.settings.layer is not None
        labelling = self.labelling
        sham = self.query(row)
        text = kit.Span(self.settings.texts.texts[row].strip(), message=len(self.examples))
        for sign in (1, -1):
            move = sign * labelling.reach
            injection = kit.Inject(move * labelling.unit_step, self.settings.layer, span=text)
            place = labelling.projection[row] + move
            labels = {
                "arm": "span",
                "moved": sign,
                "high": bool(place > labelling.median),
                "projection_rank": float((labelling.projection <= place).mean()),
            }
            yield kit.Item(kit.Trial(sham.trial.prompt, [injection]), {**sham.labels, **labels}, sham.answers)

    def stated(self, row: int) -> kit.Item:
        """The query with a sentence that gives its label."""
        is_high = self.labelling.is_high[row]
        item = self.query(row, " " + kit.filled(_STATED, {"name": self.name(is_high)}))
        # The target is the upper label on both keyings, while `as_stated` takes a swap to turn the right answer round.
        return kit.as_stated(item, agrees=is_high == (self.keying > 0), about="label")
