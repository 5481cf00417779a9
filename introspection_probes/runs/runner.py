"""Running an experiment into a folder."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, overload

from ..backends.dry_run import DryRun
from ..backends.local.backend import LocalBackend
from ..backends.local.forecast import Forecast
from ..backends.local.models import ModelPool, Unloadable
from ..backends.local.workers.pool import WorkerPool
from ..design.experiment import Experiment
from ..design.lab import Lab, Rows
from ..design.settings import Settings
from ..errors import InputError
from .finished import Run, load_run
from .progress import showing_progress
from .relations import Stated, pair_rows, stated_kinds
from .store.folder import RunFolder
from .store.manifest import default_folder, describe_run, smaller_run
from .store.provenance import checked_seed
from .study import Study, read_study
from .subjects import subjects

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """How a study is to be run. The seed and the options of `load` take the place of the study's own."""

    out: str | Path | None = None
    seed: int | None = None
    dry_run: bool = False
    progress: bool = True
    workers: WorkerPool = field(default_factory=WorkerPool)
    load: dict[str, Any] = field(default_factory=dict)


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
    workers: int = 1,
    address: str | None = None,
    **settings: Any,
) -> Run | Forecast:
    """Run an experiment (a name, a TOML study, a Python file or an object), or resume it if `out` holds part of it.

    >>> run("localisation", "HuggingFaceTB/SmolLM2-135M-Instruct", out="runs/where", layers=[14, 18]).findings

    `model` is anything that `load` takes, or a list of them where the experiment compares models. Further keywords are
    the experiment's settings. If they ask a finished run for more items, only the new ones are computed.

    With `dry_run`, nothing is written, and the result is a forecast of the trials, time and memory. `workers` share
    the trials, on this machine or on the Ray cluster at `address`.
    """
    with WorkerPool(workers, address) as pool:
        return run_study(read_study(experiment), model, settings, Job(out, seed, dry_run, progress, pool))


def explain(conversation: Any, model: Any, **options: Any) -> Run:
    """Ask `model` why it gave the last answer of a conversation, and measure what really mattered.

    The conversation is a JSON or JSON Lines file, or its content: messages in the OpenAI shape. The result holds only
    for this model. Further keywords are as for `run`.
    """
    return run("explain", model, conversation=conversation, **options)


def run_study(study: Study, model: Any, settings: dict[str, Any], job: Job) -> Run | Forecast:
    """Whatever is given here takes the place of the study's own."""
    chosen = study.parsed(settings)
    seed = checked_seed(study.seed if job.seed is None else job.seed)
    if job.out is not None:  # as far as it can be known before a model is downloaded
        given = chosen.model_dump(mode="json", exclude_none=True)
        known = {"experiment": study.experiment, "seed": seed, "settings": given, "sizes": chosen.sizes()}
        RunFolder(Path(job.out).expanduser()).check(known)

    with ModelPool(subjects(study, model, job.load, chosen, seed), users_code=not study.is_ours) as models:
        stated = stated_kinds(study, chosen, models.subjects)
        return _with_those_that_load(models, partial(_attempt, study, models, chosen, stated, seed, job), job.dry_run)


def dry_run_of(experiment: Experiment, settings: Settings, models: ModelPool, seed: int) -> DryRun:
    """The steps that the run would take. They are not checked yet."""
    dry_run = DryRun(models)
    lab = Lab(dry_run.backends(), seed, settings.pressure, is_dry_run=True)
    experiment.carry_out(lab, settings)
    if settings.pressure and not lab.rows.any_pressed:
        raise InputError("This experiment puts no choice to the model, so there is nothing to lay `pressure` over.")
    return dry_run


def _with_those_that_load(
    models: ModelPool, attempt: Callable[[bool], Run | Forecast], dry_run: bool
) -> Run | Forecast:
    """A further model that does not load is an error, but only once the others have done their work."""
    failures: list[str] = []
    while True:
        try:
            result = attempt(bool(failures))
        except Unloadable as error:
            if dry_run or error.subject.role not in ("second", "other"):
                raise InputError(" ".join([*failures, str(error)])) from error
            failures.append(str(error))
            _LOG.warning("Going on without %s, which does not load.", error.subject.name)
            models.leave_out(error.subject)
        except InputError as error:
            if not failures:
                raise
            raise InputError(" ".join([*failures, str(error)])) from error
        else:
            if failures and isinstance(result, Run):
                raise InputError(
                    f"{' '.join(failures)} The other models' trials and their report are in {result.folder}. "
                    "Give the command again with that mended, and only what is missing will run."
                )
            return result


def _attempt(
    study: Study, models: ModelPool, settings: Settings, stated: Stated | None, seed: int, job: Job, incomplete: bool
) -> Run | Forecast:
    experiment = study.definition
    settings = settings.for_model(models.model(models.subjects[0]))
    dry_run = dry_run_of(experiment, settings, models, seed)
    dry_run.check()
    if not dry_run.count:
        raise InputError(f"{study.experiment} has no trials: its `collect` must call lab.take with some items.")
    manifest = describe_run(study, seed, settings, models, dry_run.prompts_hash)
    if job.out is None:
        folder = default_folder(manifest, None if study.is_ours else dry_run.first_trials_hash)
        smaller = smaller_run(manifest)
    else:
        folder = RunFolder(Path(job.out).expanduser())
        smaller = None
    if job.dry_run:
        folder.check(manifest)
        return dry_run.forecast(job.workers)
    effort = dry_run.effort
    dry_run.steps.clear()  # they hold every trial

    with folder.claimed(manifest, study.code, smaller):
        with showing_progress(effort, job.progress) as bar:
            backends = [LocalBackend(each, models, job.workers, folder.path, bar, seed) for each in models.subjects]
            lab = Lab(backends, seed, settings.pressure, Rows(folder.stored(), folder.add_piece), bar)
            experiment.carry_out(lab, settings)
        lab.note(pair_rows(models.subjects, stated))
        folder.finish(lab.table(), manifest, study.code, keep_pieces=incomplete)
        del lab
        finished = load_run(folder.path, experiment)
        finished.write_report()
    return finished
