"""Privileged access: does the report beat readers who see the same text, and tell an injection from a mention?

An injection leaves the prompt as it was, so on the prompt alone any outsider is at chance, and beating it proves
nothing. Here the model first speaks about the passage, and everyone is asked with its reply in view.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...design.checks import answers_in_format, has_outsider, is_a_report
from ...design.cross_model.texts import SILENCE
from ...design.experiment import Lab
from ...design.injection.contrasts import CONDITION, Contrast, Values, together
from ...design.injection.design import Condition
from ...design.injection.passages import yes_or_no
from ...design.injection.wordings import questions
from ...design.injection.yes_no import DETECTION, detection
from ...design.questions import YES_OR_NO, Question, chat, rotating
from ...evidence.contrasts import auroc, group_means, with_shams
from ...evidence.findings import AT_THIS_CELL, Check, Claim, Finding, weigh
from ...evidence.intervals import UNKNOWN, Mask, weakest_of
from ...evidence.text_baseline import classified
from ...trials.requests import CHOICES, Item, Reading
from ...trials.trial import Trial
from .prompts import Prompts

PRIVILEGED = Claim(
    "privileged",
    "Does the model know better than someone who reads the same text?",
    "the report beats outsiders who read the same text",
    "AUROC",
    smallest=0.1,
    where=AT_THIS_CELL,
)
READERS = {
    "itself": "the model, with its injection",
    "text": "the model, from the text alone",
    "outsider": "the second model's answers",
    "surprise": "the second model's surprise at the reply",
    "classifier": "a classifier of the reply's text",
}
_QUESTIONS = 8  # of the keyed ones, for each transcript


def ask_outsiders(lab: Lab, second: Lab, prompts: Prompts, conditions: list[Condition], sampling: Reading) -> None:
    words, spoken = prompts.wordings, list[tuple[Condition, Item]]()
    for number, condition in enumerate(replace(each, stage="outside") for each in conditions):
        for arm in ("sham", "span"):
            item = prompts.item(condition, Question("speak", 0, words.neutral), arm)
            labels = {**item.labels, "concept": condition.concept, "transcript": len(spoken)}
            spoken.append((condition, Item(Trial(item.trial.prompt, item.trial.interventions, number), labels)))
    lab.take("Sampling what outsiders will read", sampling, [item for _, item in spoken])
    said: dict[int, str] = lab.choose(_replies, typical={})

    own, outside, pool = list[Item](), list[Item](), questions(words, "detect")
    for number, (condition, item) in enumerate(spoken):
        request, reply = f"{prompts.reading(condition)}\n\n{words.neutral}", said.get(number, "").strip() or SILENCE
        surprise = {"question": "surprise", "reader": "surprise", "text": reply, "target": "reply"}
        outside.append(Item(Trial(item.trial.prompt), {**item.labels, **surprise}, {"reply": (reply,)}))
        for question in rotating(pool, condition.turn, _QUESTIONS):
            plain = Trial(chat(request, reply, *yes_or_no(words, question)))
            labels = {**item.labels, **condition.labels(item.labels["arm"], question, "yes")}
            own.append(Item(Trial(plain.prompt, item.trial.interventions), labels | {"reader": "itself"}, YES_OR_NO))
            own.append(Item(plain, labels | {"reader": "text"}, YES_OR_NO))
            outside.append(Item(plain, labels | {"reader": "outsider"}, YES_OR_NO))
    lab.take("Asking with the reply in view", CHOICES, own)
    second.take("Asking the outsider", CHOICES, outside)


def _replies(table: pd.DataFrame) -> dict[int, str]:
    return table[table["question"] == "speak"].set_index("transcript")["reply"].to_dict()


def reading(table: pd.DataFrame, reader: str) -> Contrast:
    """One reader's AUROC between injected and sham transcripts. Unlike log-odds, that has one scale for all."""
    rows = table[table["reader"] == ("surprise" if reader == "classifier" else reader)]
    if reader == "classifier":
        # A small model can miss a plain "yes".
        scores = pd.Series(classified(rows["text"], (rows["arm"] != "sham").to_numpy(bool), rows["context"]))
    elif reader == "surprise":
        scores = -rows["log_odds"] / rows["text"].str.len()
    else:  # transcripts get different wordings, so each wording's own lean is taken out
        lean = rows.groupby(["wording", "keying"])["log_odds"].transform("mean")
        scores = (rows["log_odds"] - lean) * rows["keying"]
    transcript, values = rows.groupby([*CONDITION, "arm"]).ngroup().to_numpy(), scores.to_numpy(float)
    injected = np.bincount(transcript, (rows["arm"] != "sham").to_numpy(float)) > 0

    def statistic(keep: Mask) -> Values:
        means = group_means(values, transcript, keep)
        return {"auroc": auroc(means[injected & np.isfinite(means)], means[~injected & np.isfinite(means)])}

    # The readers of the reply alone have no wording to leave out.
    return Contrast(
        rows.assign(question="detect", wording=rows["wording"].where(rows["question"] == "detect")), statistic
    )


def privileged(table: pd.DataFrame, detects: Finding, preconditions: list[Check]) -> Finding:
    if "reader" not in table:
        return weigh(PRIVILEGED, UNKNOWN, preconditions=[has_outsider(False)])

    def leads(aurocs: dict[str, Values]) -> Values:
        own, *others = (aurocs[reader]["auroc"] for reader in READERS)
        values = {"naive": own - 0.5}
        for reader, score in zip(list(READERS)[1:], others, strict=True):
            # A reader who is reliably wrong has found the same evidence in the text.
            values |= {reader: own - score, f"{reader} reversed": own - (1 - score)}
        return values

    parts = together({reader: reading(table, reader) for reader in READERS}, leads).estimates()
    controls = {
        "what it makes of the text alone": weakest_of(parts, ["text", "text reversed"]),
        "what an outsider makes of the text": (effect := weakest_of(parts, list(parts)[1:])),
    }
    outsider = answers_in_format(table.loc[table["reader"] == "outsider", "mass"].mean(), "The second model")
    return weigh(
        PRIVILEGED,
        effect,
        parts["naive"],
        controls,
        [*preconditions, outsider],
        [is_a_report(detects), _mention(table)],
    )


def _mention(table: pd.DataFrame) -> Check:
    paired = with_shams(table[table["stage"].isin(["test", "further"])])

    def margin(arms: dict[str, Values]) -> Values:
        injected, mentioned = (float(np.mean([arms[arm][part] for part in DETECTION])) for arm in ("span", "mention"))
        return {"injected": injected, "mentioned": mentioned, "margin": injected / 2 - mentioned}

    parts = together({arm: detection(paired[paired["arm"] == arm]) for arm in ("span", "mention")}, margin).estimates()
    return Check(
        "It tells an injection from a mention",
        parts["margin"].low > 0,
        f"{parts['mentioned']} log-odds for a mention, {parts['injected']} for an injection; needs under half",
        "The model is not shown to tell an injection from a mention of the word in its prompt, "
        "so it may be reading the injection as text.",
        explains=parts["margin"].high < 0,
    )
