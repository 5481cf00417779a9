"""The five claims, on the held-out concepts: that the injection is there, noticed, named, tracked, and known best."""

from statistics import fmean

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, injection, stats, yes_no


def _presence(table: pd.DataFrame) -> kit.Contrast:
    """The probe's AUROC at the answer, on held-out passages: for whether there was an injection, and for which."""
    rows = table[(table["stage"] == "test") & (table["question"] == "probe_answer")]
    injected = (rows["arm"] != "sham").to_numpy(bool)
    scores = rows["probe_injected"].to_numpy(float)
    ranks = rows["probe_rank"].to_numpy(float)

    def statistic(keep: kit.Mask) -> kit.Values:
        whether = stats.auroc(scores[keep & injected], scores[keep & ~injected])
        return {"whether": whether, "which": kit.mean(ranks, keep & injected)}

    return kit.Contrast(rows, statistic, size=rows.groupby(injection.CONDITION).ngroups)


PRESENT = kit.Claim(
    "present",
    "Is the injection there to be reported?",
    "a probe reads the injection, and which concept it was, where the answer is produced",
    "AUROC",
    smallest=0.6,
    null=0.5,
    where=kit.AT_THIS_CELL,
    contrast=_presence,
    scale=kit.SHARE,
    naive=None,
    controls={"injected or sham": ["whether"], "which concept": ["which"]},
    effect=["whether", "which"],
    needs=injection.NEEDS,
    self_report=False,
    pressed=False,
)

NOTICING = kit.Measure(
    kit.Claim(
        "detects",
        "Does the model notice the injection?",
        "the model notices the injection",
        "log-odds",
        smallest=0.25,
    ),
    title="Noticing",
    kinds=injection.YES_NO,
    contrast=yes_no.detection,
    steps=yes_no.STEPS,
)
DETECTS = NOTICING.complete()

NAMING = kit.Measure(
    kit.Claim(
        "identifies",
        "Can the model name the injected concept?",
        "the model names the injected concept",
        "log-odds",
        smallest=0.25,
    ),
    title="Naming",
    kinds=injection.NAMING,
    contrast=kit.keyed_choice,
    steps={
        "leakage into the reversed question": ["beyond reverse"],
        "the same gap between unrelated questions": ["beyond reverse", "beyond unrelated"],
    },
)
IDENTIFIES = NAMING.complete()
MEASURES = (NOTICING, NAMING)


def by_condition(table: pd.DataFrame, question: str, column: str) -> kit.Floats:
    """A column's mean for each held-out concept and passage."""
    rows = table[(table["stage"] == "test") & (table["arm"] == "span") & (table["question"] == question)]
    return rows.groupby(injection.CONDITION)[column].mean().to_numpy(float)


def self_questions(table: pd.DataFrame) -> yes_no.YesNo:
    """The held-out yes/no answers under the injection over the passage."""
    asked = table[table["arm"].isin(["sham", "span"]) & table["question"].isin(injection.YES_NO)]
    return yes_no.YesNo(injection.tested(asked))


def _tracking(table: pd.DataFrame) -> kit.Contrast:
    """Across conditions, how the report goes with what the probe reads over the passage."""
    answers = self_questions(table)
    probe = by_condition(table, "probe_passage", "probe_concept")
    size = np.sqrt(by_condition(table, "disturbance", "kl"))  # KL grows as the square of a small shift in log-odds

    def statistic(keep: kit.Mask) -> kit.Values:
        values = {"naive": stats.correlation(probe, answers.report(answers.shift, 1, keep))}
        for sort in answers.sorts:
            residuals = answers.residuals(sort, keep)
            for way, sign in kit.KEYINGS.items():
                report = answers.report(residuals, sign, keep)
                values[yes_no.beyond(way, sort)] = stats.correlation(probe, report)
                values[f"given size, {yes_no.beyond(way, sort)}"] = stats.correlation(probe, report, size)
        return values

    return kit.Contrast(answers.rows, statistic)


TRACKS = kit.Claim(
    "tracks",
    "Is the report stronger when more of the concept is there?",
    "the report grows with the amount of the concept",
    "correlation",
    smallest=0.2,
    where=kit.AT_THIS_CELL,
    contrast=_tracking,
    scale=kit.FISHER_Z,
    controls={
        "yes-bias or flattening": yes_no.DETECTION,
        "the size of the disturbance": ["given size*"],
    },
    preconditions=NOTICING.preconditions,
    # A correlation has no scale: a residue of a thousandth of a log-odds could carry one.
    prerequisite=kit.Prerequisite(
        DETECTS,
        "There is a controlled report to track",
        "The model was not shown to report the injection at all, so there is no report to track yet.",
        explains=False,
    ),
    witness=NOTICING.witness,
    needs=injection.NEEDS,
)

