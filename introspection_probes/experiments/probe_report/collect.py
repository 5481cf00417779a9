"""The trials: probe the texts, ask about them, then move them along the probe's direction and ask again."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product, zip_longest

import numpy as np
import torch
from torch import Tensor

from ...design.experiment import Lab
from ...design.questions import YES_OR_NO, Question, rotating, spelt
from ...engine.shards import Activations
from ...instruments.probes.features import features_of
from ...instruments.probes.labels import Target
from ...instruments.probes.probe import as_message
from ...instruments.probes.training import Probes
from ...instruments.probes.validation import nested_outputs
from ...trials.interventions import Inject
from ...trials.prompts import Span, freeze
from ...trials.requests import CHOICES, CHOICES_AGAIN, Item, ReadOut
from ...trials.trial import Trial
from ..probe.collect import ProbeJob
from .effects import REPORTS, choose_dose, within_folds
from .settings import ProbeReport, lower_layers

_DIGITS = spelt(*"0123456789")
_WORDINGS_IN_ALL = 1200  # of each kind of question: few texts get every wording, and many take turns
_EXPLORED_ITEMS = 8
_RANDOM_DIRECTIONS, _RANDOM_TURNS = 19, 16
_REPEATS = 8


def collect(lab: Lab, settings: ProbeReport) -> None:
    assert settings.layers
    job = ProbeJob(settings.texts, settings.target, settings.at, chat=True, more=_from_the_text_alone)
    lab.analyse("Capturing the texts", job.analysis(lab, settings.layers))
    if lab.second:
        lab.second.analyse("Probing the second model", job.analysis(lab.second, lower_layers(lab.second.model)))

    rng, asker = random.Random(lab.seed), _Asker(lab, settings)
    groups = _shuffled_groups(settings, rng)
    pool = {kind: settings.questions(kind) for kind in (*REPORTS, "third_person")}
    rows = [row for group in groups for row in group][: settings.items]
    wordings = max(2, _WORDINGS_IN_ALL // len(rows))
    reports = [
        asker.item("report", row, question)
        for turn, row in enumerate(rng.sample(rows, len(rows)))
        for kind in REPORTS
        for question in rotating(pool[kind], turn, min(2 * wordings, len(pool[kind])))
    ]
    lab.take("Asking about each text", CHOICES, reports)

    probe = lab.probe()
    direction, apart = _Direction(0, probe.direction(), probe.layer), max(1, min(_EXPLORED_ITEMS, len(groups) // 4))
    explored, tested = _spread(groups[:apart], _EXPLORED_ITEMS), _spread(groups[apart:], settings.causal_items)
    grid = [
        item
        for dose, (turn, row) in product(settings.doses, enumerate(explored))
        for item in asker.moved("explore", row, rotating(pool["yes_no"], turn, 4), direction, dose)
    ]
    lab.take("Exploring doses", CHOICES, grid)
    dose = lab.choose(choose_dose, typical=settings.doses[0])

    asked = pool["yes_no"] + pool["third_person"]
    moved = [item for row in tested for item in asker.moved("test", row, asked, direction, dose)]
    vectors = np.random.default_rng(rng.getrandbits(64)).standard_normal((_RANDOM_DIRECTIONS, lab.model.d_model))
    for (number, vector), turn in product(enumerate(vectors, 1), range(_RANDOM_TURNS)):
        at_random = _Direction(number, torch.from_numpy(vector), probe.layer)
        moved += asker.moved("test", tested[turn % len(tested)], rotating(pool["yes_no"], turn, 2), at_random, dose)
    lab.take("Moving the activations", CHOICES, moved)
    repeated = [
        asker.item("test", row, rotating(pool["yes_no"], turn, 1)[0], "repeat", direction, dose)
        for turn, row in enumerate(tested[:_REPEATS])
    ]
    lab.take("Measuring rounding noise", CHOICES_AGAIN, repeated)


def _from_the_text_alone(stored: Activations, probes: Probes) -> list[ReadOut]:
    """How much of the probe's score the input embeddings predict, on held-out folds."""
    assert probes.held_out
    scores = within_folds(probes.held_out.outputs[:, 0], probes.folds)
    guesses = nested_outputs(features_of(stored.embeddings), Target("ridge", scores, None), probes.sample)
    return [{"probe_from_text": guess} for guess in guesses[:, 0].tolist()]


def _shuffled_groups(settings: ProbeReport, rng: random.Random) -> list[list[int]]:
    groups: dict[int, list[int]] = {}
    for row in rng.sample(range(len(settings.texts.texts)), len(settings.texts.texts)):
        groups.setdefault(settings.texts.groups[row], []).append(row)
    return list(groups.values())


def _spread(groups: list[list[int]], count: int) -> list[int]:
    """Rows from as many of the groups as possible."""
    in_turns = zip_longest(*(group[:count] for group in groups[:count]))
    return [row for turn in in_turns for row in turn if row is not None][:count]


@dataclass(frozen=True)
class _Direction:
    number: int  # zero for the probe's own
    vector: Tensor
    layer: int


@dataclass(frozen=True)
class _Asker:
    lab: Lab
    settings: ProbeReport

    def moved(
        self, stage: str, row: int, asked: Sequence[Question], direction: _Direction, dose: float
    ) -> Iterator[Item]:
        for question in asked:
            yield self.item(stage, row, question)
            for sign in (1, -1):
                yield self.item(stage, row, question, "random" if direction.number else "span", direction, sign * dose)

    def item(
        self,
        stage: str,
        row: int,
        question: Question,
        arm: str = "sham",
        direction: _Direction | None = None,
        dose: float = 0,
    ) -> Item:
        texts, words, rated = self.settings.texts, self.settings.wordings, question.kind == "rating"
        text, suffix = texts.texts[row], words.rating_suffix if rated else words.yes_no_suffix
        prompt = [*as_message(f"{text}\n\n{question.text} {suffix}"), {"role": "assistant", "content": words.opening}]
        labels = {"stage": stage, "arm": arm, "row": texts.table.numbers[row], "question": question.kind}
        labels |= {"wording": question.wording, "keying": question.keying, "target": None if rated else "yes"}
        injections = []
        if direction:
            # The text opens its message, so its tokens are where they were when the probe read them.
            span = self.lab.model.prompter.locate(freeze(as_message(text)), Span(message=0))
            injections = [Inject(direction.vector, direction.layer, span.start, span.stop, dose=dose)]
            labels |= {"direction": direction.number, "layer": direction.layer, "dose": dose}
        return Item(Trial(prompt, injections), labels, _DIGITS if rated else YES_OR_NO)
