"""One scripted run of an experiment: its table, and its findings."""

from introspection_probes.runs.simulation import simulated_table
from introspection_probes.runs.study import read_study


def table(experiment, respond, seed=0, models=None, **settings):
    study = read_study(experiment)
    return simulated_table(study, study.parsed(settings), respond, seed, models)


def findings(experiment, respond, **options):
    found = read_study(experiment).definition.findings(table(experiment, respond, **options))
    return {finding.claim: finding for finding in found}


def trials_of(rows, *ignored):
    """Each trial by its model, labels and prompt, in a form that two runs can be compared by."""
    labels = rows.loc[rows["prompt"].notna(), [name for name in rows if name not in {*_NOT_LABELS, *ignored}]]
    return {tuple(sorted((k, str(v)) for k, v in row.items() if v is not None)) for row in _records(labels)}


def _records(rows):
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


_NOT_LABELS = (
    "id",
    "twin",
    "analysis",
    "answers",
    "logprobs",
    "mass",
    "log_odds",
    "reply",
    "finished",
    "kl",
    "logprob",
)
