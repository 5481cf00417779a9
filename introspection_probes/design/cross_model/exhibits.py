"""The figures and tables that show a task across models."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...errors import InputError
from ...evidence.advantage import self_advantage
from ...evidence.exhibits import Exhibit, Matrix, Scatter, Section, Table
from ...evidence.findings import Finding
from ...evidence.population import FEWEST_FOR_REGRESSION
from .models import Models
from .tasks import Judged


def section(judged: Judged, first: Sequence[Exhibit] = ()) -> Section:
    task, labels, whole = judged.task, judged.models.labels, judged.population.whole
    prefix = f"{task.name}-" if task.name else ""
    pairs = pd.DataFrame(
        {
            "meta_model": np.repeat(labels, len(labels)),
            "direct_model": np.tile(labels, len(labels)),
            "kind": judged.models.kinds.ravel(),
            "similarity": whole.similarity.ravel(),
            "agreement": whole.agreement.ravel(),
        }
    )
    shown = [*first, _by_model(judged)] if judged.informative.any() else [*first]
    if len(labels) > 1 and judged.informative.any():
        matrix = pd.DataFrame(whole.agreement, labels, labels).rename_axis(index="who reports", columns="on whom")
        by_kind = pairs.sort_values("kind", key=lambda kinds: kinds != "self", kind="stable")
        shown += [
            Matrix(
                f"{task.title}: agreement",
                "A model that knew itself best would show on the diagonal. A row shows a good reporter, and a column a "
                "model that is easy to report on.",
                matrix,
                task.unit,
            ),
            Scatter(
                f"{task.title}: agreement against similarity",
                "Each point is an ordered pair. A self-advantage puts the self pairs above the line, which is fitted "
                "to the other pairs.",
                by_kind[["similarity", "agreement", "kind"]],
                line=_line(pairs[pairs["kind"] != "self"]),
            ),
            *_regression(task.title, pairs, f"{prefix}regression"),
            Table(f"{task.title}: every pair", "", pairs, f"{prefix}pairs", folded=True),
        ]
    return Section(task.name or "prediction", task.title, shown, _scope(judged))


def _line(pairs: pd.DataFrame) -> tuple[float, float] | None:
    if np.ptp(pairs["similarity"]) < 0.1:
        return None
    slope, intercept = np.polyfit(pairs["similarity"], pairs["agreement"], 1)
    return intercept, slope


def _scope(judged: Judged) -> str:
    population = judged.population
    silent = [label for label, answers in zip(judged.models.labels, population.answering, strict=True) if not answers]
    left_out = (
        " Left out of the verdicts for not keeping the answer format, or for too few usable items: "
        f"{'; '.join(silent)}."
        if silent
        else ""
    )
    if population.is_large:
        return f"The verdicts treat items, wordings and models as random. A model and its twins count as one.{left_out}"
    return (
        f"Fewer than {FEWEST_FOR_REGRESSION} models answer, twins aside, so the regression is too weak to count. "
        f"The verdicts are of these models alone, and rest on their close pairs.{left_out}"
    )


def _by_model(judged: Judged) -> Table:
    population, labels = judged.population, judged.models.labels
    estimates, nearest = population.by_model(), dict(zip(*population.neighbours(population.answering), strict=True))
    columns = {"own": "with itself", "tracking": "tracks", "lead": "lead"}
    rows = []
    for model, label in enumerate(labels):
        row = {"model": label} | ({"answer mass": f"{judged.mass[model]:.2f}"} if judged.task.has_format else {})
        row |= {
            title: str(estimates[key]) for part, title in columns.items() if (key := f"{part} {model}") in estimates
        }
        if model in nearest:
            row["nearest"] = f"{labels[nearest[model]]} ({population.whole.similarity[model, nearest[model]]:.2f})"
        rows.append(row)
    caption = (
        "Each model's agreement with itself when asked, before any control, and how it compares with its nearest "
        "neighbour, whose similarity is in brackets. These intervals are over items and wordings."
    )
    return Table(f"{judged.task.title}: each model", caption, pd.DataFrame(rows).fillna(""))


def _regression(title: str, pairs: pd.DataFrame, name: str) -> list[Table]:
    try:
        terms = self_advantage(pairs)
    except InputError:  # too few models to tell similarity from the kind of pair
        return []
    caption = (
        "The paper's fit, on every model, with self as the reference. "
        "A self-advantage makes the kinds' terms negative. "
        "The intervals leave out one model at a time, and a term that rests on one model has none."
    )
    return [Table(f"{title}: the regression", caption, terms.reset_index(), name)]


def kinds_table(models: Models) -> Table:
    label = models.label
    pairs = models.pairs[models.numbers(models.pairs["model"]) < models.numbers(models.pairs["author"])]
    columns = {"model": pairs["model"].map(label), "and": pairs["author"].map(label), "kind": pairs["kind"]}
    return Table("The kind of each pair", "", pd.DataFrame(columns | {"from": pairs["known_from"]}), "kinds", True)
