"""What an experiment is, and the lab that it works in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import pandas as pd

from ..engine.model import Model
from ..evidence.exhibits import Exhibits
from ..evidence.findings import Finding
from ..instruments.probes.probe import Probe
from ..instruments.vectors import ConceptVectors, Read
from .readings import Analysis, Course, Item, Reading, Then, Turn
from .settings import Settings

Choice = TypeVar("Choice")


class Lab(Protocol):
    """Runs trials for an experiment. It stores and reuses them, so resuming a run is collecting it again.

    Before the real run there is a rehearsal, which checks and counts the trials without running them.
    """

    seed: int

    @property
    def model(self) -> Model:
        """Loaded when it is asked for, in the place of the one before. Do not keep it."""

    @property
    def name(self) -> str:
        """What the `model` column calls it."""

    @property
    def models(self) -> "Sequence[Lab]":
        """The same run on each of its models, the first one included. Finish with one before turning to the next."""

    @property
    def second(self) -> "Lab | None":
        """The same run on a second model, if one was given. Its rows have the `role` "second"."""

    def vectors(
        self, concepts: Sequence[str], layers: Sequence[int], read: Read, baseline: Sequence[str]
    ) -> ConceptVectors: ...

    def take(self, title: str, reading: Reading, items: Iterable[Item]) -> None:
        """Add a row to the run's table for each distinct item."""

    def converse(self, title: str, openings: Iterable[Sequence[Turn]], then: Then | None = None) -> None:
        """Take each conversation's opening turns, and whatever `then` says follows from each turn, until nothing does.

        Turns are taken in such an order that no history is computed twice. `then` may be called more than once.
        """

    def analyse(self, title: str, analysis: Analysis) -> None:
        """Capture its sets to disk, and add its rows to the run's table."""

    def note(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Add rows that are not trials, such as a count of what was left out."""

    def trained(self, course: Course) -> "Lab":
        """The same run on this model after a fine-tuning. Its rows have the `role` "trained"."""

    def probe(self) -> Probe:
        """The probe that an analysis kept."""

    def choose(self, rule: Callable[[pd.DataFrame], Choice], typical: Choice) -> Choice:
        """Apply a rule to the table so far. A rehearsal has no table, and takes the typical choice."""


def transcripts_only(table: pd.DataFrame) -> Exhibits:
    """They are browsed by those of the trials' labels that are short lists of words."""
    labels = table.columns[table.columns.get_loc("role") + 1 : table.columns.get_loc("prompt")]
    filters = [
        name for name in labels if pd.api.types.is_string_dtype(table[name].dropna()) and table[name].nunique() < 200
    ]
    return Exhibits("", [], [], tuple(filters) or ("model",))


class StoredPair(NamedTuple):
    """Two trials by their ids, and the spellings of the two answers whose log-odds is the metric."""

    clean: str
    corrupted: str
    answers: tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class Experiment:
    """`collect` asks the lab for read-outs. `judge` and `exhibits` are functions of the stored table alone."""

    settings: type[Settings]
    collect: Callable[[Lab, Any], None]
    judge: Callable[[pd.DataFrame], list[Finding]]
    exhibits: Callable[[pd.DataFrame], Exhibits] = transcripts_only
    data: str = "data"  # the setting that --data gives
    models: int = 1  # how many it can take
    replies: Callable[[pd.DataFrame], pd.DataFrame] | None = None  # picks the free-text replies to grade
    # For a claim, two halves of the trials to patch, in which keyed twins come together.
    pairs: Callable[[pd.DataFrame, str], Sequence[Iterable[list[StoredPair]]]] | None = None
