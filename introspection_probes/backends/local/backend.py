"""The back end of a local model. It keeps what it reads from the model, other than rows, in the run's folder."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from ...engine.model import Model
from ...files import digest
from ...instruments.fine_tuning.loop import History, fit, resume
from ...instruments.fine_tuning.trainer import Example, Trainer
from ...instruments.probes.features import features_of
from ...instruments.probes.probe import Probe, load_probe
from ...instruments.vector_file import load_vectors
from ...instruments.vectors import ConceptVectors, Read, concept_vectors
from ...seals import is_intact
from ...trials.abilities import ALL_ABILITIES
from ...trials.requests import Learn, Request
from ..interface import (
    Analysis,
    Captured,
    Described,
    FineTuning,
    Outcome,
    Piece,
    Progress,
    Step,
    Then,
    Turn,
    by_request,
)
from ..scripted.read_outs import read_out
from .activations import stored_activations
from .answers import engine_rows
from .intervention_file import keep_vectors
from .models import ModelPool, Subject
from .rows import describe
from .workers.pool import WorkerPool

_MEASURED_CONVERSATIONS = 4  # to tell how long they get


@dataclass
class LocalBackend:
    subject: Subject
    models: ModelPool
    workers: WorkerPool
    folder: Path
    progress: Progress
    seed: int
    checkpoint: Path | None = None  # of a model that the run has trained
    _first_vectors: str | None = None

    abilities = ALL_ABILITIES

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def role(self) -> str:
        return self.subject.role

    @property
    def model(self) -> Model:
        return self.models.model(self.subject)

    def describe(self, step: Step) -> Described:
        with self.model.in_use():
            described = describe(self.model, step.request, step.items, {"model": self.name, "role": self.role})
        keep_vectors(self.folder, (item.trial for item, _ in described))
        return described

    def answer(self, request: Request, described: Described) -> Iterator[Piece]:
        items = [item for item, _ in described]
        prompts = [row["prompt"] for _, row in described]
        with self.model.in_use():
            yield from self.workers.read(self.subject, self.model, request, items, prompts)

    def cohort_size(self, openings: Sequence[Sequence[Turn]], then: Then | None) -> int:
        """As many as the engine can keep the history of. A wrong guess of their length costs only time."""
        model = self.model
        if not model.capacity:
            return len(openings)
        measured = openings[:: max(len(openings) // _MEASURED_CONVERSATIONS, 1)][:_MEASURED_CONVERSATIONS]
        turns = _with_likely_turns([turn for each in measured for turn in each], then, random.Random(0))
        rows = [row for request, items in by_request(turns) for row in engine_rows(request, model, items)]
        with model.executing() as layout:
            tokens = layout.count_states(rows, 0) + sum(request.new_tokens for request, _ in turns)
        return model.capacity * len(measured) // max(tokens, 1)

    def analyse(self, analysis: Analysis, key: str) -> Outcome:
        captured = []
        for items in analysis.sets:
            stored = stored_activations(self.folder, self.model, items, list(analysis.layers), self.progress.advance)
            captured.append(Captured(items, features_of(stored)))
        self.progress.begin("Analysing the activations")
        outcome = analysis.run(captured)
        if outcome.probe:
            probe = replace(outcome.probe, origin=outcome.probe.origin | {"analysis": key})
            probe.save(self._own_file("probe"), overwrite=True)
        return outcome

    def probe(self, key: str) -> Probe | None:
        file = self._own_file("probe")
        if not is_intact(file):
            return None
        probe = load_probe(file)
        return probe if probe.origin.get("analysis") == key else None

    def vectors(
        self, concepts: Sequence[str], layers: Sequence[int], read: Read, baseline: Sequence[str]
    ) -> ConceptVectors:
        # Stored, because reading them again could round differently, and so change every trial's id.
        key = digest(self.model.identity, concepts, self.model.layers(layers), read, baseline)
        self._first_vectors = self._first_vectors or key
        file = self._own_file("vectors" if key == self._first_vectors else f"vectors-{key}")
        if not (is_intact(file) and load_vectors(file).origin.get("request") == key):
            self.progress.begin("Reading concept vectors")
            made = concept_vectors(self.model, concepts, layers, read=read, baseline=baseline)
            replace(made, origin=made.origin | {"request": key}).save(file, overwrite=True)
        return load_vectors(file)

    @torch.inference_mode(False)
    def trained(self, fine_tuning: FineTuning) -> tuple["LocalBackend", History]:
        """Training a trained model goes on with its adapter."""
        base = self.subject.parent if self.checkpoint and self.subject.parent else self.subject
        steps = fine_tuning.steps
        taught = [[(each.trial.prompt, each.targets, each.weight) for each in step] for step in steps]
        key = digest(self.model.identity, taught, fine_tuning.learning_rate, fine_tuning.rank)
        checkpoint = self.folder / "training" / f"{key}.safetensors"
        checkpoint.parent.mkdir(exist_ok=True)
        seed = self.seed

        def trainer_of(model: Model, start: Path | None) -> Trainer:
            trainer = Trainer(model, -1, fine_tuning.rank, seed)
            if start:
                resume(trainer, start)
            return trainer

        def after_step(loss: float, examples: Sequence[Example], losses: list[float]) -> dict[str, float]:
            self.progress.advance(Learn().effort(len(examples)))
            return {}

        trainer = trainer_of(self.models.model(base), self.checkpoint)
        history = resume(trainer, checkpoint)
        self.progress.skip(Learn().effort(sum(map(len, steps[: len(history)]))))
        fit(trainer, history, steps.__getitem__, len(steps), fine_tuning.learning_rate, checkpoint, after_step)
        name = f"{base.name}, {fine_tuning.name}"
        subject = Subject(name, "trained", lambda: trainer_of(base.load(), checkpoint).model, base)
        return replace(self, subject=subject, checkpoint=checkpoint, _first_vectors=None), history

    def _own_file(self, name: str) -> Path:
        whose = "" if self.role == "first" else f"-{digest(self.model.identity)}"
        return self.folder / f"{name}{whose}.safetensors"


def _with_likely_turns(turns: Sequence[Turn], then: Then | None, chance: random.Random) -> list[Turn]:
    """These turns, and all that would follow from made-up read-outs."""
    if not turns or then is None:
        return list(turns)
    following: list[Turn] = []
    for request, item in turns:
        following += then(item, request.parsed(item, read_out(request, item, None, chance)))
    return [*turns, *_with_likely_turns(following, then, chance)]
