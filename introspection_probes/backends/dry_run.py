"""The dry run: every trial is checked and counted before any long work starts, and answered with noise."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from ..engine.budget import GIB
from ..engine.model import Model
from ..errors import InputError
from ..files import digest
from ..instruments.fine_tuning.trainer import check_trainable
from ..instruments.probes.probe import Probe
from ..instruments.vectors import ConceptVectors, Read
from ..trials.requests import Item, Learn
from .interface import Analysis, Described, FineTuning, Outcome, Row, Step
from .local.answers import engine_rows
from .local.forecast import Forecast, seconds, states, states_a_second
from .local.models import ModelPool, Subject
from .local.rows import describe
from .local.workers.pool import WorkerPool
from .scripted.backend import Noise, ScriptedBackend, no_opinion, random_vectors

MOST_TRIALS = 2_000_000  # a run keeps its table in memory


@dataclass
class DryRun:
    """The steps of a run. A model's steps wait until it is in memory, so that `check` loads each model once."""

    models: ModelPool
    steps: list[tuple[Subject, Step]] = field(default_factory=list)
    _trials: set[str] = field(default_factory=set)
    _first_ids: set[str] = field(default_factory=set)

    def backends(self) -> list["DryRunBackend"]:
        return [DryRunBackend(self, subject, subject.name, subject.role) for subject in self.models.subjects]

    def add(self, subject: Subject, step: Step) -> None:
        self.steps.append((subject, step))
        if self.count > MOST_TRIALS:
            raise InputError(f"The run would have more than {MOST_TRIALS:,} trials. Use fewer items or models.")

    @property
    def count(self) -> int:
        return sum(len(step.items) for _, step in self.steps)

    @property
    def effort(self) -> float:
        return sum(step.request.effort(len(step.items)) for _, step in self.steps)

    @property
    def prompts_hash(self) -> str:
        """Of every prompt and the places of its interventions. It holds no number that hardware could round."""
        return digest(sorted(self._trials))

    @property
    def first_trials_hash(self) -> str:
        """Of the first model's trials, with their labels, vectors and functions."""
        return digest(sorted(self._first_ids))

    def check(self) -> None:
        """The first model comes last, since the real run begins with it."""
        first, *others = self.models.subjects
        for subject in (*others, first):
            self._check(subject, self.models.model(subject))

    def _check(self, subject: Subject, model: Model) -> None:
        for number, (whose, step) in enumerate(self.steps):
            if whose is not subject:
                continue
            described = describe(model, step.request, step.items)
            self.steps[number] = subject, step._replace(items=[item for item, _ in described])
            one_for_each_prompt = {row["twin"]: item for item, row in described}
            engine_rows(step.request, model, list(one_for_each_prompt.values()))
            self._trials |= {digest(step.request.name, row["twin"], _places(row)) for _, row in described}
            if subject is self.models.subjects[0]:
                self._first_ids |= {row["id"] for _, row in described}

    def forecast(self, workers: WorkerPool) -> Forecast:
        trials: Counter[str] = Counter()
        for _, step in self.steps:
            trials[step.title] += len(step.items)
        prompt = self._marked_prompt()
        total_seconds = 0.0
        most_weights = most_working = 0
        for subject in self.models.subjects:
            model = self.models.model(subject)
            total_seconds += self.seconds(subject, model, states_a_second(model) * workers.speedup(model))
            most_weights = max(most_weights, sum(weight.nbytes for weight in model.module.parameters()))
            most_working = max(most_working, model.budget.total)
            del model  # or two would be in memory at once
        return Forecast(prompt, dict(trials), total_seconds, most_weights / GIB, most_working / GIB)

    def seconds(self, subject: Subject, model: Model, rate: float) -> float:
        """For a subject's steps. A twin's are counted as well on its parent."""
        own = [step for whose, step in self.steps if whose is subject]
        work = sum(states(model, step.request, step.items) for step in own)
        return seconds(work, rate, sum(len(step.items) for step in own))

    def _marked_prompt(self) -> str:
        first = self.models.subjects[0]
        filled = [(whose, step) for whose, step in self.steps if step.items]
        steps = [step for whose, step in filled if whose is first] or [step for _, step in filled]
        injected = (item for step in steps for item in step.items if item.trial.interventions)
        item = next(injected, steps[-1].items[0])
        ((_, row),) = describe(self.models.model(first), steps[0].request, [item], {"model": first.name})
        text = row["prompt"]
        spans = {tuple(entry["characters"]) for entry in json.loads(row["interventions"]) if entry["characters"]}
        for start, stop in sorted(spans, reverse=True):
            text = f"{text[:start]}⟦{text[start:stop]}⟧{text[stop:]}"
        return text


def _places(row: Row) -> list[list[object]]:
    return [[entry[key] for key in ("kind", "layer", "start", "stop")] for entry in json.loads(row["interventions"])]


class DryRunBackend(ScriptedBackend):
    """A responder with no opinion, in the shape of the real model. It hands each step to the dry run."""

    def __init__(self, dry_run: DryRun, subject: Subject, name: str, role: str) -> None:
        super().__init__(name, role, no_opinion, Noise(0))
        self._dry_run = dry_run
        self._subject = subject
        self._seen: set[str] = set()
        # The same model may come back under another name, and must then get the same trials.
        self._chance.seed(dry_run.models.subjects.index(subject))

    @property
    def model(self) -> Model:
        return self._dry_run.models.model(self._subject)

    def describe(self, step: Step) -> Described:
        """A trial that an earlier step had is not run again, and so is not counted again."""
        described = super().describe(step)
        new = [item for item, row in described if row["id"] not in self._seen]
        self._seen.update(row["id"] for _, row in described)
        self._dry_run.add(self._subject, step._replace(items=new))
        return described

    def analyse(self, analysis: Analysis, key: str) -> Outcome:
        if analysis.guides:
            return super().analyse(analysis, key)
        nothing: list[list[Row]] = [[{} for _ in items] for items in analysis.sets]
        if analysis.keeps_probe:
            width = self.model.d_model
            layer = analysis.layers[len(analysis.layers) // 2]
            self._probes[key] = Probe(
                "ridge", layer, None, None, torch.zeros(width), torch.ones(1, width), torch.zeros(1)
            )
        return Outcome(nothing)

    def vectors(
        self, concepts: Sequence[str], layers: Sequence[int], read: Read, baseline: Sequence[str]
    ) -> ConceptVectors:
        return random_vectors(concepts, self.model.layers(layers), self.model.d_model)

    def trained(self, fine_tuning: FineTuning) -> tuple["DryRunBackend", list[dict[str, float]]]:
        """The trained model's trials are checked on the model as it is."""
        check_trainable(self.model)
        examples = [example for step in fine_tuning.steps for example in step]
        items = [
            Item(example.trial, {"example": number}, {text: (text,) for text in example.targets})
            for number, example in enumerate(examples)
        ]
        self._dry_run.add(self._subject, Step("Examples for fine-tuning", Learn(), items))
        return DryRunBackend(self._dry_run, self._subject, f"{self.name}, {fine_tuning.name}", "trained"), []
