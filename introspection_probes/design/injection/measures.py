"""A measure is the pattern of a claim about an injection. From it follow the grid, the claim and its preconditions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ...evidence.claims import AT_THIS_CELL, Check, Checker, Claim
from ...evidence.contrasts import Contrast, with_shams
from ...evidence.evaluation import Evidence, findings
from ...evidence.findings import Finding
from ...evidence.intervals import Estimate
from ...instruments.vectors import steers
from ...trials.abilities import Ability
from ..checks import LEAST_STEERING, above_noise, answer_mass, keeps_format
from ..grid import Cell, Rough

NEEDS: tuple[Ability, ...] = ("choose", "capture", "intervene")


def tested(table: pd.DataFrame) -> pd.DataFrame:
    """The first model's held-out trials, each with its sham."""
    return with_shams(table[(table["stage"] == "test") & (table["role"] == "first")])


def steering(paired: pd.DataFrame) -> pd.Series:
    """For each layer, dose and concept, whether its vector steers."""
    place = ["layer", "dose", "concept"]
    rows = paired.loc[paired["question"] == "steering", [*place, "arm", "sham", "log_odds"]]
    rows = rows.set_index(place).sort_index()
    added = rows[rows["arm"] == "through"]
    negated = rows[rows["arm"] == "negated"]
    return steers(added["sham"], added["log_odds"], negated["log_odds"])


def vectors_steer(evidence: Evidence) -> Check:
    """The precondition that most held-out vectors raise their own word."""
    works = steering(tested(evidence.table[evidence.table["question"] == "steering"]))
    count = f"{works.sum()} of {len(works)}"
    return Check(
        "The vectors raise their own words",
        works.mean() >= LEAST_STEERING,
        f"{count} do; needs {LEAST_STEERING:.0%}",
        f"Only {count} vectors raise their own word at this layer and dose: "
        "use higher doses, other layers or another `read`.",
    )


@dataclass(frozen=True)
class LastControl:
    """A control that needs more wordings than the grid has. Its functions get the trials and the kind of question."""

    name: str
    estimate: Callable[[pd.DataFrame, str, float], Estimate]  # given alpha too
    gate: Callable[[pd.DataFrame, str, Estimate], Check]  # given the claim's effect too


@dataclass(frozen=True, eq=False)
class Measure:
    """A claim about an injection, with what both the grid and the verdict need.

    >>> LOCATING = Measure(claim, "Locating", ("identify", "unrelated"), keyed_choice, {"leakage": ["beyond reverse"]})
    >>> CLAIMS = [LOCATING.complete()]

    `kinds` are the questions on which the answer format must hold, the claim's own first. `contrast` gets the trials
    of `arm` and of any `other_arms`, with their shams. `steps` are the claim's controls.
    """

    claim: Claim
    title: str
    kinds: tuple[str, ...]
    contrast: Callable[[pd.DataFrame], Contrast]
    steps: Mapping[str, Sequence[str]]
    arm: str = "span"
    other_arms: tuple[str, ...] = ()
    needs_vectors: bool = True
    last_controls: LastControl | None = None

    def complete(self, **changes: Any) -> Claim:
        """The claim, with its contrast, controls and preconditions filled in, and then any changes to its fields."""
        controls = dict(self.steps)
        gates = []
        if self.last_controls:
            controls[self.last_controls.name] = [next(reversed(controls)), _LAST]
            gates = [self._last_gate]
        complete = replace(
            self.claim,
            where=self.claim.where or AT_THIS_CELL,
            rows=tested,
            contrast=lambda paired: _Parts(self, paired),
            controls=controls,
            preconditions=self.preconditions,
            gates=gates,
            needs=NEEDS,
        )
        return replace(complete, **changes)

    @property
    def preconditions(self) -> list[Checker]:
        if self.needs_vectors:
            return [self._keeps_format, vectors_steer, self._above_noise]
        return [self._keeps_format, self._above_noise]

    def rows(self, paired: pd.DataFrame) -> pd.DataFrame:
        """Those that the contrast gets."""
        return paired[paired["arm"].isin([self.arm, *self.other_arms]) & (paired["question"] != "steering")]

    def own_arm(self, paired: pd.DataFrame) -> pd.DataFrame:
        return paired[paired["arm"] == self.arm]

    def rough(self, paired: pd.DataFrame) -> Rough:
        rows = self.rows(paired)
        mass = min(answer_mass(self.own_arm(rows) if self.other_arms else rows, self.kinds))
        *_, last_control = self.steps.values()
        return Rough.of(self.contrast(rows), last_control, mass)

    def _keeps_format(self, evidence: Evidence) -> Check:
        return keeps_format(self.own_arm(evidence.prepared(tested)), self.kinds)

    def _above_noise(self, evidence: Evidence) -> Check:
        return above_noise(evidence.prepared(tested), self.kinds[0], self.claim, self.arm)

    def _last_gate(self, evidence: Evidence) -> Check:
        assert self.last_controls
        return self.last_controls.gate(self.own_arm(evidence.rows), self.kinds[0], evidence.effect)


_LAST = "beyond the last control"


@dataclass(frozen=True, eq=False)
class _Parts:
    measure: Measure
    paired: pd.DataFrame
    size: int = 0

    def estimates(self, alpha: float) -> dict[str, Estimate]:
        measure = self.measure
        parts = measure.contrast(measure.rows(self.paired)).estimates(alpha)
        if measure.last_controls:
            parts[_LAST] = measure.last_controls.estimate(measure.own_arm(self.paired), measure.kinds[0], alpha)
        return parts


def grid(table: pd.DataFrame, measures: Sequence[Measure]) -> dict[tuple[int, float], Cell]:
    """Each layer and dose, from one model's exploratory trials alone."""
    explored = with_shams(table[table["stage"] == "explore"])
    steer = steering(explored).groupby(["layer", "dose"]).mean()
    cells = {}
    for (layer, dose), paired in _in_one_block(explored).groupby(["layer", "dose"]):
        rough = {measure.claim: measure.rough(paired) for measure in measures}
        cells[int(layer), float(dose)] = Cell(rough, steer[layer, dose])
    return cells


def _in_one_block(rows: pd.DataFrame) -> pd.DataFrame:
    """Many small selections are far quicker from Python's strings than from a column of Arrow's for each label."""
    texts = rows.select_dtypes(exclude=["number", "bool"])
    block = pd.DataFrame(texts.to_numpy(object), rows.index, texts.columns, dtype=object)
    return pd.concat([block, rows.drop(columns=texts.columns)], axis=1)


def judge(table: pd.DataFrame, measures: Sequence[Measure]) -> list[Finding]:
    """The finding of each measure's claim."""
    return findings([measure.complete() for measure in measures], table)
