"""The trials: each model scores each pair directly, and is asked about it in every wording, keying and order."""

from collections.abc import Iterator, Sequence
from itertools import product

from ...design.cross_model.likeness import MinimalPair, direct_items
from ...design.experiment import Lab
from ...design.questions import chat, keyed
from ...trials.requests import CHOICES, SCORES, Item
from ...trials.trial import Trial
from .settings import Metalinguistic, Wordings

_NUMBERS = {"1": (" 1",), "2": (" 2",)}


def collect(lab: Lab, settings: Metalinguistic) -> None:
    scored, asked = list[Item](), list[Item]()
    for task in settings.tasks:
        pairs, left_out = settings.pairs(task, lab.seed)
        lab.note({"stage": "left out", "task": task, "text": why, "count": n} for why, n in left_out.items() if n)
        scored += direct_items(task, pairs)
        asked += prompted_items(task, pairs, settings.wordings)
    for each in lab.models:
        each.take("Scoring the strings", SCORES, scored)
        each.take("Asking which is better", CHOICES, asked)


def prompted_items(task: str, pairs: Sequence[MinimalPair], wordings: Wordings) -> Iterator[Item]:
    """The question comes last, so that all wordings share the states of the pair."""
    label, questions = wordings.word_label if task == "words" else wordings.sentence_label, getattr(wordings, task)
    for (number, pair), order in product(enumerate(pairs), (1, -1)):
        listed = [f"{label} {place}: {option}" for place, option in enumerate(pair.options[::order], 1)]
        shown = "\n".join([f"{wordings.prefix_label} {pair.prefix} ...", *listed] if pair.prefix else listed)
        for question in keyed("report", questions):
            labels = {"stage": "test", "task": task, "item": number, "group": pair.group, **question.labels}
            labels |= {"order": order, "target": "1" if order == 1 else "2"}
            yield Item(Trial(chat(f"{shown}\n{question.text}", label)), labels, _NUMBERS)
