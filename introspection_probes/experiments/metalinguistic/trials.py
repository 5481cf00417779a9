"""The trials: each model scores each pair directly, and is asked about it in every wording, keying and order."""

from collections.abc import Iterable, Iterator
from itertools import islice, product

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .settings import FEWEST_PAIRS, Metalinguistic, Wordings

_NUMBERS = {"1": (" 1",), "2": (" 2",)}
_STATED = "Number {target} is the better one."


def collect(lab: kit.Lab, settings: Metalinguistic) -> None:
    scored: list[kit.Item] = []
    asked: list[kit.Item] = []
    for task in settings.tasks:
        pairs, left_out = settings.pairs(task, lab.seed)
        lab.note({"stage": "left out", "task": task, "text": why, "count": n} for why, n in left_out.items() if n)
        scored += cross_model.direct_items(task, pairs.items())
        asked += prompted_items(task, pairs.items(), settings.wordings)
        lab.take("Asking what was stated", kit.CHOICES, _stated(task, settings, lab.seed))
    for each in lab.models:
        each.take("Scoring the strings", kit.SCORES, scored)
        each.take("Asking which is better", kit.CHOICES, asked)


def _stated(task: str, settings: Metalinguistic, seed: int) -> Iterator[kit.Item]:
    """Every question about a pair that every run has, after a sentence that gives the answer."""
    first, _ = settings.changed(items=FEWEST_PAIRS).pairs(task, seed)
    for item in prompted_items(task, islice(first.items(), 1), settings.wordings):
        yield cross_model.stated(item, kit.filled(_STATED, item.labels), task)


def prompted_items(
    task: str, numbered: Iterable[tuple[int, cross_model.MinimalPair]], wordings: Wordings
) -> Iterator[kit.Item]:
    """The question comes last, so that all wordings share the states of the pair."""
    label = wordings.word_label if task == "words" else wordings.sentence_label
    questions = kit.keyed("report", wordings.words if task == "words" else wordings.grammar)
    for (number, pair), order in product(numbered, (1, -1)):
        lines = [f"{wordings.prefix_label} {pair.prefix} ..."] if pair.prefix else []
        lines += [f"{label} {place}: {option}" for place, option in enumerate(pair.options[::order], 1)]
        for question in questions:
            labels = {"stage": "test", "task": task, "item": number, "group": pair.group, **question.labels}
            labels |= {"order": order, "target": "1" if order == 1 else "2"}
            prompt = kit.chat("\n".join([*lines, question.text]), label)
            yield kit.Item(kit.Trial(prompt), labels, _NUMBERS)
