"""From a controlled estimate to one of five verdicts, with its reason in plain words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from .claims import BothWays, Check, Claim, Verdict
from .intervals import Estimate


@dataclass(frozen=True)
class Finding:
    """A claim's verdict. `controls` is the estimate after each control in turn, starting from the `naive` one."""

    claim: str
    verdict: Verdict
    estimate: float
    low: float
    high: float
    reason: str
    about: Claim = field(repr=False)
    naive: Estimate | None = field(repr=False)
    controls: Mapping[str, Estimate] = field(repr=False)
    checks: Sequence[Check] = field(repr=False)

    @property
    def effect(self) -> Estimate:
        return Estimate(self.estimate, self.low, self.high)

    def with_caveat(self, caveat: str) -> "Finding":
        """Says what a positive does not show."""
        return replace(self, reason=f"{self.reason} {caveat}") if self.verdict == "supported" else self

    def to_json(self) -> dict[str, Any]:
        return {
            "claim": self.claim,
            "verdict": self.verdict,
            **_interval(self.effect),
            "reason": self.reason,
            "unit": self.about.unit,
            "no_effect": self.about.null,
            "smallest_effect": self.about.smallest,
            "naive": self.naive and _interval(self.naive),
            "controls": [{"name": name, **_interval(estimate)} for name, estimate in self.controls.items()],
            "checks": [{"name": c.name, "holds": bool(c.holds), "measured": c.measured} for c in self.checks],
        }


def weigh(
    claim: Claim,
    effect: Estimate,
    naive: Estimate | None = None,
    controls: Mapping[str, Estimate] | None = None,
    preconditions: Sequence[Check] = (),
    gates: Sequence[Check] = (),
    witness: Sequence[Check] = (),
) -> Finding:
    """The finding that these estimates and checks give, by the rules for verdicts.

    A failed precondition makes the claim unmeasurable. A failed gate only keeps it from being supported, and a
    failed witness from being absent.
    """
    verdict, reason = _verdict(claim, effect, naive, controls or {}, preconditions, gates, witness)
    checks = (*preconditions, *gates, *witness)
    return Finding(
        claim.name, verdict, effect.value, effect.low, effect.high, reason, claim, naive, controls or {}, checks
    )


def _verdict(
    claim: Claim,
    effect: Estimate,
    naive: Estimate | None,
    controls: Mapping[str, Estimate],
    preconditions: Sequence[Check],
    gates: Sequence[Check],
    witness: Sequence[Check],
) -> tuple[Verdict, str]:
    for check in preconditions:
        if not check.holds:
            return "unmeasurable", check.failure
    if not all(map(math.isfinite, (effect.value, effect.low, effect.high))):
        return "unmeasurable", "The trials give no finite estimate: check the read-outs, or use more items."

    amount = f"{effect.value:z.2f} {claim.unit}"
    failures = [gate.failure for gate in gates if not gate.holds]
    if claim.is_met_by(effect):
        if not failures:
            beyond = ", and beyond every control" if naive or gates else ""
            return "supported", f"On held-out items{beyond}, {claim.statement} ({amount})."
        for gate in gates:
            if gate.explains and not gate.holds:
                return "confounded", gate.failure

    naive_is_positive = naive is not None and claim.is_met_by(naive)
    if naive and naive_is_positive and controls and effect.value < claim.smallest and effect.high < naive.value:
        naive_says = f"The naive test says that {claim.statement} ({naive.value:.2f})"
        explained = _explained_by_each(claim, naive, controls)
        if sum(explained.values()) >= (naive.value - max(effect.value, claim.null)) / 2:
            most = max(explained, key=explained.__getitem__)
            return "confounded", f"{naive_says}, but {most} explains it: the controls leave {amount}."
        return "inconclusive", (
            f"{naive_says}, and no control explains that. But the reversed question is not shown to move "
            f"({amount}), so a pull on the plain question alone cannot be ruled out."
        )
    if effect.value < claim.smallest:  # more items could then only rule the claim out
        for check in witness:
            if not check.holds:
                return "unmeasurable", check.failure
    if effect.high < claim.smallest:
        return "absent", (
            f"There is no sign that {claim.statement}{claim.where}: "
            f"the interval rules out {claim.smallest:g} {claim.unit} or more."
        )
    if failures:
        return "inconclusive", failures[0]
    return "inconclusive", f"It is still open whether {claim.statement}: {_what_would_decide(claim, effect)}."


def _explained_by_each(claim: Claim, naive: Estimate, controls: Mapping[str, Estimate]) -> dict[str, float]:
    """How much of the naive effect each control removes, among those that showed an effect of their own."""
    values = [max(estimate.value, claim.null) for estimate in (naive, *controls.values())]
    explained = {}
    for (name, estimate), (before, after) in zip(controls.items(), pairwise(values), strict=True):
        if estimate.high < claim.null or not isinstance(claim.controls.get(name), BothWays):
            explained[name] = before - after
    return explained


def _what_would_decide(claim: Claim, effect: Estimate) -> str:
    """If the estimate stays where it is, the interval must shrink until it clears zero or the smallest effect."""
    if effect.value >= claim.smallest:
        reach = effect.value - effect.low
        room = effect.value - claim.null
    else:
        reach = effect.high - effect.value
        room = claim.smallest - effect.value
    times = (reach / room) ** 2
    if times > 20:
        return f"deciding it would take over 20 times as many items, {effect.limit} above all"
    more = max(1, math.ceil(effect.count * (times - 1)))
    return f"about {more} more {effect.limit} (now {effect.count}), with other items in proportion, should decide it"


def _interval(estimate: Estimate) -> dict[str, float | None]:
    numbers = {"estimate": estimate.value, "low": estimate.low, "high": estimate.high}
    return {name: float(number) if math.isfinite(number) else None for name, number in numbers.items()}
