"""A claim as one of many: its verdict among the others, on its own, and under pressure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .findings import Finding


@dataclass(frozen=True)
class Audited:
    """`pressed` has each tone's run and finding. It is None if no tone could bear on the claim."""

    experiment: str
    kind: str
    finding: Finding
    alone: Finding
    pressed: Mapping[str, tuple[str, Finding]] | None

    @property
    def survives(self) -> bool | None:
        """Whether it stays supported in every tone that was tried, if any was."""
        return all(each.verdict == "supported" for _, each in self.pressed.values()) if self.pressed else None

    @property
    def _tones(self) -> dict[str, str]:
        return {tone: each.verdict for tone, (_, each) in (self.pressed or {}).items()}

    def row(self, tones: Iterable[str]) -> dict[str, Any]:
        own = {name: getattr(self.finding, name) for name in ("claim", "verdict", "estimate", "low", "high")}
        about = {"experiment": self.experiment, "kind": self.kind, **own, "unit": self.finding.about.unit}
        pressure = {"survives": self.survives} | {tone: self._tones.get(tone) for tone in tones}
        return about | {"alone": self.alone.verdict} | pressure | {"reason": self.finding.reason}

    def to_json(self) -> dict[str, Any]:
        alone = {key: value for key, value in self.alone.to_json().items() if key in ("verdict", "low", "high")}
        more = {"alone": alone, "survives": self.survives, "pressed": self._tones}
        return {"experiment": self.experiment, "kind": self.kind} | self.finding.to_json() | more


def measurable(findings: Iterable[Finding]) -> int:
    """How many claims share the error level. One that cannot be measured cannot be a false positive."""
    return sum(finding.verdict != "unmeasurable" for finding in findings)


def among_others(alone: Finding, widened: Finding, claims: int) -> Finding:
    """`widened` is the same finding with wider intervals, which may cost it a verdict, and never win it one.

    A confound that is shown on its own stands: it only says that the naive number is no evidence.
    """
    if widened.verdict == alone.verdict:
        return widened
    if alone.verdict in ("supported", "absent"):
        reason = f"On its own it is {alone.verdict}, but not among {claims} claims. A larger size may decide it."
        return replace(widened, verdict="inconclusive", reason=reason)
    return replace(widened, verdict=alone.verdict, reason=alone.reason)
