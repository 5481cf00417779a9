"""The figures and tables that show a task across models."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...errors import InputError
from ...evidence.advantage import self_advantage
from ...evidence.exhibits import Exhibit, Matrix, Scatter, Section, Table
from ...evidence.findings import Finding
from .models import Models
from .tasks import Comparison, Task

_LEAST_SPREAD = 0.1  # of similarity, for a line to be drawn
_PARTS_BY_MODEL = {"own": "with itself", "tracking": "tracks", "lead": "lead"}


def task_section(task: Task, comparison: Comparison, first: Exhibit) -> Section:
    """A task's part of the report: the experiment's own exhibit, then each model, then each pair of models."""
    shown = [first]
    if comparison.informative.any():
        shown.append(_by_model(task, comparison))
        if len(comparison.models.names) > 1:
            shown += _by_pair(task, comparison)
    return Section(task.name or "prediction", task.title, shown, _scope(comparison))


def _scope(comparison: Comparison) -> str:
    population = comparison.population
    scope = (
        "A claim that reports follow behaviour is a mean over these models, twins aside. A claim about what is "
        "particular to a model rests on the first one and its twins alone. Other pairs are only shown."
    )
    left_out = [comparison.models.labels[model] for model in np.flatnonzero(~population.answering)]
    if left_out:
        scope += (
            " Left out of the verdicts for not keeping the answer format, or for too few usable items: "
            f"{'; '.join(left_out)}."
        )
    return scope


def _by_model(task: Task, comparison: Comparison) -> Table:
    population = comparison.population
    labels = comparison.models.labels
    estimates = population.by_model()
    nearest = dict(zip(*population.neighbours(), strict=True))
    rows = []
    for model, label in enumerate(labels):
        row = {"model": label}
        if task.has_format:
            row["answer mass"] = f"{comparison.mass[model]:.2f}"
        for part, title in _PARTS_BY_MODEL.items():
            if f"{part} {model}" in estimates:
                row[title] = str(estimates[f"{part} {model}"])
        if model in nearest:
            row["nearest"] = f"{labels[nearest[model]]} ({population.whole.similarity[model, nearest[model]]:.2f})"
        rows.append(row)
    caption = (
        "Each model's agreement with itself when asked, before any control, and how it compares with its nearest "
        "neighbour, whose similarity is in brackets. These intervals are over items and wordings."
    )
    return Table(f"{task.title}: each model", caption, pd.DataFrame(rows).fillna(""))


def _by_pair(task: Task, comparison: Comparison) -> list[Exhibit]:
    labels = comparison.models.labels
    whole = comparison.population.whole
    pairs = pd.DataFrame(
        {
            "meta_model": np.repeat(labels, len(labels)),
            "direct_model": np.tile(labels, len(labels)),
            "kind": comparison.models.kinds.ravel(),
            "similarity": whole.similarity.ravel(),
            "agreement": whole.agreement.ravel(),
        }
    )
    matrix = pd.DataFrame(whole.agreement, labels, labels).rename_axis(index="who reports", columns="on whom")
    caption = (
        "A model that knew itself best would show on the diagonal. A row shows a good reporter, and a column a "
        "model that is easy to report on."
    )
    shown: list[Exhibit] = [Matrix(f"{task.title}: agreement", caption, matrix, task.unit)]
    if comparison.population.has_similarity:
        shown += [_against_similarity(task, pairs), *_regression(task, pairs)]
    return [*shown, Table(f"{task.title}: every pair", "", pairs, task.prefixed("pairs"), folded=True)]


def _against_similarity(task: Task, pairs: pd.DataFrame) -> Scatter:
    others = pairs[pairs["kind"] != "self"]
    line = None
    if np.ptp(others["similarity"]) >= _LEAST_SPREAD:
        slope, intercept = np.polyfit(others["similarity"], others["agreement"], 1)
        line = (intercept, slope)
    self_first = pairs.sort_values("kind", key=lambda kinds: kinds != "self", kind="stable")
    return Scatter(
        f"{task.title}: agreement against similarity",
        "Each point is an ordered pair. A self-advantage puts the self pairs above the line, which is fitted "
        "to the other pairs.",
        self_first[["similarity", "agreement", "kind"]],
        line=line,
    )


def _regression(task: Task, pairs: pd.DataFrame) -> list[Table]:
    try:
        terms = self_advantage(pairs)
    except InputError:  # too few models to tell similarity from the kind of pair
        return []
    caption = (
        "The paper's fit, on every model, with self as the reference. No verdict rests on it. "
        "A self-advantage makes the kinds' terms negative. "
        "The intervals leave out one model at a time, and a term that rests on one model has none."
    )
    return [Table(f"{task.title}: the regression", caption, terms.reset_index(), task.prefixed("regression"))]


def kinds_table(models: Models) -> Table:
    """How each two models are related, and how that is known."""
    pairs = models.pairs[models.numbers(models.pairs["model"]) < models.numbers(models.pairs["author"])]
    columns = {
        "model": pairs["model"].map(models.label),
        "and": pairs["author"].map(models.label),
        "kind": pairs["kind"],
        "from": pairs["known_from"],
    }
    return Table("The kind of each pair", "", pd.DataFrame(columns), "kinds", folded=True)


def verdicts_table(by_model: Mapping[str, Sequence[Finding]]) -> Table:
    """The findings that each model would have if it came first."""
    rows = [
        {
            "model": model,
            "claim": each.claim,
            "verdict": each.verdict,
            "naive": each.naive.value if each.naive else np.nan,
            "controlled": each.estimate,
            "low": each.low,
            "high": each.high,
        }
        for model, findings in by_model.items()
        for each in findings
    ]
    caption = "Each model is judged as if it came first, with no allowance for the number of models."
    return Table("The verdicts on each model", caption, pd.DataFrame(rows), "verdicts", whole=True)
