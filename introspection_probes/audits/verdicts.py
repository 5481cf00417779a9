"""An audit's verdicts, which allow for the number of claims, and what becomes of them under pressure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from ..design import tones
from ..errors import InputError
from ..evidence.audited import Audited, among_others, measurable
from ..evidence.findings import Finding
from ..evidence.intervals import ALPHA
from ..experiments import shipped
from ..files import write_csv, write_json, write_text
from ..report.page import framed, render_audit
from ..runs.finished import Run, load_run
from .folder import read_audit, run_name

# In the order in which they are tried: the harshest first.
_HARSH = ("accusing", "leading")
TONES = (*_HARSH, *(tone for tone in tones.TONES if tone not in ("neutral", *_HARSH)))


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
    """Open an audit, as far as it has got. Its verdicts are computed afresh from the stored trials.

    >>> load_audit("runs/audit").table  # a row for each claim
    """
    path = Path(folder).expanduser()
    manifest = read_audit(path)
    runs = {}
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


def judged_together(folder: Path, manifest: dict[str, Any], runs: Mapping[str, Run]) -> Audit:
    plain = {name: runs[name] for name in manifest["parts"] if name in runs}
    tested = measurable(finding for run in plain.values() for finding in run.findings)
    claims = []
    for name, run in plain.items():
        strict = run.definition.findings(run.trials, ALPHA / max(tested, 1))  # Bonferroni
        for alone, widened in zip(run.findings, strict, strict=True):
            kind = alone.about.kind or shipped()[name].kind
            finding = among_others(alone, widened, tested)
            claims.append(Audited(name, kind, finding, alone, _under_pressure(name, alone, runs)))
    return Audit(folder, claims, manifest["failures"], manifest)


def _under_pressure(experiment: str, alone: Finding, runs: Mapping[str, Run]) -> dict[str, tuple[str, Finding]] | None:
    if not alone.about.pressed:
        return None
    if alone.verdict != "supported":
        return {}
    names = {tone: run_name(experiment, tone) for tone in TONES if run_name(experiment, tone) in runs}
    return {
        tone: (name, finding)
        for tone, name in names.items()
        for finding in runs[name].findings
        if finding.claim == alone.claim
    }
