"""What the executor takes and gives: rows of tokens with their edits, and batches of states."""

from array import array
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..trials.interventions import Hook, Intervention
from ..trials.sites import OUTPUT, Site

Indices = NDArray[np.int64]
OPEN_END = 2**62


@dataclass(frozen=True, slots=True)
class Edit:
    """An intervention with its layer, positions and dose worked out for one model and prompt."""

    intervention: Intervention
    layer: int
    start: int
    stop: int = OPEN_END
    scale: float = 1.0
    call: object = None  # if it is given, the edit shares states only with those of the same call

    @property
    def identity(self) -> Hashable:
        return self.intervention.identity, self.call

    @property
    def sites(self) -> tuple[Site, ...]:
        return self.intervention.sites

    @property
    def inside(self) -> bool:
        """Whether it acts within blocks, and not on one's output."""
        return self.sites[0].kind != OUTPUT

    @property
    def fork(self) -> int:
        """The layer at whose output its row parts from the rows without it."""
        return self.layer - self.inside

    def apply(self, site: Site, hidden: Tensor, positions: Sequence[int]) -> Tensor:
        return self.intervention.change_at(site, hidden, positions, self.scale)


def has_hook(edits: Sequence[Edit]) -> bool:
    return any(isinstance(edit.intervention, Hook) for edit in edits)


@dataclass(frozen=True, slots=True)
class Row:
    """Tokens to run, and the positions whose states are read."""

    tokens: "array[int]"
    edits: tuple[Edit, ...]
    read: range


@dataclass(frozen=True)
class Batch:
    """Finished rows. `states` names each read position's state, row after row; equal names are one state."""

    rows: list[int]
    states: Indices
    fetch: Callable[[int, Indices], Tensor]  # (layer, states) -> [state, d_model], valid until the next batch


# Given row numbers and a way to get their last states at a layer, each row's next token, or None once it has finished.
Choose = Callable[[list[int], Callable[[int], Tensor]], list[int | None]]


class Layout(Protocol):
    """A way to arrange rows for the model's blocks."""

    def run(self, rows: Sequence[Row], layers: Sequence[int]) -> Iterator[Batch]: ...

    def decode(self, rows: Sequence[Row], max_new_tokens: int, choose: Choose) -> None: ...

    def count_states(self, rows: Sequence[Row], top: int) -> int:
        """How many (token, block) states running these rows up to block `top` computes."""

    def forget(self) -> None: ...
