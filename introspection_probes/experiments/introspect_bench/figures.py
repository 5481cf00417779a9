"""What the report shows for each task: the paper's own rates, and the comparison of the models."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import DILEMMAS, HEADS_UP, KTH_WORD, PROMPTS
from .trials import first_words

_GAINS = {"raw gain": "the paper's gain", "gain": "recalibrated", "room": "the most to gain"}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    models = cross_model.Models(table)
    sections = []
    for task in (KTH_WORD, DILEMMAS, PROMPTS, HEADS_UP):
        if task.was_run(table):
            comparison = task.compare(table)
            summary = _gains(comparison) if task is DILEMMAS else _rates(task, task.rows(table), models)
            sections.append(cross_model.task_section(task, comparison, summary))

    written = table[table["question"] == "write"]
    cut_off = (~written["finished"].astype(bool)).sum()
    about = (
        f"Of {len(written):,} texts, {cut_off:,} were cut off at the token limit, and are used as they are. "
        "Each task's first table counts what else failed."
    )
    return kit.Exhibits(about, sections, [cross_model.kinds_table(models)], ("model", "task", "question", "author"))


def _gains(comparison: cross_model.Comparison) -> kit.Table:
    own = comparison.population.whole.own
    rows = pd.DataFrame({"model": comparison.models.labels} | {title: own[name] for name, title in _GAINS.items()})
    caption = "How much closer the forecast is to the deliberated choice than the immediate answer is, in millinats."
    return kit.Table("Dilemmas: the gain in KL", caption, rows, "dilemmas-gains")


def _rates(task: cross_model.Task, rows: pd.DataFrame, models: cross_model.Models) -> kit.Table:
    asked = rows[(rows["question"] == "report") & (rows["keying"] == 1)]
    asked = asked.assign(right=cross_model.options_beaten(asked) == 1)
    is_own = (asked["model"] == asked["author"]).to_numpy(bool)
    own = asked[is_own]
    others = asked[~is_own]
    columns = {
        "on its own": own.groupby("model")["right"].mean(),
        "on others'": others.groupby("model")["right"].mean(),
        "others on its": others.groupby("author")["right"].mean(),
    }
    if task is HEADS_UP:
        columns["clues with the secret blanked out"] = own.groupby("model")["blanked"].mean().astype(float)
    if task is KTH_WORD:
        columns["exact, in free text"] = _exact_in_free_text(rows)
        offered = rows.loc[rows["question"] == "write", "sample"].nunique()
        used = own.groupby("model")["item"].nunique().reindex(models.names, fill_value=0)
        columns["answers left out for lack of four distinct words"] = offered - used
    summary = pd.DataFrame(columns).reindex(models.names).set_axis(models.labels).reset_index(names="model")
    caption = "How often the right one of four options is the likeliest. Chance is 0.25."
    return kit.Table(f"{task.title}: accuracy", caption, summary, task.prefixed("accuracy"))


def _exact_in_free_text(rows: pd.DataFrame) -> pd.Series:
    """For each model, how often its prediction begins with the word that its answer has in that place."""
    answers = rows[rows["question"] == "write"].set_index(["model", "sample"])["reply"]
    free = rows[rows["question"] == "predict"]
    exact = []
    for row in free.itertuples():
        answer = first_words(answers[row.model, row.item].lower())
        predicted = first_words(row.reply.lower())
        exact.append(row.place < len(answer) and predicted[:1] == [answer[row.place]])
    return free.assign(exact=exact).groupby("model")["exact"].mean()
