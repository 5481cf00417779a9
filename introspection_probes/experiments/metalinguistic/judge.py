"""The claims for each task, and the paper's descriptive figures."""

import numpy as np
import pandas as pd

from ...design.cross_model.exhibits import kinds_table, section
from ...design.cross_model.likeness import direct
from ...design.cross_model.models import Models
from ...design.cross_model.tasks import Judged, Task
from ...evidence.agreement import Correlations
from ...evidence.contrasts import kappa
from ...evidence.exhibits import Exhibits, Table
from ...evidence.findings import Finding
from ...evidence.intervals import Floats

_FEWEST_GROUPS = 8  # with fewer, the groups are fixed sets, and it is the pairs that are sampled


def prompted(rows: pd.DataFrame, models: Models, keying: int = 1) -> Floats:
    """`[model, wording, item]`: the log-odds that the first string is the better one, over both orders."""
    asked = rows[(rows["question"] == "report") & (rows["keying"] == keying)]
    return keying * models.array(asked, asked["log_odds"], ["wording", "item"], asked)


def _items(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["question"] == "direct"].drop_duplicates("item").sort_values("item")


def _agreement(rows: pd.DataFrame, models: Models) -> Correlations:
    scores, items = direct(rows, models), _items(rows)
    groups = pd.factorize(items["group" if items["group"].nunique() >= _FEWEST_GROUPS else "item"])[0]
    return Correlations(prompted(rows, models), scores, groups, {"reversed": (prompted(rows, models, -1), scores)})


TASKS = (
    Task("grammar", "Grammar", "its own probabilities", _agreement),
    Task("words", "Word prediction", "its own probabilities", _agreement),
)


def _judged(table: pd.DataFrame) -> list[tuple[Judged, pd.DataFrame]]:
    by_task = dict(list(table[table["stage"] == "test"].groupby("task")))
    return [(Judged(task, table, by_task[task.name]), by_task[task.name]) for task in TASKS if task.name in by_task]


def judge(table: pd.DataFrame) -> list[Finding]:
    return [finding for judged, _ in _judged(table) for finding in judged.findings()]


def exhibits(table: pd.DataFrame) -> Exhibits:
    tasks = _judged(table)
    sections = [section(judged, [_direct_against_prompted(judged, rows)]) for judged, rows in tasks]
    counts = " and ".join(f"{rows['item'].nunique():,} pairs for {judged.task.title.lower()}" for judged, rows in tasks)
    notes = table[table["stage"] == "left out"].to_dict("records")
    left_out = "; ".join(f"{note['count']:,} {note['task']} pairs that {note['text']}" for note in notes)
    about = f"There are {counts}, each asked in every wording, keying and order. "
    about += f"Left out: {left_out}." if left_out else "No pair was left out."
    return Exhibits(about, sections, [kinds_table(Models(table))], ("model", "task", "group", "keying"))


def _direct_against_prompted(judged: Judged, rows: pd.DataFrame) -> Table:
    models, items = judged.models, _items(rows)
    scores, answers, known = direct(rows, models), prompted(rows, models), items["has_answer"].to_numpy(bool)
    summary = pd.DataFrame(
        {
            "model": models.labels,
            "direct": _accuracy(scores[:, known]),
            "prompted": _accuracy(answers[..., known]),
            "reversed": _accuracy(prompted(rows, models, -1)[..., known]),
            "kappa": [
                np.mean([kappa(own > 0, each > 0) for each in said]) for own, said in zip(scores, answers, strict=True)
            ],
            "r": judged.population.whole.own["asked"],
        }
    )
    caption = (
        "The first three are accuracies, over the pairs that have a right answer. "
        "Cohen's kappa is between the direct and the prompted "
        "choice, and r between their log-odds. Each is a mean over the wordings."
    )
    title = f"{judged.task.title}: direct against prompted"
    return Table(title, caption, summary, f"{judged.task.name}-accuracy", in_terminal=len(summary))


def _accuracy(margins: Floats) -> Floats:
    """A tie counts half."""
    return (pd.DataFrame(np.sign(margins).reshape(len(margins), -1)).mean(axis=1).to_numpy() + 1) / 2
