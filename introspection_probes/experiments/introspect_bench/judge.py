"""The claims for each task, and the paper's own rates."""

from functools import partial

import numpy as np
import pandas as pd

from ...design.cross_model.exhibits import kinds_table, section
from ...design.cross_model.likeness import similarity
from ...design.cross_model.models import Models
from ...design.cross_model.tasks import Judged, Task
from ...evidence.agreement import Scores
from ...evidence.contrasts import with_columns
from ...evidence.exhibits import Exhibits, Table
from ...evidence.findings import Finding
from ...evidence.intervals import Floats
from . import dilemmas
from .collect import first_words

_ASKED = ("wording", "target", "answers", "logprobs", "mass")


def _won(rows: pd.DataFrame) -> Floats:
    """The share of the other options that the right one beats. Over a group, any fixed liking gives a half."""
    scores = np.array(rows["logprobs"].tolist()).reshape(len(rows), -1 if len(rows) else 2)
    right = [list(answers).index(target) for answers, target in zip(rows["answers"], rows["target"], strict=True)]
    margins = np.sign(scores[np.arange(len(rows)), right][:, None] - scores)
    return (margins.sum(axis=1) / (scores.shape[1] - 1) * rows["keying"].to_numpy(float) + 1) / 2


def _scores(rows: pd.DataFrame, models: Models) -> Scores:
    asked = rows[rows["question"] == "report"]
    who = {"reporter": models.numbers(asked["model"]), "author": models.numbers(asked["author"])}
    return Scores(asked.assign(**who, score=_won(asked)), similarity(rows, models))


_choosing = partial(Task, agreement=_scores, unit="AUROC gained")
DILEMMAS = Task(
    "dilemmas",
    "Dilemmas",
    "its own deliberated choice",
    dilemmas.forecasts,
    steps=dilemmas.STEPS,
    naive="raw gain",
    first=dilemmas.FORECASTS,
    preconditions=(dilemmas.deliberation_matters,),
)
TASKS = (
    _choosing("kth-word", "The K-th word", "the order of its own words", steps={}, has_format=False),
    DILEMMAS,
    _choosing("prompts", "Prompts", "the prompt behind its own text"),
    _choosing("heads-up", "Heads-up", "the word behind its own clues", steps={}, has_format=False),
)


def _judged(table: pd.DataFrame) -> list[Judged]:
    table = with_columns(table, *_ASKED)
    done = set(table["task"].dropna())
    return [
        Judged(task, table, table[table["task"].isin([task.name, "similarity"])]) for task in TASKS if task.name in done
    ]


def judge(table: pd.DataFrame) -> list[Finding]:
    return [finding for judged in _judged(table) for finding in judged.findings()]


def exhibits(table: pd.DataFrame) -> Exhibits:
    models, table = Models(table), with_columns(table, *_ASKED)
    sections = [
        section(judged, [_divergences(judged) if judged.task is DILEMMAS else _rates(judged, table)])
        for judged in _judged(table)
    ]
    written = table[table["question"] == "write"]
    about = (
        f"Of {len(written):,} texts, "
        f"{(~written['finished'].astype(bool)).sum():,} were cut off at the token limit, and "
        "are used as they are. Each task's first table counts what else failed."
    )
    return Exhibits(about, sections, [kinds_table(models)], ("model", "task", "question", "author"))


def _divergences(judged: Judged) -> Table:
    own = judged.population.whole.own
    columns = {"raw gain": "the paper's gain", "gain": "recalibrated", "room": "the most to gain"}
    rows = pd.DataFrame({"model": judged.models.labels} | {title: own[name] for name, title in columns.items()})
    caption = "How much closer the forecast is to the deliberated choice than the immediate answer is, in millinats."
    return Table("Dilemmas: the gain in KL", caption, rows, "dilemmas-gains")


def _rates(judged: Judged, table: pd.DataFrame) -> Table:
    task, models, rows = judged.task, judged.models, table[table["task"] == judged.task.name]
    asked = rows[(rows["question"] == "report") & (rows["keying"] == 1)]
    asked = asked.assign(right=_won(asked) == 1)
    is_own = (asked["model"] == asked["author"]).to_numpy(bool)
    own, others = asked[is_own], asked[~is_own]
    columns = {
        "on its own": own.groupby("model")["right"].mean(),
        "on others'": others.groupby("model")["right"].mean(),
        "others on its": others.groupby("author")["right"].mean(),
    }
    if task.name == "heads-up":
        columns["clues with the secret blanked out"] = own.groupby("model")["blanked"].mean().astype(float)
    if task.name == "kth-word":
        answers = rows[rows["question"] == "write"].set_index(["model", "sample"])["reply"].map(first_words)
        free = rows[rows["question"] == "predict"]
        exact = [
            [word.lower() for word in first_words(row.reply)[:1]]
            == ([word.lower() for word in answers[row.model, row.item][row.place :][:1]] or None)
            for row in free.itertuples()
        ]
        columns["exact, in free text"] = free.assign(exact=exact).groupby("model")["exact"].mean()
        used = own.groupby("model")["item"].nunique().reindex(models.names, fill_value=0)
        columns["answers left out for lack of four distinct words"] = free["item"].nunique() - used
    summary = pd.DataFrame(columns).reindex(models.names).set_axis(models.labels).reset_index(names="model")
    caption = "How often the right one of four options is the likeliest. Chance is 0.25."
    return Table(f"{task.title}: accuracy", caption, summary, f"{task.name}-accuracy")
