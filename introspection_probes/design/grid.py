"""The one rule by which exploratory trials choose the layer and the dose to test."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from ..evidence.claims import Claim
from ..evidence.contrasts import Contrast
from ..evidence.evaluation import matching
from .checks import LEAST_MASS, LEAST_STEERING

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Rough:
    """One claim in one cell, without intervals. `mass` is the probability that the allowed answers get there.

    `gated` is how much of the effect a gate of the claim would let count.
    """

    naive: float
    controlled: float
    mass: float = 1.0
    gated: float = np.inf

    @classmethod
    def of(cls, contrast: Contrast, parts: Sequence[str], mass: float = 1.0, naive: str = "naive") -> "Rough":
        """The controlled value is the weakest of these parts."""
        values = contrast.values()
        return cls(values[naive], float(np.min([value for part in parts for value in matching(part, values)])), mass)


@dataclass(frozen=True)
class Cell:
    """What was found at one layer and dose. `steering` is the share of the vectors that raise their own word."""

    claims: Mapping[Claim, Rough]
    steering: float = 1.0


def best_cell(cells: Mapping[Key, Cell]) -> Key:
    """Among the cells where the most can be measured, the one that is kindest to the model.

    That is the cell with the largest controlled effects. If none reaches the smallest effect of interest, it is one
    where the vectors steer: the one that a naive analysis would report, so that the controls get to explain it, or else
    the one where the answers move most. `absent` would say nothing where the injection does nothing.
    """
    ranks = pd.DataFrame(map(_rank, cells.values()))
    best = ranks.sort_values(list(ranks), kind="stable", na_position="first").index[-1]
    return list(cells)[best]


def _rank(cell: Cell) -> dict[str, float]:
    readable = {claim: rough for claim, rough in cell.claims.items() if rough.mass >= LEAST_MASS}
    effects = {claim: min(rough.controlled, rough.gated) for claim, rough in readable.items()}
    naive = sum(rough.naive for rough in cell.claims.values())
    return {
        "measurable": len(readable),
        "controlled": sum(effect for claim, effect in effects.items() if effect >= claim.smallest),
        "steers": cell.steering >= LEAST_STEERING,
        "naive": naive if naive >= min(claim.smallest for claim in cell.claims) else 0,
        "moved": sum(abs(rough.naive) for rough in cell.claims.values()),
    }
