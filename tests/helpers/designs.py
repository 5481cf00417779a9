"""An experiment's default trials on a tiny model, with their exact prompts and no read-outs."""

from functools import cache

import tiny

from introspection_probes.backends.local.models import ModelPool, Subject
from introspection_probes.backends.local.rows import describe
from introspection_probes.design.lab import as_table
from introspection_probes.experiments import find
from introspection_probes.runs.runner import dry_run_of


@cache
def design(name, **given):
    """At one layer, and at most two doses: the other cells differ only in those numbers."""
    given = {"layers": [1], **({} if name == "intentional-control" else {"doses": [0.5, 1.0]}), **given}
    experiment = find(name)
    loaded = {"first": tiny.model(), "second": tiny.model("gpt2")}
    subjects = [Subject(role, role, lambda role=role: loaded[role]) for role in list(loaded)[: experiment.models]]
    rows = []
    with ModelPool(subjects) as models:
        settings = experiment.settings.parse(given).for_model(loaded["first"])
        for subject, step in dry_run_of(experiment, settings, models, seed=0).steps:
            described = describe(models.model(subject), step.request, step.items, {"role": subject.role})
            rows += [row | {"answers": list(item.answers)} for item, row in described]
    return as_table(rows).drop_duplicates("id")
