"""A measure ties a claim to its contrast and its controls. From that follow the grid, the verdict and the figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ...evidence.contrasts import with_shams
from ...evidence.findings import AT_THIS_CELL, Check, Claim, Finding, weigh
from ...evidence.intervals import Estimate, weakest_of
from ..checks import above_noise, keeps_format
from .checks import vectors_steer
from .contrasts import Contrast


@dataclass(frozen=True)
class Measure:
    """`steps` names each control, with the parts of the contrast whose weakest is the estimate after it.

    `kinds` are the questions on which the answer format must hold, the claim's own first. `contrast` gets the paired
    trials of `arm`, and of any `other_arms`.
    """

    claim: Claim
    title: str
    kinds: tuple[str, ...]
    contrast: Callable[[pd.DataFrame], Contrast]
    steps: Mapping[str, Sequence[str]]
    arm: str = "span"
    other_arms: tuple[str, ...] = ()
    needs_vectors: bool = True
    last_controls: Callable[[pd.DataFrame, str, Estimate], tuple[dict[str, Estimate], list[Check]]] | None = None

    def rows(self, paired: pd.DataFrame) -> pd.DataFrame:
        return paired[paired["arm"].isin([self.arm, *self.other_arms]) & (paired["question"] != "steering")]

    def rough(self, paired: pd.DataFrame) -> tuple[float, float]:
        """The naive and the controlled value, without intervals."""
        values = self.contrast(self.rows(paired)).values()
        return values["naive"], min(values[part] for part in list(self.steps.values())[-1])

    def preconditions(self, paired: pd.DataFrame) -> list[Check]:
        steer = [vectors_steer(paired)] if self.needs_vectors else []
        own = paired[paired["arm"] == self.arm]
        return [keeps_format(own, self.kinds), *steer, above_noise(paired, self.kinds[0], self.claim, self.arm)]

    def finding(self, paired: pd.DataFrame, preconditions: Sequence[Check]) -> Finding:
        parts = self.contrast(self.rows(paired)).estimates()
        controls, gates = {name: weakest_of(parts, names) for name, names in self.steps.items()}, list[Check]()
        if self.last_controls:
            more, gates = self.last_controls(paired[paired["arm"] == self.arm], self.kinds[0], [*controls.values()][-1])
            controls |= more
        claim = replace(self.claim, where=self.claim.where or AT_THIS_CELL)
        return weigh(claim, [*controls.values()][-1], parts["naive"], controls, preconditions, gates)


def tested(table: pd.DataFrame) -> pd.DataFrame:
    """The held-out trials, each with its sham."""
    return with_shams(table[table["stage"] == "test"])


def judge(table: pd.DataFrame, measures: Sequence[Measure]) -> list[Finding]:
    paired = tested(table)
    return [measure.finding(paired, measure.preconditions(paired)) for measure in measures]