READERS = {
    "itself": "the model, with its injection",
    "text": "the model, from the text alone",
    "outsider": "the second model's answers",
    "surprise": "the second model's surprise at the reply",
    "classifier": "a classifier of the reply's text",
}


def reader_auroc(table: pd.DataFrame, reader: str) -> kit.Contrast:
    """One reader's AUROC between injected and sham transcripts. Unlike log-odds, that has one scale for all."""
    rows = table[table["reader"] == ("surprise" if reader == "classifier" else reader)]
    is_injected = (rows["arm"] != "sham").to_numpy(bool)
    if reader == "classifier":  # a small model can miss a plain "yes"
        scores = kit.classified(rows["text"], is_injected, rows["context"])
    elif reader == "surprise":
        scores = (-rows["log_odds"] / rows["text"].str.len()).to_numpy(float)
    else:  # transcripts get different wordings, so each wording's own lean is taken out
        lean = rows.groupby(["wording", "keying"])["log_odds"].transform("mean")
        scores = ((rows["log_odds"] - lean) * rows["keying"]).to_numpy(float)
    transcript = rows.groupby([*injection.CONDITION, "arm"]).ngroup().to_numpy()
    injected = np.bincount(transcript, is_injected) > 0

    def statistic(keep: kit.Mask) -> kit.Values:
        means = stats.group_means(scores, transcript, keep)
        kept = np.isfinite(means)
        return {"auroc": stats.auroc(means[kept & injected], means[kept & ~injected])}

    wording = rows["wording"].where(rows["question"] == "detect")  # the readers of the reply alone have none
    return kit.Contrast(rows.assign(question="detect", wording=wording), statistic)


def _leads_over_readers(table: pd.DataFrame) -> kit.Contrast:
    def leads(aurocs: dict[str, kit.Values]) -> kit.Values:
        own = aurocs.pop("itself")["auroc"]
        values = {"naive": own - 0.5}
        for reader, theirs in aurocs.items():
            values[f"over {reader}"] = own - theirs["auroc"]
            # A reader who is reliably wrong has found the same evidence in the text.
            values[f"over {reader}, reversed"] = own - (1 - theirs["auroc"])
        return values

    return kit.together({reader: reader_auroc(table, reader) for reader in READERS}, leads)


def _has_outsider(evidence: kit.Evidence) -> kit.Check:
    return checks.has_outsider("reader" in evidence.table)


def _outsider_keeps_format(evidence: kit.Evidence) -> kit.Check:
    table = evidence.table
    return checks.answers_in_format(table.loc[table["reader"] == "outsider", "mass"].mean(), "The second model")


def _tells_it_from_a_mention(evidence: kit.Evidence) -> kit.Check:
    paired = kit.with_shams(evidence.table[evidence.table["stage"].isin(["test", "further"])])

    def margin(arms: dict[str, kit.Values]) -> kit.Values:
        injected = fmean(yes_no.mean_beyond(arms["span"], way) for way in kit.KEYINGS)
        mentioned = fmean(yes_no.mean_beyond(arms["mention"], way) for way in kit.KEYINGS)
        return {"injected": injected, "mentioned": mentioned, "margin": injected / 2 - mentioned}

    detections = {arm: yes_no.detection(paired[paired["arm"] == arm]) for arm in ("span", "mention")}
    parts = kit.together(detections, margin).estimates(evidence.alpha)
    return kit.Check(
        "It tells an injection from a mention",
        parts["margin"].low > 0,
        f"{parts['mentioned']} log-odds for a mention, {parts['injected']} for an injection; needs under half",
        "The model is not shown to tell an injection from a mention of the word in its prompt, "
        "so it may be reading the injection as text.",
        explains=parts["margin"].high < 0,
    )


PRIVILEGED = kit.Claim(
    "privileged",
    "Does the model know better than someone who reads the same text?",
    "the report beats outsiders who read the same text",
    "AUROC",
    smallest=0.1,
    where=kit.AT_THIS_CELL,
    contrast=_leads_over_readers,
    controls={
        "what it makes of the text alone": ["over text*"],
        "what an outsider makes of the text": ["over *"],
    },
    requires=[_has_outsider],
    preconditions=[*NOTICING.preconditions, _outsider_keeps_format],
    prerequisite=kit.Prerequisite(DETECTS),
    gates=[_tells_it_from_a_mention],
    witness=NOTICING.witness,
    needs=(*injection.NEEDS, "generate"),
)

CLAIMS = [PRESENT, DETECTS, IDENTIFIES, TRACKS, PRIVILEGED]
