"""Conducting an audit: each experiment in turn, and then again under pressure where a claim is supported."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, Literal, overload

from rich.console import Console

from ..backends.local.forecast import states_a_second
from ..backends.local.models import ModelPool
from ..backends.local.workers.pool import WorkerPool
from ..errors import InputError, first_line
from ..files import locked
from ..report.terminal import printable
from ..runs.finished import Run
from ..runs.runner import Job, run_study
from ..runs.store.manifest import under_runs
from ..runs.store.provenance import checked_seed, versions
from ..runs.study import Study
from ..runs.subjects import subjects
from .folder import held_audit, new_audit, plan_of, run_name, write_audit
from .plan import Plan, chosen_experiments, make_plan
from .verdicts import TONES, Audit, judged_together


@overload
def audit(model: Any, *, dry_run: Literal[True], **options: Any) -> Plan: ...
@overload
def audit(model: Any, **options: Any) -> Audit: ...
def audit(
    model: Any,
    *,
    out: str | Path | None = None,
    minutes: float | None = None,
    only: Sequence[str] | str | None = None,
    seed: int = 0,
    dry_run: bool = False,
    progress: bool = True,
    workers: int = 1,
    address: str | None = None,
    **load_options: Any,
) -> Audit | Plan:
    """Run every experiment, or `only` some, at sizes that fit into `minutes`; or resume that if `out` holds part of it.

    An experiment that fails is listed in the result's `failures`, and the others go on. With `dry_run`, nothing is
    written, and the result is the plan. Further keywords go to `load`.
    """
    with WorkerPool(workers, address) as pool:
        return run_audit(model, minutes, only, Job(out, seed, dry_run, progress, pool, load_options))


def run_audit(source: Any, minutes: float | None, only: Sequence[str] | str | None, job: Job) -> Audit | Plan:
    if minutes is not None and not (isinstance(minutes, Real) and 0 < minutes < math.inf):
        raise InputError(f"The budget is a number of minutes above zero, not {minutes!r}.")
    console = Console(stderr=True, quiet=not job.progress, soft_wrap=True)
    job = replace(job, seed=checked_seed(job.seed or 0))
    folder, manifest = _planned(source, minutes, chosen_experiments(only), job, console)
    plan = plan_of(manifest)
    if job.dry_run:
        return plan
    for line in repr(plan).splitlines():
        console.print(printable(line))
    with locked(folder):
        manifest = (held_audit(folder, manifest) or manifest) | {"failures": {}}
        write_audit(folder, manifest)
        auditor = _Auditor(source, folder, manifest, job, console)
        for name in manifest["parts"]:
            auditor.run(name)
        auditor.press()
        finished = judged_together(folder, manifest, auditor.runs)
        finished.write_report()
    return finished


def _planned(
    source: Any, minutes: float | None, names: list[str], job: Job, console: Console
) -> tuple[Path, dict[str, Any]]:
    """A resumed audit keeps its plan, however fast the machine is now."""
    if isinstance(source, list | tuple):
        raise InputError(
            "An audit takes one model. Audit each, and set them side by side with `introspect report A B`."
        )
    wanted: dict[str, Any] = {"seed": job.seed, "settings": {"minutes": minutes and float(minutes), "only": names}}
    if job.out is not None:  # as far as it can be known before a model is downloaded
        held_audit(Path(job.out).expanduser(), wanted)
    with ModelPool(subjects(Study(names[0]), source, job.load, None, wanted["seed"])) as models:
        (subject,) = models.subjects
        model = models.model(subject)
        about = subject.about
        folder = Path(job.out or under_runs("audit", model.name, wanted, model.identity)).expanduser()
        if held := held_audit(folder, about | wanted):
            return folder, held
        console.print("Counting the trials, and timing the model.")
        plan = make_plan(model, states_a_second(model) * job.workers.speedup(model), names, minutes, wanted["seed"])
    return folder, new_audit(about | wanted | {"versions": versions()}, plan)


@dataclass
class _Auditor:
    source: Any
    folder: Path
    manifest: dict[str, Any]
    job: Job
    console: Console
    runs: dict[str, Run] = field(default_factory=dict)

    def run(self, experiment: str, tone: str | None = None) -> None:
        name = run_name(experiment, tone)
        settings = self.manifest["parts"][experiment]["settings"]
        job = replace(self.job, out=self.folder / name)
        try:
            finished = run_study(Study(experiment), self.source, settings | {"pressure": tone}, job)
        except OSError:  # such as a full disk, which the next one would meet too
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {first_line(error)}"
            self.manifest["failures"][name] = reason
            self.console.print(printable(f"{name} failed, and the others go on. {reason}"))
        else:
            assert isinstance(finished, Run)
            self.runs[name] = finished
            self.console.print(f"{name} is done.", markup=False)
        write_audit(self.folder, self.manifest)

    def press(self) -> None:
        """Every supported claim meets the first tone, and the further ones as far as the plan's time goes."""
        plan = plan_of(self.manifest)
        supported = [
            name
            for name, run in self.runs.items()
            if any(each.verdict == "supported" and each.about.pressed for each in run.findings)
        ]
        left = plan.pressure_seconds
        for tone, name in product(TONES, supported):
            cost = plan.parts[name].seconds
            if tone == TONES[0] or cost <= left:
                self.run(name, tone)
                left -= cost
