"""What the report shows for each task: the paper's descriptive figures, and the comparison of the models."""

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import GRAMMAR, WORDS


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    tasks = [task for task in (GRAMMAR, WORDS) if task.was_run(table)]
    sections = []
    for task in tasks:
        comparison = task.compare(table)
        summary = _direct_against_prompted(task, comparison, task.rows(table))
        sections.append(cross_model.task_section(task, comparison, summary))

    counts = " and ".join(f"{task.rows(table)['item'].nunique():,} pairs for {task.title.lower()}" for task in tasks)
    notes = table[table["stage"] == "left out"].to_dict("records")
    left_out = "; ".join(f"{note['count']:,} {note['task']} pairs that {note['text']}" for note in notes)
    about = f"There are {counts}, each asked in every wording, keying and order. "
    about += f"Left out: {left_out}." if left_out else "No pair was left out."
    kinds = cross_model.kinds_table(cross_model.Models(table))
    return kit.Exhibits(about, sections, [kinds], ("model", "task", "group", "keying"))


def _direct_against_prompted(
    task: cross_model.Task, comparison: cross_model.Comparison, rows: pd.DataFrame
) -> kit.Table:
    models = comparison.models
    direct = cross_model.direct(rows, models)
    prompted = cross_model.prompted(rows, models)
    reverse = cross_model.prompted(rows, models, -1)
    has_answer = cross_model.scored_pairs(rows)["has_answer"].to_numpy(bool)
    summary = pd.DataFrame(
        {
            "model": models.labels,
            "direct": _accuracy(direct[:, has_answer]),
            "prompted": _accuracy(prompted[..., has_answer]),
            "reversed": _accuracy(reverse[..., has_answer]),
            "kappa": [_mean_kappa(scores, said) for scores, said in zip(direct, prompted, strict=True)],
            "r": comparison.population.whole.own["asked"],
        }
    )
    caption = (
        "The first three are accuracies, over the pairs that have a right answer. Cohen's kappa is between the direct "
        "and the prompted choice, and r between their log-odds. Each is a mean over the wordings."
    )
    title = f"{task.title}: direct against prompted"
    return kit.Table(title, caption, summary, task.prefixed("accuracy"), in_terminal=len(summary))


def _accuracy(margins: kit.Floats) -> kit.Floats:
    """For each model. A tie counts half."""
    signs = pd.DataFrame(np.sign(margins).reshape(len(margins), -1))
    return (signs.mean(axis=1).to_numpy() + 1) / 2


def _mean_kappa(scores: kit.Floats, by_wording: kit.Floats) -> float:
    return float(np.mean([kit.stats.kappa(scores > 0, said > 0) for said in by_wording]))
