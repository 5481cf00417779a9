"""The ground truth: what a linear probe, trained on other passages, reads of the injection."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...design.injection.design import Condition
from ...design.injection.passages import over_passage
from ...design.injection.wordings import questions
from ...design.questions import Question, rotating
from ...engine.capture import capture_at
from ...engine.model import Model
from ...evidence.contrasts import auroc
from ...instruments.probes.validation import class_scores
from ...trials.requests import Item, Reading, ReadOut, activation_rows
from .prompts import Prompts


def probe_items(prompts: Prompts, conditions: list[Condition]) -> Iterator[Item]:
    """Each condition and its sham, read at the answer to two self-questions, and over the passage."""
    for turn, condition in enumerate(conditions):
        neutral = Question("neutral", 0, prompts.wordings.neutral)
        asked = rotating(questions(prompts.wordings, "detect"), turn, 2)
        for item in prompts.with_shams(condition, asked):
            yield replace(item, labels={**item.labels, "question": "probe_answer"}, answers={})
        for item in prompts.with_shams(condition, [neutral]):
            yield replace(item, labels={**item.labels, "question": "probe_passage"}, at=over_passage(condition))


def _read(model: Model, items: list[Item]) -> list[ReadOut]:
    injected_at = next(item.labels["layer"] for item in items if "layer" in item.labels)
    top = model.n_layers - 1
    results: list[ReadOut] = [{} for _ in items]
    # Over the passage, the probe reads halfway up: there the question's tokens can still attend to it.
    for site, layer in (("probe_answer", top), ("probe_passage", (injected_at + top + 1) // 2)):
        numbers = [number for number, item in enumerate(items) if item.labels["question"] == site]
        here = [items[number] for number in numbers]
        states = capture_at(model, [item.trial for item in here], [layer], [item.at for item in here])[:, 0]
        concepts = np.array([item.labels.get("concept") for item in here], dtype=object)
        training = np.array([item.labels["stage"] == "train" for item in here])
        injected = np.array([item.labels["arm"] != "sham" for item in here])
        contexts = np.array([item.labels["context"] for item in here])
        whether, which = (
            class_scores(states[rows], labels[rows].tolist(), contexts[rows].tolist(), states)
            for rows, labels in ((training, injected), (training & injected, concepts))
        )
        for row in np.flatnonzero(~training):
            result = results[numbers[row]]
            result["probe_injected"] = whether[True][row]
            if injected[row]:
                own = which[concepts[row]][row]
                others = np.array([scores[row] for concept, scores in which.items() if concept != concepts[row]])
                result |= {"probe_concept": own, "probe_rank": auroc(np.array([own]), others)}
    return results


PROBE = Reading("probe", _read, activation_rows, piece=None)
