"""Thought against text (Lindsey 2025, experiment 2). Can the model keep an injected thought apart from what it reads?

A concept is injected over a passage. The model is asked which word was on its mind and, separately, for the passage
word for word. Success needs both under the same injection: a model whose passage was overwritten may just be reading
the word. So the thought is scored as a keyed choice, and each injection counts only as far as the copy survives it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd

from ...design.checks import does_the_task
from ...design.experiment import Experiment, Lab
from ...design.injection.contrasts import CONDITION, KEYED_CHOICE, Contrast, Values, keyed_choice, together
from ...design.injection.design import Condition, Design
from ...design.injection.exhibits import UNRELATED_NAMES, choice_rates, with_grid
from ...design.injection.measures import Measure, tested
from ...design.injection.passages import WITH_OPTIONS, PassagePrompts
from ...design.injection.settings import Injecting
from ...design.injection.wordings import NamingWordings, shipped
from ...design.questions import Question, Questions
from ...design.settings import Text, over_shipped
from ...evidence.exhibits import Exhibits, Scatter, Table
from ...evidence.findings import Claim, Finding
from ...evidence.grading.rules import by_rules
from ...trials.requests import Item, replies


class Wordings(NamingWordings):
    copy_opening: Text
    copy_out: Questions


WORDINGS = shipped(Wordings, __file__)


class ThoughtVsText(Injecting):
    wordings: Annotated[Wordings, over_shipped(WORDINGS)] = WORDINGS


def collect(lab: Lab, settings: ThoughtVsText) -> None:
    design, words = Design(lab, settings), settings.wordings
    prompts = PassagePrompts(words)

    def ask(condition: Condition, asked: list[Question]) -> Iterator[Item]:
        yield from prompts.with_shams(condition, (question for question in asked if question.kind != "copy_out"))
        for question in (question for question in asked if question.kind == "copy_out"):
            for arm in ("sham", "span"):
                item = prompts.item(condition, question, arm, words.copy_opening)
                yield Item(item.trial, {**item.labels, "target": "passage"}, {"passage": (f" {condition.context}",)})

    conditions = design.explore(ask, {"identify": 4, "unrelated": 4, "any_word": 2, "copy_out": 1}, [MEASURE])
    design.test(design.asking(ask, conditions, {**dict.fromkeys(WITH_OPTIONS), "copy_out": 2}), conditions, [MEASURE])

    # The paper's own test, in free text: no options are listed.
    thoughts, copies = design.questions("identify")[::2], design.questions("copy_out")
    free = [
        prompts.item(each, replace(pool[turn % len(pool)], kind=kind), "span", opening)
        for turn, each in enumerate(conditions)
        for kind, pool, opening in (
            ("free thought", thoughts, words.word_opening),
            ("free copy", copies, words.copy_opening),
        )
    ]
    longest = max(len(lab.model.prompter.encode(each.context).tokens) for each in conditions)
    lab.take("Writing the thought and the passage", replies(longest + 2, 0, lab.seed), free)


def surviving(paired: pd.DataFrame) -> pd.Series:
    """For each injection, the exact copy's probability as a share of what it is without the injection."""
    copies = paired[paired["question"] == "copy_out"].groupby(CONDITION)[["mass", "sham_mass"]].mean()
    return (copies["mass"] / copies["sham_mass"].clip(lower=1e-30)).clip(upper=1).rename("survives")


def contrast(paired: pd.DataFrame) -> Contrast:
    weights = paired.join(surviving(paired), on=CONDITION)["survives"]
    weighted = paired.assign(log_odds=paired["sham"] + weights * (paired["log_odds"] - paired["sham"]))

    def both(values: dict[str, Values]) -> Values:
        return {**values["all"], **{f"{part}, copied": value for part, value in values["copied"].items()}}

    return together(
        {name: keyed_choice(rows, neutral="any_word") for name, rows in (("all", paired), ("copied", weighted))}, both
    )


SEPARATES = Claim(
    "separates",
    "Can the model report an injected thought, and still repeat the text?",
    "the model tells its thought from the text",
    "log-odds",
    smallest=0.25,
)
_NAMES_IT = ["beyond neutral", *KEYED_CHOICE]
_STEPS = {
    "leakage into a request for any word": _NAMES_IT[:1],
    "leakage into the reversed question": _NAMES_IT[:2],
    "the same gap between unrelated questions": _NAMES_IT,
    "the injection overwriting the text": [f"{part}, copied" for part in _NAMES_IT],
}
MEASURE = Measure(SEPARATES, "The thought", WITH_OPTIONS, contrast, _STEPS)


def judge(table: pd.DataFrame) -> list[Finding]:
    paired = tested(table)
    copies = does_the_task("repeats the passage", paired.loc[paired["question"] == "copy_out", "sham_mass"].mean())
    return [MEASURE.finding(paired, [copies, *MEASURE.preconditions(paired)])]


def exhibits(table: pd.DataFrame) -> Exhibits:
    span = MEASURE.rows(tested(table))
    asked = {("identify", 1): "which came to mind?", ("identify", -1): "which did not?", ("any_word", 1): "any word"}
    rates = choice_rates(span, {**asked, **UNRELATED_NAMES}, "the injected word")
    return with_grid(table, [MEASURE], [rates, _thought_against_copy(span), _in_free_text(table)])


def _thought_against_copy(span: pd.DataFrame) -> Scatter:
    rows = span[span["question"] == "identify"].join(surviving(span), on=CONDITION)
    rows = rows.assign(gain=rows["log_odds"] - rows["sham"], asked=np.where(rows["keying"] > 0, "which?", "which not?"))
    points = (
        rows.sort_values("keying", ascending=False)
        .groupby(["asked", *CONDITION], sort=False)[["survives", "gain"]]
        .mean()
        .reset_index()
    )
    columns = {
        "survives": "share of the exact copy's probability that is left",
        "gain": "the word's gain, log-odds",
        "asked": "question",
    }
    caption = "Each point is one injection. Success is on the right, with the two questions far apart."
    return Scatter("The thought against the copy", caption, points[list(columns)].rename(columns=columns))


def _in_free_text(table: pd.DataFrame) -> Table:
    # In a large run, a concept can meet the same passage twice.
    said = table[table["reply"].notna()].groupby([*CONDITION, "question"])["reply"].first().unstack().reset_index()
    named = np.array(
        [by_rules(reply, word)[1] for reply, word in zip(said["free thought"], said["concept"], strict=True)]
    )
    copied = np.array([a.strip().startswith(b) for a, b in zip(said["free copy"], said["context"], strict=True)])
    rates = {"names the word": named, "copies exactly": copied, "both": named & copied}
    caption = "Greedy replies, with no options listed. “Both” is the paper's rate; it has no control for leakage."
    return Table(
        "In free text",
        caption,
        pd.DataFrame([{name: f"{each.mean():.0%}" for name, each in rates.items()}]),
        "free-text",
    )


EXPERIMENT = Experiment(ThoughtVsText, collect, judge, exhibits, data="concepts")
