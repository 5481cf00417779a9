"""What every back end offers, and the kinds of work that it is given."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ..engine.model import Model
from ..instruments.fine_tuning.trainer import Example
from ..instruments.probes.features import Features
from ..instruments.probes.probe import Probe
from ..instruments.vectors import ConceptVectors, Read
from ..trials.abilities import Ability
from ..trials.requests import Item, ReadOut, Request

Row = dict[str, Any]  # of a run's table
Described = list[tuple[Item, Row]]  # items, each with the part of its row that is known before it runs
Piece = tuple[range, list[ReadOut]]  # some of a step's items by their places, and their read-outs

Turn = tuple[Request, Item]
# Given a turn's item and its read-out, the turns that follow from it.
Then = Callable[[Item, ReadOut], Iterable[Turn]]


class Step(NamedTuple):
    title: str
    request: Request
    items: list[Item]


class Captured(NamedTuple):
    """One set of an analysis. `activations.layer(n)` has a row for each of the items."""

    items: list[Item]
    activations: Features


@dataclass(frozen=True)
class Outcome:
    """What an analysis finds: a read-out for each item of each set, rows that sum them up, and a probe to keep."""

    read_outs: list[list[ReadOut]]
    summaries: Sequence[ReadOut] = ()
    probe: Probe | None = None


@dataclass(frozen=True)
class Analysis:
    """Read-outs that need the activations of many items at once, such as a held-out probe score.

    Each of the `sets` is captured and stored on its own, so a run that grows captures only its new sets. An item that
    is in several sets counts in the first. Set `guides` if later trials depend on the read-outs: a dry run then works
    them out from noise, where it would otherwise skip them.
    """

    name: str
    layers: Sequence[int]
    sets: Sequence[list[Item]]
    run: Callable[[list[Captured]], Outcome]
    keeps_probe: bool = False
    guides: bool = False


@dataclass(frozen=True)
class FineTuning:
    """The examples of each step of training. `name` says what the model is afterwards."""

    name: str
    steps: Sequence[Sequence[Example]]
    learning_rate: float
    rank: int


class Progress:
    """Is told how the work goes, in units of a request's `effort`. This one shows nothing."""

    def begin(self, title: str) -> None: ...

    def skip(self, effort: float) -> None:
        """For work that was found stored."""

    def advance(self, effort: float) -> None: ...


class Backend(Protocol):
    """Answers requests for one model. It is asked only for what its `abilities` cover."""

    @property
    def name(self) -> str: ...

    @property
    def role(self) -> str: ...

    @property
    def abilities(self) -> frozenset[Ability]: ...

    @property
    def model(self) -> Model:
        """For its shape and its tokenizer."""

    def describe(self, step: Step) -> Described:
        """The distinct items. A row's `id` is the same whenever its read-out would be."""

    def answer(self, request: Request, described: Described) -> Iterator[Piece]:
        """The pieces may come in any order."""

    def cohort_size(self, openings: Sequence[Sequence[Turn]], then: Then | None) -> int:
        """How many of these conversations to take forward together."""

    def analyse(self, analysis: Analysis, key: str) -> Outcome:
        """Any probe is kept under the key."""

    def probe(self, key: str) -> Probe | None:
        """The probe that is kept under the key, if there is one."""

    def vectors(
        self, concepts: Sequence[str], layers: Sequence[int], read: Read, baseline: Sequence[str]
    ) -> ConceptVectors: ...

    def trained(self, fine_tuning: FineTuning) -> "tuple[Backend, Sequence[Mapping[str, float]]]":
        """The back end of the trained model, and each step's loss."""


def by_request(turns: Iterable[Turn]) -> list[tuple[Request, list[Item]]]:
    groups: dict[Request, list[Item]] = {}
    for request, item in turns:
        groups.setdefault(request, []).append(item)
    return list(groups.items())
