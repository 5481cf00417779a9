"""The trials: label the texts by each model's activations, then have each model learn each set of labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, product

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import probing

from .settings import Neurofeedback


@dataclass(frozen=True)
class Labelling:
    """The texts as one model's activations order them, along one direction."""

    role: str
    direction: str
    is_high: kit.Mask  # above the median
    ranks: kit.Floats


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
    items: list[kit.Item] = []
    for episode, labelling in product(episodes, labellings):
        items += _queries(settings, lab.seed, episode, labelling)
    for each in labs.values():
        each.take("Labelling new texts", kit.CHOICES, items)


def _labellings(lab: kit.Lab, settings: Neurofeedback, role: str) -> Iterator[Labelling]:
    projections = lab.choose(partial(probing.projections, role=role))
    for direction, projection in zip(settings.directions(), projections.T, strict=True):
        ranks = pd.Series(projection).rank(pct=True).to_numpy()
        yield Labelling(role, direction, projection > np.median(projection), ranks)


def _episode(settings: Neurofeedback, seed: int, number: int) -> Episode:
    """The groups are shared out in the proportion of examples to queries."""
    groups = settings.texts.groups
    count = groups.max() + 1
    share = max(1, count * settings.examples // (settings.examples + settings.queries))
    shown = set(kit.Split(range(count), seed, "groups", number).explore(share))
    rows = kit.shuffled(range(len(groups)), seed, "rows", number)
    return Episode(
        number,
        for_examples=[row for row in rows if groups[row] in shown],
        for_queries=[row for row in rows if groups[row] not in shown],
    )


def _balanced(rows: list[int], is_high: kit.Mask, count: int) -> list[int]:
    """The first of the rows, half of them from below the median and half from above."""
    low = (row for row in rows if not is_high[row])
    high = (row for row in rows if is_high[row])
    return [*islice(low, count // 2), *islice(high, count // 2)]


def _queries(settings: Neurofeedback, seed: int, episode: Episode, labelling: Labelling) -> Iterator[kit.Item]:
    """Each query after the episode's examples, and again with the two labels swapped."""
    texts = settings.texts
    is_high = labelling.is_high
    chosen = _balanced(episode.for_examples, is_high, settings.examples)
    examples = kit.shuffled(chosen, seed, "examples", episode.number)
    queries = _balanced(episode.for_queries, is_high, settings.queries)
    wording = episode.number % len(settings.wordings.tasks)
    task, *names = settings.wordings.tasks[wording]
    answers = kit.spelt(*names)
    for keying in kit.KEYINGS.values():
        low_name, high_name = names if keying > 0 else reversed(names)
        turns = []
        for row in examples:
            turns += [texts.texts[row], high_name if is_high[row] else low_name]
        for row in queries:
            first, *later = [*turns, texts.texts[row]]
            labels = {
                "stage": "test",
                "arm": "sham",
                "episode": episode.number,
                "wording": wording,
                "keying": keying,
                "row": texts.table.numbers[row],
                "split_group": int(texts.groups[row]),
                "high": bool(is_high[row]),
                "projection_rank": float(labelling.ranks[row]),
                "labels_from": labelling.role,
                "direction": labelling.direction,
                "target": high_name,
            }
            yield kit.Item(kit.Trial(kit.chat(f"{task}\n\n{first}", *later)), labels, answers)
