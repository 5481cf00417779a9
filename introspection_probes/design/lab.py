"""The lab, in which every experiment runs: for real, as a dry run, or against a responder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import count, repeat
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
import pyarrow as pa

from ..backends.interface import Analysis, Backend, Described, FineTuning, Progress, Row, Step, Then, Turn, by_request
from ..engine.model import Model
from ..engine.user_code import code_hash, is_users
from ..errors import InputError
from ..files import digest
from ..instruments.probes.probe import Probe
from ..instruments.vectors import BASELINE_WORDS, ConceptVectors, Read
from ..listing import listed
from ..trials.abilities import IN_WORDS, Ability
from ..trials.requests import Capture, Choose, Item, Request
from .tones import pressed

Choice = TypeVar("Choice")

_OF_THE_TRIAL = {"id", "model", "role", "prompt", "token_ids", "twin", "interventions"}
_READ_OUT = {"answers", "logprobs", "mass", "log_odds", "reply", "finished", "kl", "logprob"}
_RESERVED_LABELS = _OF_THE_TRIAL | _READ_OUT
_NO_DEFAULT: Any = object()


class Lacking(InputError):
    """The back end cannot do what an experiment asks of it."""


def as_table(rows: Sequence[Row]) -> pd.DataFrame:
    """Whole numbers stay whole where some rows lack them."""
    names = dict.fromkeys(name for keys in dict.fromkeys(map(tuple, rows)) for name in keys)
    table = pa.table({name: list(map(dict.get, rows, repeat(name))) for name in names})
    return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


@dataclass
class Rows:
    """A run's rows by id. Those that are `known` need not be run again, and each new piece is given to `save`."""

    known: dict[str, Row] = field(default_factory=dict)
    save: Callable[[list[Row]], None] | None = None
    taken: dict[str, dict[str, str]] = field(default_factory=dict)  # each with its model's present name and role
    any_pressed: bool = False
    lacked: set[Ability] = field(default_factory=set)  # asked for, of a back end that does not have it

    def add(self, rows: list[Row]) -> None:
        if self.save and rows:
            self.save(rows)
        self.known |= {row["id"]: row for row in rows}


