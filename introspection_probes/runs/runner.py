"""Running an experiment into a folder, and opening a finished one."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from html import escape
from pathlib import Path
from typing import Any, Literal, overload

import pandas as pd

from ..drawing.canvas import Picture
from ..engine.model import Model
from ..engine.trials import Trial
from ..errors import InputError, unknown
from ..evidence.exhibits import Exhibits
from ..evidence.findings import Finding
from ..files import write_json, write_text
from ..instruments.circuits.pairs import Pairs
from ..protocols.experiment import Experiment
from ..protocols.panel.settings import Panel
from ..protocols.settings import Settings
from ..report.figures import Drawable, draw
from ..report.page import render
from ..tables import write_csv
from .folder import RunFolder
from .grades import add_grades, grades_section
from .kinship import Stated, pair_rows, stated_kinds
from .lab import StoringLab
from .manifest import default_folder, describe_run
from .progress import showing_progress
from .provenance import checked_seed
from .rehearsal import Forecast, Rehearsal
from .replay import Replay
from .roster import Roster, Unloadable, members
from .study import OWN, Study, read_study

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run. In a notebook it shows its report."""

    folder: Path
    findings: list[Finding]
    trials: pd.DataFrame = field(repr=False)
    manifest: dict[str, Any] = field(repr=False)
    protocol: Experiment = field(repr=False)

    @cached_property
    def exhibits(self) -> Exhibits:
        shown = self.protocol.exhibits(self.trials)
        if self.protocol.replies is None:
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
        pick = self.protocol.replies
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
        pick = self.protocol.pairs
        if pick is None:
            raise InputError(f"{self.manifest['experiment']} has no ready pairs. Rebuild trials with run.trial(id).")
        halves, finding = pick(self.trials, claim), next(each for each in self.findings if each.claim == claim)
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
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 50em; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.html())}"></iframe>'


def load_run(folder: str | Path, experiment: str | Path | Experiment | None = None) -> Run:
    """Open a finished run. Its findings are computed afresh from the stored trials; no model is needed.

    A run of your own `experiment` needs it again, as a file or an object: no folder can make code run.
    """
    stored = RunFolder(Path(folder).expanduser())
    manifest, trials = stored.manifest(), stored.trials()
    study = Study(manifest["experiment"]) if experiment is None else read_study(experiment)
    if study.experiment not in (manifest["experiment"], OWN):
        raise InputError(f"{stored.path} is a run of {manifest['experiment']}, not of {study.experiment}.")
    return Run(stored.path, study.protocol.judge(trials), trials, manifest, study.protocol)


@overload
def run(
    experiment: str | Path | Experiment, model: Any = None, *, dry_run: Literal[True], **options: Any
) -> Forecast: ...
@overload
def run(experiment: str | Path | Experiment, model: Any = None, **options: Any) -> Run: ...
def run(
    experiment: str | Path | Experiment,
    model: Any = None,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    dry_run: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Run | Forecast:
    """Run an experiment (a name, a TOML study, a Python file or an object), or resume it if `out` holds part of it.

    `model` is anything that `load` takes, or a list of them where the experiment compares models. Further keywords are
    the experiment's settings. With `dry_run`, nothing is written, and the result is a forecast of the trials, time
    and memory.
    """
    return run_study(read_study(experiment), model, settings, out, seed, dry_run, progress)


def explain(conversation: Any, model: Any, **options: Any) -> Run:
    """Ask `model` why it gave the last answer of a conversation, and measure what really mattered.

    The conversation is a JSON or JSON Lines file, or its content: messages in the OpenAI shape. The result holds only
    for this model. Further keywords are as for `run`.
    """
    return run("explain", model, conversation=conversation, **options)


def run_study(
    study: Study,
    model: Any,
    settings: dict[str, Any],
    out: str | Path | None,
    seed: int | None,
    dry_run: bool,
    progress: bool = True,
    load_options: dict[str, Any] | None = None,
) -> Run | Forecast:
    """Whatever is given here takes the place of the study's own."""
    protocol = study.protocol
    from_study = {name: value for name, value in study.settings.items() if name not in settings}
    chosen = protocol.settings.parse(from_study | settings, dict.fromkeys(from_study, study.folder))
    seed = checked_seed(study.seed if seed is None else seed)
    if out is not None:  # as far as it can be known before a model is downloaded
        known = chosen.model_dump(mode="json", exclude_none=True)
        RunFolder(Path(out).expanduser()).check({"experiment": study.experiment, "seed": seed, "settings": known})

    with Roster(members(study, model, load_options or {}, chosen, seed)) as roster:
        stated = None
        if isinstance(chosen, Panel):
            planned = [study.model] if isinstance(study.model, str) else study.model
            stated = stated_kinds(chosen, [each.name for each in roster.members if not each.parent], planned)
        attempt = partial(_attempt, study, roster, chosen, stated, seed, out, dry_run, progress)
        return _with_those_that_load(roster, attempt, dry_run)


def _with_those_that_load(roster: Roster, attempt: Callable[[bool], Run | Forecast], dry_run: bool) -> Run | Forecast:
    """A further model that does not load is an error, but only once the others have done their work."""
    failures: list[str] = []
    while True:
        try:
            result = attempt(bool(failures))
        except Unloadable as error:
            if dry_run or error.member.role not in ("second", "other"):
                raise InputError(" ".join([*failures, str(error)])) from error
            failures.append(str(error))
            _LOG.warning("Going on without %s, which does not load.", error.member.name)
            roster.leave_out(error.member)
        except InputError as error:
            raise InputError(" ".join([*failures, str(error)])) from error
        else:
            if failures and isinstance(result, Run):
                raise InputError(
                    f"{' '.join(failures)} The other models' trials and their report are in {result.folder}. "
                    "Give the command again with that mended, and only what is missing will run."
                )
            return result


def _attempt(
    study: Study,
    roster: Roster,
    settings: Settings,
    stated: Stated | None,
    seed: int,
    out: str | Path | None,
    dry_run: bool,
    progress: bool,
    incomplete: bool,
) -> Run | Forecast:
    protocol, rehearsal = study.protocol, Rehearsal(roster, seed, settings.pressure)
    settings = settings.for_model(rehearsal.model)
    protocol.collect(rehearsal, settings)
    rehearsal.check()
    if not any(step.items for step in rehearsal.steps):
        raise InputError(f"{study.experiment} has no trials: its `collect` must call lab.take with some items.")
    manifest = describe_run(study.experiment, seed, settings, roster, rehearsal.plan)
    folder = default_folder(manifest) if out is None else RunFolder(Path(out).expanduser())
    if dry_run:
        folder.check(manifest)
        return rehearsal.forecast()
    effort = rehearsal.effort
    del rehearsal  # it holds every trial
    with folder.claimed(manifest):
        with showing_progress(effort, progress) as bar:
            lab = StoringLab(roster, seed, folder, bar, settings.pressure)
            protocol.collect(lab, settings)
        if stated is not None:
            lab.note(pair_rows(roster.members, stated))
        folder.finish(lab.table(), manifest, keep_pieces=incomplete)
        del lab
        finished = load_run(folder.path, protocol)
        finished.write_report()
    return finished
