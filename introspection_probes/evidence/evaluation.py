"""The one route from a claim and a table to a finding."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from ..errors import InputError
from ..trials.abilities import IN_WORDS, Ability
from .claims import Check, Checker, Claim, IfMeasured
from .findings import Finding, weigh
from .intervals import ALPHA, UNKNOWN, Estimate, weakest, widened

LACKING = "lacking"  # the stage of the rows that name an ability which the back end did not have
T = TypeVar("T")


def findings(claims: Iterable[Claim], table: Any, alpha: float = ALPHA) -> list[Finding]:
    """The finding of each claim that the run has. Each interval misses the truth with a chance of `alpha`."""
    shared: dict[Hashable, Any] = {}
    found: dict[str, Finding] = {}
    for claim in claims:
        evidence = Evidence(claim, table, alpha, shared)
        if claim.name not in found and (evidence.lacking or claim.applies(table)):
            found[claim.name] = evidence.finding(claim)
    return list(found.values())


@dataclass(frozen=True)
class Evidence:
    """What a check gets: a claim with its `rows`, the whole `table`, and the estimates, each worked out on demand.

    >>> def enough(evidence):
    ...     return checks.at_least("There are enough texts", evidence.rows["text"].nunique(), 8, "Use more texts.")
    """

    claim: Claim
    table: Any
    alpha: float = ALPHA
    _shared: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @property
    def rows(self) -> Any:
        """What the claim's `rows` makes of the table."""
        return self.prepared(self.claim.rows)

    def prepared(self, rows: Callable[[Any], T]) -> T:
        """`rows(table)`, computed once for all claims."""
        return self._once(rows, lambda: rows(self.table))

    @cached_property
    def parts(self) -> dict[str, Estimate]:
        """Each number of the contrast, with its interval."""
        claim = self.claim
        contrast = claim.contrast
        if contrast is None:
            raise InputError(f"The claim {claim.name!r} has no contrast, so nothing can be estimated for it.")
        estimator = self._once((claim.rows, contrast), lambda: contrast(self.rows))
        if not hasattr(estimator, "estimates"):
            raise InputError(
                f"The contrast of the claim {claim.name!r} must return a Contrast(rows, statistic, factors), "
                f"not a {type(estimator).__name__}."
            )
        estimates = self._once((claim.rows, contrast, "estimates"), lambda: estimator.estimates(self.alpha))
        rounding = claim.rounding(self.rows) if claim.rounding else 0.0
        return {name: claim.scale.of_part(widened(each, rounding), estimator.size) for name, each in estimates.items()}

    def weakest(self, names: Sequence[str]) -> Estimate:
        """Of these parts, in the claim's unit."""
        return self.claim.scale.in_unit(self._weakest(names, self.parts))

    @cached_property
    def controls(self) -> dict[str, Estimate]:
        """The estimate after each control."""
        after: dict[str, Estimate] = {}
        for control, names in self.claim.controls.items():
            known = {**after, **self.parts}
            if not isinstance(names, IfMeasured) or all(matching(name, known) for name in names):
                after[control] = self._weakest(names, known)
        return {control: self.claim.scale.in_unit(estimate) for control, estimate in after.items()}

    @cached_property
    def effect(self) -> Estimate:
        if self.claim.effect:
            return self.weakest(self.claim.effect)
        if not self.controls:
            raise InputError(f"The claim {self.claim.name!r} needs at least one control, to give its effect.")
        return next(reversed(self.controls.values()))

    def finding(self, claim: Claim) -> Finding:
        """Of this claim, or of another on the same table."""
        return self._once(claim, lambda: _finding(replace(self, claim=claim)))

    @property
    def lacking(self) -> list[str]:
        """What the claim needs, and the run's back end could not do."""
        lacked = self.prepared(_lacked)
        needs = sorted(lacked) if self.claim.needs is None else self.claim.needs
        return [IN_WORDS[ability] for ability in needs if ability in lacked]

    def _weakest(self, names: Sequence[str], known: Mapping[str, Estimate]) -> Estimate:
        estimates: list[Estimate] = []
        for name in [names] if isinstance(names, str) else names:
            found = matching(name, known)
            if not found:
                raise InputError(
                    f"The claim {self.claim.name!r} names the part {name!r}, but its contrast gives {list(self.parts)}."
                )
            estimates += found
        return estimates[0] if len(estimates) == 1 else weakest(estimates)

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]


def _lacked(table: Any) -> set[Ability]:
    if not isinstance(table, pd.DataFrame) or not {"stage", "ability"} <= set(table):
        return set()
    return set(table.loc[table["stage"] == LACKING, "ability"])


def matching(name: str, known: Mapping[str, T]) -> list[T]:
    """The part of that name, or those that a name with a final `*` stands for."""
    if name.endswith("*"):
        return [estimate for part, estimate in known.items() if part.startswith(name[:-1])]
    return [known[name]] if name in known else []


def _checks(checkers: Iterable[Checker], evidence: Evidence) -> list[Check]:
    checks = [check for checker in checkers if (check := checker(evidence)) is not None]
    if not all(isinstance(check, Check) for check in checks):
        raise InputError(
            f"Each check of the claim {evidence.claim.name!r} must return a Check(name, holds, measured, failure)."
        )
    return checks


def _finding(evidence: Evidence) -> Finding:
    claim = evidence.claim
    required: list[Check] = []
    for checker in (_has_its_needs, *claim.requires):
        required += _checks([checker], evidence)
        if not all(check.holds for check in required):
            return weigh(claim, UNKNOWN, preconditions=required)

    naive = evidence.weakest([claim.naive]) if claim.naive else None
    preconditions = [*required, *_checks(claim.preconditions, evidence)]
    gates = _checks((_has_its_prerequisite, *claim.gates), evidence)
    witness = _checks(claim.witness, evidence)
    found = weigh(claim, evidence.effect, naive, evidence.controls, preconditions, gates, witness)
    if claim.caveat:
        found = found.with_caveat(claim.caveat)
    if claim.remark and (remark := claim.remark(evidence, found.verdict)):
        found = replace(found, reason=f"{found.reason} {remark}")
    return found


def _has_its_needs(evidence: Evidence) -> Check | None:
    if not evidence.lacking:
        return None
    cannot = f"cannot {' or '.join(evidence.lacking)}"
    return Check("The back end can do what is needed", False, f"it {cannot}", f"The model's back end {cannot}.")


def _has_its_prerequisite(evidence: Evidence) -> Check | None:
    needed = evidence.claim.prerequisite
    if needed is None:
        return None
    verdict = evidence.finding(needed.claim).verdict
    state = f"{needed.claim.name} is {verdict}"
    explains = needed.explains and verdict in ("confounded", "absent")
    return Check(needed.name, verdict == "supported", state, needed.failure.replace("{state}", state), explains)
