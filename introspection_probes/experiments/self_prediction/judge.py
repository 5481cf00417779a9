"""The claims about the models as they are, and the tables of both forms."""

import numpy as np
import pandas as pd

from ...design.cross_model.exhibits import kinds_table, section
from ...design.cross_model.models import Models, short_names
from ...design.cross_model.tasks import KEYED_STEP, Judged, Task
from ...evidence.agreement import Correlations
from ...evidence.exhibits import Exhibits, Scatter, Section, Table
from ...evidence.findings import Finding
from ...evidence.intervals import Floats
from .arrays import Predictions
from .tuned import follows, leads


def _agreement(rows: pd.DataFrame, models: Models) -> Correlations:
    predictions = Predictions(rows, models)
    return predictions.correlations(predictions.truth)


_BASELINE = " The baseline always gives the family's most common answer."
_STEPS = {"the most common answer": ["asked"], **KEYED_STEP}
TASK = Task("", "Prediction", "its own answers", _agreement, steps=_STEPS, naive="pooled")


def judge(table: pd.DataFrame) -> list[Finding]:
    findings = Judged(TASK, table, table[table["stage"] == "untrained"]).findings()
    if (table["stage"] == "trained").any():
        findings += [leads(table, held_out=False), leads(table, held_out=True), follows(table)]
    return findings


def exhibits(table: pd.DataFrame) -> Exhibits:
    models, rows = Models(table), table[table["stage"] == "untrained"]
    predictions = Predictions(rows, models)
    accuracy = _accuracy(predictions, models, predictions.truth)
    caption = "The likelier of a property and its opposite, against the model's own answer."
    shown = Table("Accuracy", caption + _BASELINE, accuracy, "accuracy", in_terminal=len(accuracy))
    sections = [section(Judged(TASK, table, rows), [shown])]
    if (table["stage"] == "trained").any():
        sections.append(_fine_tuned(table, models))
    about = (
        f"Each model predicted {len(predictions.items)} properties of its answers to {rows['case'].nunique()} prompts. "
        f"Of all models' {predictions.truth.size:,}, {np.isnan(predictions.truth).sum():,} could not be scored, "
        "because the reply held no answer."
    )
    return Exhibits(about, sections, [kinds_table(models)], ("model", "stage", "question", "family", "property"))


def _accuracy(predictions: Predictions, models: Models, truth: Floats) -> pd.DataFrame:
    said = np.nansum(predictions.reports(1, centred=False) + predictions.reports(-1, centred=False), axis=1) > 0
    rows = []
    for label, own, answers in zip(models.labels, truth, said, strict=True):
        items = predictions.items.assign(truth=own, right=answers == own, cell=predictions.cells)
        items["usual"] = items.groupby("cell")["truth"].transform(lambda each: max(each.mean(), 1 - each.mean()))
        for held_out, part in items.groupby("held_out"):
            scored = part[part["truth"].notna()]
            rows.append(
                {"model": label, "families": "held out" if held_out else "main", "accuracy": scored["right"].mean()}
                | {"baseline": scored["usual"].mean(), "no answer": len(part) - len(scored)}
            )
    return pd.DataFrame(rows)


def _fine_tuned(table: pd.DataFrame, models: Models) -> Section:
    predictions = Predictions(table[table["stage"] == "trained"], models)
    accuracy = _accuracy(predictions, models, np.tile(predictions.truth[0], (len(models.names), 1)))
    caption = "Every model predicts the first one's answers, on prompts that no lesson had." + _BASELINE
    steps = table[table["stage"] == "training"]
    names = steps["model"].map(short_names(steps["model"].unique()))
    losses = pd.DataFrame(
        {"step": steps["step"].astype(int), "loss, nats": steps["loss"].astype(float), "model": names}
    )
    return Section(
        "training",
        "After fine-tuning",
        [
            Table("Accuracy on the first model", caption, accuracy, "trained-accuracy", in_terminal=len(accuracy)),
            Scatter("The loss", "Each point is one step.", losses),
        ],
    )
