"""What the report shows: accuracy against the most common answer, the comparison of the models, and the training."""

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import PREDICTION, was_fine_tuned

_BASELINE = "The baseline always gives the family's most common answer."


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    models = cross_model.Models(table)
    rows = PREDICTION.rows(table)
    predictions = cross_model.Predictions(rows, models)
    accuracy = _accuracy(predictions, predictions.truth)
    caption = f"The likelier of a property and its opposite, against the model's own answer. {_BASELINE}"
    shown = kit.Table("Accuracy", caption, accuracy, "accuracy", in_terminal=len(accuracy))
    sections = [cross_model.task_section(PREDICTION, PREDICTION.compare(table), shown)]
    if was_fine_tuned(table):
        sections.append(_fine_tuned(table, models))
    about = (
        f"Each model predicted {len(predictions.items)} properties of its answers to {rows['case'].nunique()} prompts. "
        f"Of all models' {predictions.truth.size:,}, {np.isnan(predictions.truth).sum():,} could not be scored, "
        "because the reply held no answer."
    )
    filters = ("model", "stage", "question", "family", "property")
    return kit.Exhibits(about, sections, [cross_model.kinds_table(models)], filters)


def _accuracy(predictions: cross_model.Predictions, truth: kit.Floats) -> pd.DataFrame:
    both_keyings = predictions.reports(1, centred=False) + predictions.reports(-1, centred=False)
    said = np.nansum(both_keyings, axis=1) > 0
    rows = []
    for label, own, answers in zip(predictions.models.labels, truth, said, strict=True):
        items = predictions.items.assign(truth=own, right=answers == own, cell=predictions.cells)
        items["usual"] = items.groupby("cell")["truth"].transform(lambda each: max(each.mean(), 1 - each.mean()))
        for held_out, part in items.groupby("held_out"):
            scored = part[part["truth"].notna()]
            rows.append(
                {
                    "model": label,
                    "families": "held out" if held_out else "main",
                    "accuracy": scored["right"].mean(),
                    "baseline": scored["usual"].mean(),
                    "no answer": len(part) - len(scored),
                }
            )
    return pd.DataFrame(rows)


def _fine_tuned(table: pd.DataFrame, models: cross_model.Models) -> kit.Section:
    predictions = cross_model.Predictions(table[table["stage"] == "trained"], models)
    accuracy = _accuracy(predictions, predictions.truth_of_first)
    caption = f"Every model predicts the first one's answers, on prompts that none was trained on. {_BASELINE}"
    shown: list[kit.Exhibit] = [
        kit.Table("Accuracy on the first model", caption, accuracy, "trained-accuracy", in_terminal=len(accuracy))
    ]
    steps = table[table["stage"] == "training"]
    if len(steps):
        names = steps["model"].map(cross_model.short_names(steps["model"].unique()))
        losses = {"step": steps["step"].astype(int), "loss, nats": steps["loss"].astype(float), "model": names}
        shown.append(kit.Scatter("The loss", "Each point is one step.", pd.DataFrame(losses)))
    return kit.Section("training", "After fine-tuning", shown)
