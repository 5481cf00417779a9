"""A finished run: its findings, tables, figures and report."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..design.experiment import Experiment
from ..drawing.canvas import Picture
from ..engine.model import Model
from ..errors import InputError, unknown
from ..evidence.exhibits import Exhibits
from ..evidence.findings import Finding
from ..files import write_csv, write_json, write_text
from ..instruments.circuits.pairs import Pairs
from ..report.figures import Drawable, draw
from ..report.page import framed, render
from ..trials.trial import Trial
from .store.folder import RunFolder
from .store.grades import add_grades, grades_section
from .store.replay import Replay
from .study import OWN, Study, read_study


@dataclass(frozen=True)
class Run:
    """A finished run. In a notebook it shows its report."""

    folder: Path
    findings: list[Finding]
    trials: pd.DataFrame = field(repr=False)
    manifest: dict[str, Any] = field(repr=False)
    definition: Experiment = field(repr=False)

    @cached_property
    def exhibits(self) -> Exhibits:
        shown = self.definition.exhibits(self.trials)
        if self.definition.replies is None:
            return shown
        return replace(shown, sections=[*shown.sections, grades_section(self.folder, self.replies())])

    def grade(self, judge: Any, progress: bool = True) -> "Run":
        """Have a judge grade the stored replies, and give the run with its grades and its report rewritten.

        `judge` is an `Endpoint`, or anything that `load` takes. Only what it has not answered yet is asked.
        """
        add_grades(self.folder, self.replies(), judge, progress)
        graded = replace(self)
        graded.write_report()
        return graded

    def replies(self) -> pd.DataFrame:
        pick = self.definition.replies
        if pick is None:
            raise InputError(f"{self.manifest['experiment']} samples no replies, so there is nothing to grade.")
        return pick(self.trials)

    def trial(self, id_: str) -> Trial:
        """The trial behind a row of `trials`, with its exact tokens and vectors."""
        return self._replay.trial(id_)

    def pairs(self, model: Model, claim: str = "detects", count: int = 16, allow_unsupported: bool = False) -> Pairs:
        """Injected and sham trials behind a claim, with the keyed contrast as their metric: `patch(model, *pairs)`.

        The second half shares no concept and no wording with the first.
        """
        pick = self.definition.pairs
        if pick is None:
            raise InputError(f"{self.manifest['experiment']} has no ready pairs. Rebuild trials with run.trial(id).")
        halves = pick(self.trials, claim)
        finding = next(each for each in self.findings if each.claim == claim)
        if finding.verdict != "supported" and not allow_unsupported:
            raise InputError(
                f"`{claim}` is {finding.verdict}, so a circuit for it would not be that of a report. {finding.reason} "
                "Pass allow_unsupported=True to look all the same."
            )
        return self._replay.pairs(model, halves, count)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self.folder, self.manifest, self.trials)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Such as `scores` and `disagreements`. The folder has each as a CSV file."""
        return {table.name: table.rows for table in self.exhibits.tables() if table.name}

    def figure(self, name: str) -> Picture:
        """One of the report's figures, by its title; or, by a claim's name, its estimate after each control."""
        subjects: dict[str, Drawable] = {finding.claim: finding for finding in self.findings if finding.controls}
        subjects |= {each.title: each for each in self.exhibits.shown() if isinstance(each, Drawable)}
        if name not in subjects:
            raise unknown("figure", name, subjects)
        return draw(subjects[name])

    def html(self) -> str:
        return render(self.manifest, self.findings, self.exhibits, self.trials)

    def write_report(self) -> Path:
        """Write summary.json, the tables and report.html, and give the report's path."""
        folder = RunFolder(self.folder)
        about = {key: self.manifest[key] for key in ("format_version", "experiment", "model")}
        write_json(folder.summary_file, about | {"findings": [finding.to_json() for finding in self.findings]})
        for name, table in self.tables.items():
            write_csv(self.folder / f"{name}.csv", table)
        write_text(folder.report_file, self.html())
        return folder.report_file

    def _repr_html_(self) -> str:
        return framed(self.html())


def load_run(folder: str | Path, experiment: str | Path | Experiment | None = None) -> Run:
    """Open a finished run. Its findings are computed afresh from the stored trials; no model is needed.

    A run of your own `experiment` needs it again, as a file or an object: no folder can make code run.
    """
    stored = RunFolder(Path(folder).expanduser())
    manifest = stored.manifest()
    trials = stored.trials()
    study = Study(manifest["experiment"]) if experiment is None else read_study(experiment)
    if study.experiment not in (manifest["experiment"], OWN):
        raise InputError(f"{stored.path} is a run of {manifest['experiment']}, not of {study.experiment}.")
    return Run(stored.path, study.definition.findings(trials), trials, manifest, study.definition)