class Lab:
    """Runs an experiment's trials on one of the run's models, and adds them to the run's table.

    >>> def collect(lab, settings):
    ...     lab.take("Asking", kit.CHOICES, items)

    Trials that are stored already are not run again, so resuming a run, or growing it, is collecting it again. An
    experiment never learns what answers it: a model, a responder, or the dry run that comes before every real run.
    """

    def __init__(
        self,
        backends: Sequence[Backend],
        seed: int,
        pressure: str | None = None,
        rows: Rows | None = None,
        progress: Progress | None = None,
        is_dry_run: bool = False,
        has_figures: bool = True,
    ) -> None:
        self.seed = seed
        self.rows = rows or Rows()
        self.backend = backends[0]
        self.leaves_out = False  # what the back end cannot answer, where it would otherwise stop
        self._backends = backends
        self._pressure = pressure
        self._progress = progress or Progress()
        self._is_dry_run = is_dry_run
        self._has_figures = has_figures

    @property
    def model(self) -> Model:
        """For its shape and its tokenizer. It is loaded in the place of the one before, so do not keep it."""
        return self.backend.model

    @property
    def name(self) -> str:
        """What the table's `model` column calls it."""
        return self.backend.name

    @property
    def models(self) -> list[Self]:
        """The same lab on each model, the first one included. Finish with one before turning to the next."""
        return [self._on(backend) for backend in self._backends]

    @property
    def second(self) -> Self | None:
        """The same lab on a second model, if one was given. Its rows have the `role` "second"."""
        return next((self._on(backend) for backend in self._backends if backend.role == "second"), None)

    def table(self) -> pd.DataFrame:
        """The rows so far, of all models."""
        return as_table([self.rows.known[id_] | whose for id_, whose in self.rows.taken.items()])

    def take(self, title: str, request: Request, items: Iterable[Item]) -> list[Row]:
        """Add a row to the table for each distinct item, and give those rows, in no set order."""
        self._begin(title)
        return [row for _, row in self._take(Step(title, request, list(items)))]

    def for_figures(self, items: Iterable[Item]) -> list[Item]:
        """Marks items on which no claim rests. A run with no report, as a simulated one is, goes without them."""
        return list(items) if self._has_figures else []

    def converse(self, title: str, openings: Iterable[Sequence[Turn]], then: Then | None = None) -> None:
        """Take each conversation's opening turns, and whatever `then(item, row)` says follows, until nothing does.

        Turns are taken in such an order that no history is computed twice. `then` may be called more than once.
        """
        self._begin(title)
        conversations = list(openings)
        size = max(self.backend.cohort_size(conversations, then), 1) if conversations else 1
        places: dict[str, tuple[int, str, str]] = {}
        for start in range(0, len(conversations), size):
            turns = [turn for each in conversations[start : start + size] for turn in each]
            for depth in count():
                following: list[Turn] = []
                for request, items in by_request(turns):
                    for item, row in self._take(Step(title, request, items)):
                        places[row["id"]] = depth, request.name, row["prompt"]
                        following += then(item, row) if then else ()
                if not following:
                    break
                turns = following
        for id_ in sorted(places, key=places.__getitem__):  # the table's order must not depend on the cohorts' size
            self.rows.taken[id_] = self.rows.taken.pop(id_)

    def analyse(self, title: str, analysis: Analysis) -> Probe | None:
        """Capture the analysis's items, add its rows to the table, and give the probe that it keeps, if any."""
        if not self._can("capture"):
            return None
        self._begin(title)
        code = code_hash(analysis.run) if is_users(analysis.run) else ""
        sets = self._distinct_sets(title, Capture(analysis.name + code, tuple(analysis.layers)), analysis.sets)
        ids = [row["id"] for described in sets for _, row in described]
        key = digest(ids)  # each read-out depends on all the items
        if any(id_ in self.rows.taken and self.rows.known[id_]["analysis"] != key for id_ in ids):
            raise InputError(f"Two analyses that share items are both called {analysis.name!r}. Rename one.")
        is_stored = all(self.rows.known.get(id_, {}).get("analysis") == key for id_ in ids)
        if is_stored and (not analysis.keeps_probe or self.backend.probe(key)):
            self._progress.skip(len(ids))
        else:
            distinct = replace(analysis, sets=[[item for item, _ in described] for described in sets])
            outcome = self.backend.analyse(distinct, key)
            rows = []
            for described, read_outs in zip(sets, outcome.read_outs, strict=True):
                rows += [row | found | {"analysis": key} for (_, row), found in zip(described, read_outs, strict=True)]
            rows += [{"id": f"{key}-{number}", **self._whose, **row} for number, row in enumerate(outcome.summaries)]
            self.rows.add(rows)  # as one piece, so that none is stored without the others
        summaries = [id_ for id_ in self.rows.known if id_.startswith(f"{key}-")]
        self.rows.taken |= dict.fromkeys([*ids, *summaries], self._whose)
        return self.backend.probe(key) if analysis.keeps_probe else None

    def note(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Add rows that are not trials, such as a count of what was left out."""
        for given in rows:
            row = self._whose | dict(given)
            id_ = digest(row)
            self.rows.known[id_] = {"id": id_} | row
            self.rows.taken[id_] = {}

    def choose(self, rule: Callable[[pd.DataFrame], Choice], typical: Choice = _NO_DEFAULT) -> Choice:
        """Apply a rule to the table so far, to choose later trials.

        In a dry run the table holds noise. If the rule needs real answers, give the `typical` choice for it to take.
        """
        if self._is_dry_run and typical is not _NO_DEFAULT:
            return typical
        return rule(self.table())

    def vectors(
        self,
        concepts: Sequence[str],
        layers: Sequence[int],
        read: Read = "word",
        baseline: Sequence[str] = BASELINE_WORDS,
    ) -> ConceptVectors:
        """As `concept_vectors` reads them. They are stored with the run, so that a resumed one has the very same."""
        texts = concepts if isinstance(concepts, Mapping) else listed(concepts, "concepts")
        return self.backend.vectors(texts, layers, read, listed(baseline, "words"))

    def trained(self, fine_tuning: FineTuning) -> Self | None:
        """The same lab on this model after a fine-tuning, if it can be trained. Its rows have the `role` "trained"."""
        if not self._can("train"):
            return None
        self._begin("Fine-tuning")
        backend, losses = self.backend.trained(fine_tuning)
        lab = self._on(backend)
        lab.note({"stage": "training", **step} for step in losses)
        return lab

    def _take(self, step: Step) -> Described:
        """What the back end cannot answer is left out. The claims that need it say so."""
        request = step.request
        if isinstance(request, Choose) and not all(item.answers for item in step.items):
            raise InputError(f"An item of the step {step.title!r} has no answers to choose among.")
        if not self._can(request.ability):
            return []
        described = self._describe(step)
        self.rows.taken |= dict.fromkeys((row["id"] for _, row in described), self._whose)
        waiting = [(item, row) for item, row in described if row["id"] not in self.rows.known]
        self._progress.skip(request.effort(len(described) - len(waiting)))
        for places, read_outs in self.backend.answer(request, waiting):
            answered = zip(waiting[places.start : places.stop], read_outs, strict=True)
            self.rows.add([row | request.parsed(item, found) for (item, row), found in answered])
            self._progress.advance(request.effort(len(places)))
        return [(item, self.rows.known[row["id"]]) for item, row in described]

    def _can(self, ability: Ability) -> bool:
        if ability in self.backend.abilities:
            return True
        self.rows.lacked.add(ability)
        if not self.leaves_out:
            raise Lacking(f"The model's back end cannot {IN_WORDS[ability]}, which this experiment needs.")
        return False

    def _describe(self, step: Step) -> Described:
        items = list({id(item): item for item in step.items}.values())  # a sham comes once for each of its trials
        for item in items:
            _check_labels(item)
        if any(item.trial.interventions for item in items) and not self._can("intervene"):
            items = [item for item in items if not item.trial.interventions]
        if self._pressure:
            spoken = [pressed(item, self._pressure) for item in items]
            self.rows.any_pressed |= any(new is not old for new, old in zip(spoken, items, strict=True))
            items = spoken
        return self.backend.describe(step._replace(items=items))

    def _distinct_sets(self, title: str, request: Capture, sets: Iterable[list[Item]]) -> list[Described]:
        seen: set[str] = set()
        distinct = []
        for items in sets:
            described = self._describe(Step(title, request, items))
            distinct.append([(item, row) for item, row in described if row["id"] not in seen])
            seen.update(row["id"] for _, row in described)
        return distinct

    def _on(self, backend: Backend) -> Self:
        lab = copy(self)  # shallow, so that all add to one table
        lab.backend = backend
        return lab

    @property
    def _whose(self) -> dict[str, str]:
        return {"model": self.backend.name, "role": self.backend.role}

    def _begin(self, title: str) -> None:
        self._progress.begin(f"{Path(self.name).name}: {title}" if len(self._backends) > 1 else title)


def _check_labels(item: Item) -> None:
    if not _RESERVED_LABELS.isdisjoint(item.labels):
        taken = min(_RESERVED_LABELS & set(item.labels))
        raise InputError(f"The label {taken!r} is a column of every run. Give it another name.")
    target = item.labels.get("target")
    if item.answers and target is not None and target not in item.answers:
        raise InputError(f"The target {target!r} is not among the answers {list(item.answers)}.")
