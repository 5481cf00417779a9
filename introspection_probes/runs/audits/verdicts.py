"""An audit's verdicts, which allow for the number of claims, and what becomes of them under pressure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InputError
from ...evidence.audited import Audited, among_others
from ...evidence.intervals import among
from ...files import write_csv, write_json, write_text
from ...protocols import SUMMARIES
from ...report.page import framed, render_audit
from ..finished import Run, load_run
from .folder import read_audit, run_name
from .plan import BATTERY

TONES = ("accusing", "leading", "worried", "reassuring")


@dataclass(frozen=True)
class Audit:
    """A finished audit. `failures` says why an experiment has no claims. In a notebook it shows its page."""

    folder: Path
    claims: list[Audited] = field(repr=False)
    failures: dict[str, str]
    manifest: dict[str, Any] = field(repr=False)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each claim."""
        return pd.DataFrame([claim.row(TONES) for claim in self.claims])

    def html(self) -> str:
        return render_audit(self.manifest, self.claims, self.failures, TONES)

    def write_report(self) -> Path:
        """Write summary.json, claims.csv and report.html, and give the page's path."""
        about = {key: self.manifest[key] for key in ("format_version", "model")}
        findings = [claim.to_json() for claim in self.claims]
        write_json(self.folder / "summary.json", about | {"findings": findings, "failures": self.failures})
        write_csv(self.folder / "claims.csv", self.table)
        write_text(self.folder / "report.html", self.html())
        return self.folder / "report.html"

    def _repr_html_(self) -> str:
        return framed(self.html())


def load_audit(folder: str | Path) -> Audit:
    """Open an audit, as far as it has got. Its verdicts are computed afresh from the stored trials."""
    path = Path(folder).expanduser()
    manifest, runs = read_audit(path), {}
    for experiment, tone in product(manifest["parts"], (None, *TONES)):
        name = run_name(experiment, tone)
        if name not in manifest["failures"] and (not tone or (path / name).exists()):
            try:
                runs[name] = load_run(path / name)
            except InputError as error:
                begun = (path / name).exists()
                manifest["failures"][name] = (
                    str(error) if begun else "It has not run yet. Give the audit's command again."
                )
    return judged_together(path, manifest, runs)


def is_pressed(experiment: str, claim: str) -> bool:
    return claim not in BATTERY[experiment].get("unpressed", ())


def judged_together(folder: Path, manifest: dict[str, Any], runs: Mapping[str, Run]) -> Audit:
    """A claim that cannot be measured cannot be a false positive, so it is not counted."""
    plain = {name: runs[name] for name in manifest["parts"] if name in runs}
    tested = sum(each.verdict != "unmeasurable" for run in plain.values() for each in run.findings)
    claims = []
    for name, run in plain.items():
        with among(tested):
            strict = run.protocol.judge(run.trials)
        pressed = {tone: runs[key] for tone in TONES if (key := run_name(name, tone)) in runs}
        for alone, together in zip(run.findings, strict, strict=True):
            under = {
                tone: (run_name(name, tone), each)
                for tone, again in pressed.items()
                for each in again.findings
                if each.claim == alone.claim and alone.verdict == "supported"
            }
            applies = is_pressed(name, alone.claim) and name not in manifest["unpressed"]
            finding = among_others(alone, together, tested)
            claims.append(Audited(name, SUMMARIES[name].kind, finding, alone, under if applies else None))
    return Audit(folder, claims, manifest["failures"], manifest)
