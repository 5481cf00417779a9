"""A back end that asks a responder: a function whose truth is known, because somebody wrote it."""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, cast

import torch

from ...engine.model import Model
from ...errors import InputError
from ...instruments.probes.features import Features
from ...instruments.probes.probe import Probe
from ...instruments.vectors import ConceptVectors, Read
from ...trials.abilities import ALL_ABILITIES, Ability
from ...trials.interventions import Intervention
from ...trials.prompts import FrozenPrompt
from ...trials.requests import Choose, Item, ReadOut, Request
from ..interface import Analysis, Captured, Described, FineTuning, Outcome, Piece, Row, Step, Then, Turn
from .model import ScriptedModel, text_of
from .read_outs import Said, checked, read_out, with_given


class Noise:
    """A standard normal number for each key, the same whenever it is asked for: `noise("wording", 3)`."""

    def __init__(self, seed: int | str) -> None:
        self._drawn: dict[Hashable, float] = defaultdict(random.Random(seed).gauss)

    def __call__(self, *key: Hashable) -> float:
        return self._drawn[key]


# Gets the item, the name of the model that is asked, and the run's noise.
Responder = Callable[[Item, str, Noise], Any]


def no_opinion(item: Item, model: str, noise: Noise) -> None:
    """The responder whose every read-out is noise."""


def random_vectors(concepts: Sequence[str], layers: Sequence[int], width: int) -> ConceptVectors:
    tensor = torch.randn(len(concepts), len(layers), width, generator=torch.Generator().manual_seed(0))
    return ConceptVectors(tuple(concepts), tuple(layers), tensor)


class ScriptedBackend:
    def __init__(
        self,
        name: str,
        role: str,
        respond: Responder,
        noise: Noise,
        seed: int = 0,
        abilities: frozenset[Ability] = ALL_ABILITIES,
    ) -> None:
        self.name = name
        self.role = role
        self.abilities = abilities
        self._respond = respond
        self._noise = noise
        self._seed = seed
        self._chance = random.Random(f"{seed} {name}")
        self._probes: dict[str, Probe] = {}
        self._choices: dict[Hashable, ReadOut] = {}
        self._interventions: dict[tuple[Intervention, ...], str] = {}
        self._prompts: dict[Hashable, tuple[str, str]] = {}
        numbers = count()
        self._names: dict[Hashable, str] = defaultdict(lambda: f"{name} {next(numbers)}")

    @property
    def model(self) -> Model:
        return cast(Model, ScriptedModel(self.name))

    def describe(self, step: Step) -> Described:
        described = {}
        request = step.request.name
        for item in step.items:
            trial = item.trial
            text, untouched = self._untouched(trial.prompt, item)
            interventions = self._described(trial.interventions)
            id_ = self._names[request, untouched, interventions, trial.sample, _as_key(item.labels)]
            if item.sham:
                _, untouched = self._untouched(item.sham.prompt, item)
            row = {"id": id_, "model": self.name, "role": self.role, **item.labels, "prompt": text, "twin": untouched}
            row["interventions"] = interventions
            described[id_] = item, row
        return list(described.values())

    def _untouched(self, prompt: FrozenPrompt, item: Item) -> tuple[str, str]:
        """The prompt's text, and a name for the trial without its interventions."""
        key = prompt, item.at, *item.answers
        found = self._prompts.get(key)
        if found is None:
            found = self._prompts[key] = text_of(prompt), self._names[key]
        return found

    def _described(self, interventions: tuple[Intervention, ...]) -> str:
        if interventions not in self._interventions:
            entries = [
                {"kind": type(each).__name__, "layer": each.layer, "dose": each.dose, "content": each.content}
                | {"start": repr(each.start), "stop": repr(each.stop)}
                for each in interventions
            ]
            self._interventions[interventions] = json.dumps(entries)
        return self._interventions[interventions]

    def answer(self, request: Request, described: Described) -> Iterator[Piece]:
        yield range(len(described)), [self._read_out(request, item, row) for item, row in described]

    def _said(self, item: Item) -> Said:
        return checked(self._respond(item, self.name, self._noise), item)

    def _read_out(self, request: Request, item: Item, row: Row) -> ReadOut:
        if not isinstance(request, Choose):
            return read_out(request, item, self._said(item), self._chance)
        # A script has no rounding noise: a trial that is computed again gives what it gave before.
        trial = row["prompt"], row["twin"], row["interventions"], row.get("target")
        if request.alone and trial in self._choices:
            return self._choices[trial]
        self._choices[trial] = read_out(request, item, self._said(item), self._chance)
        return self._choices[trial]

    def cohort_size(self, openings: Sequence[Sequence[Turn]], then: Then | None) -> int:
        return len(openings)

    def analyse(self, analysis: Analysis, key: str) -> Outcome:
        """It runs on noise, to which the responder may add. Read-outs that the responder gives replace its own."""
        said = [[self._said(item) for item in items] for items in analysis.sets]
        captured = [
            Captured(items, self._activations(own, analysis.layers))
            for items, own in zip(analysis.sets, said, strict=True)
        ]
        outcome = analysis.run(captured)
        if outcome.probe:
            self._probes[key] = outcome.probe
        read_outs = [
            [with_given(found, _without_states(given)) for found, given in zip(own, its, strict=True)]
            for own, its in zip(outcome.read_outs, said, strict=True)
        ]
        return replace(outcome, read_outs=read_outs)

    def _activations(self, said: list[Said], layers: Sequence[int]) -> Features:
        generator = torch.Generator().manual_seed(self._chance.getrandbits(63))
        width = self.model.d_model
        states = torch.randn(len(said), len(layers), width, generator=generator)
        embeddings = torch.randn(len(said), width, generator=generator)
        for row, given in enumerate(said):
            added = given if isinstance(given, Mapping) else {"states": given if isinstance(given, float) else None}
            for name, values in (("states", states), ("embeddings", embeddings)):
                if added.get(name) is not None:
                    signal = torch.atleast_1d(torch.as_tensor(added[name], dtype=torch.float32))
                    if signal.ndim > 1 or len(signal) > width:
                        raise InputError(
                            f"The responder's {name!r} has the shape {tuple(signal.shape)}. Give a number, or at most "
                            f"{width} numbers, which are added to the first coordinates at every layer."
                        )
                    values[row, ..., : signal.shape[-1]] += signal
        by_layer = dict(zip(layers, states.unbind(1), strict=True))
        origin = {"layers": list(layers)}
        return Features(list(layers), len(said), width, by_layer.__getitem__, origin, lambda: embeddings)

    def probe(self, key: str) -> Probe | None:
        return self._probes.get(key)

    def vectors(
        self, concepts: Sequence[str], layers: Sequence[int], read: Read, baseline: Sequence[str]
    ) -> ConceptVectors:
        return random_vectors(concepts, self.model.layers(layers), ScriptedModel.d_model)

    def trained(self, fine_tuning: FineTuning) -> tuple["ScriptedBackend", list[dict[str, float]]]:
        """Nothing learns. The responder is asked under the trained model's name."""
        name = f"{self.name}, {fine_tuning.name}"
        return ScriptedBackend(name, "trained", self._respond, self._noise, self._seed, self.abilities), []


def _as_key(labels: Mapping[str, Any]) -> Hashable:
    try:
        return frozenset(labels.items())
    except TypeError:  # a label may be a list
        return repr(labels)


def _without_states(said: Said) -> ReadOut:
    given = said if isinstance(said, Mapping) else {}
    return {column: value for column, value in given.items() if column not in ("states", "embeddings")}
