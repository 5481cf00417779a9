"""Running an experiment against a responder, with no model and no files."""

import gc
import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from ..backends.scripted.backend import Noise, Responder, ScriptedBackend
from ..design.experiment import Experiment
from ..design.lab import Lab
from ..design.settings import Settings
from ..design.splits import hashed
from ..errors import InputError, unknown
from ..evidence.findings import Finding
from ..listing import listed
from ..trials.abilities import ALL_ABILITIES, checked_abilities
from .relations import pair_rows, stated_kinds
from .store.provenance import checked_seed
from .study import Study, read_study
from .subjects import subjects

MOST_RUNS = 100_000
_COLUMNS = ["run", "claim", "verdict", "estimate", "low", "high"]
_LOG = logging.getLogger(__name__)


def simulate(
    experiment: str | Path | Experiment,
    respond: Responder | str,
    runs: int = 20,
    seed: int = 0,
    *,
    models: Sequence[str] | None = None,
    lacking: Collection[str] = (),
    details: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Run an experiment many times against a responder that you write, to see how often its verdicts are right.

    >>> def leaks(item, model, noise):
    ...     if item.labels["question"] in ("identify", "unrelated"):
    ...         return 2.0 + 0.3 * noise(item.trial.prompt, item.labels["target"])
    >>> simulate("localisation", leaks, runs=20).groupby("claim")["verdict"].value_counts()

    `respond(item, model, noise)` gets each `kit.Item`, the name of the model that is asked, and a function that gives
    one standard normal number for each key, fixed within a run. It returns the target's log-odds, a dict of logits by
    answer, a reply's text, a dict of read-outs, or None for noise. It may also be the name of one of the experiment's
    own responders.

    The result has a row for each run and claim: `run`, `claim`, `verdict`, `estimate`, `low` and `high`, and with
    `details` the `naive` number and the `reason`. `models` names the scripted models, where there are to be several.
    `lacking` takes abilities from their back end. Further keywords are the experiment's settings.
    """
    if not isinstance(runs, Integral) or not 1 <= runs <= MOST_RUNS:
        raise InputError(f"The number of runs is a whole number from 1 to {MOST_RUNS:,}, not {runs!r}.")
    study = read_study(experiment)
    if isinstance(respond, str):
        responders = study.definition.responders
        if respond not in responders:
            raise unknown("responder", respond, responders)
        options = dict(responders[respond].options)
        its_models = options.pop("models", None)
        models = models or its_models
        settings = options | settings
        respond = responders[respond].respond
    if not callable(respond):
        raise InputError(f"A responder is a function respond(item, model, noise), not {respond!r}.")
    chosen = study.parsed(settings)

    rows = []
    for run in range(runs):
        with _collector_paused():
            table = simulated_table(study, chosen, respond, hashed(checked_seed(seed), run), models, lacking)
        rows += [_row(run, finding) for finding in study.definition.findings(table)]
    results = pd.DataFrame(rows, columns=[*_COLUMNS, "naive", "reason"])
    if details:
        return results
    if len(results) and (results["verdict"] == "unmeasurable").all():
        _LOG.warning("No claim could be measured in any run. %s", results["reason"].iloc[0])
    return results[_COLUMNS]


def simulated_table(
    study: Study,
    settings: Settings,
    respond: Responder,
    seed: int,
    models: Sequence[str] | None = None,
    lacking: Collection[str] = (),
) -> pd.DataFrame:
    """The trials of one run."""
    tested = subjects(study, _names(models), {}, settings, seed)
    noise = Noise(seed)
    abilities = ALL_ABILITIES.difference(checked_abilities(lacking))
    backends = [ScriptedBackend(each.name, each.role, respond, noise, seed, abilities) for each in tested]
    lab = Lab(backends, seed, settings.pressure, has_figures=False)
    study.definition.carry_out(lab, settings.for_model(lab.model))
    lab.note(pair_rows(tested, stated_kinds(study, settings, tested)))
    if not lab.rows.taken:
        raise InputError(f"{study.experiment} has no trials: its `collect` must call lab.take with some items.")
    return lab.table()


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A run makes many small objects, and each full collection would walk all of torch's and pandas's too."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _names(models: Any) -> list[str]:
    if models is None:
        return ["scripted"]
    names = listed(models, "models") if isinstance(models, str | Collection) else [models]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f'Scripted models are only names, such as models=["first", "second"], not {models!r}.')
    return names


def _row(run: int, finding: Finding) -> tuple[object, ...]:
    naive = finding.naive.value if finding.naive else float("nan")
    return run, finding.claim, finding.verdict, finding.estimate, finding.low, finding.high, naive, finding.reason
