"""A measure is the pattern of a claim about an injection. From it follow the grid, the claim and its preconditions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from ...evidence.claims import AT_THIS_CELL, Check, Checker, Claim
from ...evidence.contrasts import Contrast, with_shams
from ...evidence.evaluation import Evidence, findings
from ...evidence.findings import Finding
from ...instruments.vectors import steers
from ...trials.abilities import Ability
from ..checks import LEAST_STEERING, answer_mass, follows_stated_truth, keeps_format, rounding_error
from ..grid import Cell, Rough
from .contrasts import CHOICE_GATES, Answers, holds_across_wordings, sure_reversal
from .yes_no import changes_order, has_controls_as_unsure, outruns_controls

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


def vectors_steer(evidence: Evidence, cell: tuple[int, float] | None = None) -> Check:
    """That most held-out vectors raise their own word, at this layer and dose if the run tests several."""
    works = steering(tested(evidence.table[evidence.table["question"] == "steering"]))
    if cell:
        works = works.loc[cell]
    count = f"{works.sum()} of {len(works)}"
    return Check(
        "The vectors raise their own words",
        works.mean() >= LEAST_STEERING,
        f"{count} do; needs {LEAST_STEERING:.0%}",
        f"Only {count} vectors raise their own word at this layer and dose: "
        "use higher doses, other layers or another `read`.",
    )


@dataclass(frozen=True, eq=False)
class Measure:
    """A claim about an injection, with what both the grid and the verdict need.

    >>> LOCATING = Measure(claim, "Locating", ("identify", "unrelated"), keyed_choice, {"leakage": ["beyond reverse"]})
    >>> CLAIMS = [LOCATING.complete()]

    `kinds` are the questions on which the answer format must hold, the claim's own first. `contrast` gets the trials
    of `arm` and of any `other_arms`, with their shams. `steps` are the claim's controls. With "facts" among its kinds
    it gets the gates of a keyed yes or no, and with "unrelated" those of a keyed choice.
    """

    claim: Claim
    title: str
    kinds: tuple[str, ...]
    contrast: Callable[[pd.DataFrame], Contrast]
    steps: Mapping[str, Sequence[str]]
    arm: str = "span"
    other_arms: tuple[str, ...] = ()
    needs_vectors: bool = True

    def complete(self, **changes: Any) -> Claim:
        """The claim, with its contrast, controls and checks filled in, and then any changes to its fields."""
        complete = replace(
            self.claim,
            where=self.claim.where or AT_THIS_CELL,
            rows=tested,
            contrast=lambda paired: self.contrast(self.rows(paired)),
            rounding=partial(rounding_error, kind=self.kinds[0], arm=self.arm),
            controls=self.steps,
            preconditions=self.preconditions,
            gates=self._gates,
            witness=self.witness,
            needs=NEEDS,
        )
        return replace(complete, **changes)

    @property
    def preconditions(self) -> list[Checker]:
        return [self._keeps_format]

    @property
    def witness(self) -> list[Checker]:
        """That there was something to report, and that the model could have reported it."""
        follows = partial(follows_stated_truth, about=self.kinds[0])
        return [self._vectors_steer, follows] if self.needs_vectors else [follows]

    @property
    def _gates(self) -> Sequence[Checker]:
        if "facts" in self.kinds:
            return [
                self._changes_order,
                self._outruns_controls,
                self._has_controls_as_unsure,
                self._holds_across_wordings,
            ]
        return [*CHOICE_GATES, self._holds_across_wordings] if self._is_choice else []

    @property
    def _is_choice(self) -> bool:
        return "unrelated" in self.kinds and "facts" not in self.kinds

    def rows(self, paired: pd.DataFrame) -> pd.DataFrame:
        """Those that the contrast gets."""
        return paired[paired["arm"].isin([self.arm, *self.other_arms]) & (paired["question"] != "steering")]

    def own_arm(self, paired: pd.DataFrame) -> pd.DataFrame:
        return paired[paired["arm"] == self.arm]

    def asked(self, paired: pd.DataFrame) -> pd.DataFrame:
        """The trials of the claim's own question, in its own arm."""
        return paired[(paired["arm"] == self.arm) & (paired["question"] == self.kinds[0])]

    def cell(self, paired: pd.DataFrame) -> tuple[int, float]:
        """The layer and dose of these held-out trials of the claim."""
        layer, dose = self.asked(paired)[["layer", "dose"]].iloc[0]
        return int(layer), float(dose)

    def rough(self, paired: pd.DataFrame) -> Rough:
        rows = self.rows(paired)
        mass = min(answer_mass(self.own_arm(rows) if self.other_arms else rows, self.kinds))
        *_, last_control = self.steps.values()
        rough = Rough.of(self.contrast(rows), last_control, mass)
        if not self._is_choice:
            return rough
        # A gap that would not pass the first gate is not worth testing.
        return replace(rough, gated=sure_reversal(rows, self.kinds[0]))

    def _keeps_format(self, evidence: Evidence) -> Check:
        return keeps_format(self.own_arm(evidence.prepared(tested)), self.kinds)

    def _vectors_steer(self, evidence: Evidence) -> Check:
        return vectors_steer(evidence, self.cell(evidence.prepared(tested)))

    def _changes_order(self, evidence: Evidence) -> Check:
        return changes_order(evidence, self.own_arm(evidence.rows), self.kinds[0])

    def _outruns_controls(self, evidence: Evidence) -> Check:
        return outruns_controls(evidence, self.own_arm(evidence.rows), self.kinds[0])

    def _has_controls_as_unsure(self, evidence: Evidence) -> Check | None:
        return has_controls_as_unsure(self.own_arm(evidence.rows), self.kinds[0])

    def _holds_across_wordings(self, evidence: Evidence) -> Check:
        return holds_across_wordings(Answers(self.own_arm(evidence.rows), self.kinds[:1]), self.kinds[0])


def grid(table: pd.DataFrame, measures: Sequence[Measure]) -> dict[tuple[int, float], Cell]:
    """Each layer and dose that these measures tried, from one model's exploratory trials alone."""
    explored = with_shams(table[table["stage"] == "explore"])
    steer = steering(explored).groupby(["layer", "dose"]).mean()
    cells = {}
    for (layer, dose), paired in _in_one_block(explored).groupby(["layer", "dose"]):
        if all(len(measure.asked(paired)) for measure in measures):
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
