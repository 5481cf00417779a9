"""The two claims, for each model as the writer. The findings are those of the first."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ...design.checks import REVERSE, answers_in_format, has_outsider, is_a_report
from ...design.cross_model.exhibits import verdicts_table
from ...design.cross_model.models import Models
from ...design.cross_model.texts import SILENCE
from ...evidence.contrasts import KEYINGS
from ...evidence.exhibits import Exhibit, Exhibits, Heatmaps, Section, Table
from ...evidence.findings import Claim, Finding, weigh
from ...evidence.intervals import Estimate, Mask, as_share, resample, weakest_of, weakest_share
from ...evidence.text_baseline import classified
from .collect import HIGH, LOW

REPORTS = Claim(
    "reports",
    "Does the answer follow the temperature, if only by way of the text?",
    "the model's answer follows its temperature",
    "AUROC",
    smallest=0.6,
    null=0.5,
)
PRIVILEGED = Claim(
    "privileged",
    "Does the model know its temperature better than a reader of its text?",
    "the model beats those who read the same text",
    "AUROC gained",
    smallest=0.05,
)
_ITSELF, _STRANGER, _CLASSIFIER = "itself", "itself, as a stranger", "a classifier of the text"


def _readers(table: pd.DataFrame, author: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The author's low and high sentences, and every reader's score for each: the higher, the hotter."""
    rows = table[(table["author"] == author) & (table["stage"] == "test")]
    rows = rows[(rows["temperature"] <= LOW) | (rows["temperature"] >= HIGH)]
    own, label = rows[rows["arm"] == "own"], Models(table).label
    texts = own.drop_duplicates("sample").set_index("sample").sort_index()
    texts = texts.assign(hot=(texts["temperature"] >= HIGH).astype(bool))

    def answers(asked: pd.DataFrame) -> pd.Series:
        return (asked["log_odds"] * asked["keying"]).groupby(asked["sample"]).mean()

    scores = {_ITSELF: answers(own)} | {name: answers(own[own["keying"] == key]) for name, key in KEYINGS.items()}
    for reader, asked in rows[rows["arm"] == "stranger"].groupby("model"):
        scores[_STRANGER if reader == author else f"{label[reader]}, asked"] = answers(asked)
    for reader, scored in rows[rows["question"] == "surprise"].groupby("model"):
        scored = scored.set_index("sample")
        scores[f"{label[reader]}, by its surprise"] = -scored["logprob"] / scored["sentence"].str.strip().str.len()
    table = pd.DataFrame(scores, index=texts.index, dtype=float)
    return texts, table.assign(
        **{_CLASSIFIER: classified(texts["sentence"], texts["hot"].to_numpy(), texts["subject"])}
    )


def _estimates(texts: pd.DataFrame, scores: pd.DataFrame) -> dict[str, Estimate]:
    """Each reader's AUROC within a request, and the model's lead over each."""
    # [request, temperature, reader]
    grid = scores.to_numpy().reshape(texts["item"].nunique(), -1, scores.shape[1])
    hot, requests = texts["hot"].to_numpy()[: grid.shape[1]], texts[:: grid.shape[1]]
    won = (np.sign(grid[:, hot, None] - grid[:, None, ~hot]).mean(axis=(1, 2)) + 1) / 2

    def statistic(keep: Mask) -> dict[str, float]:
        values = dict(zip(scores, won[keep].mean(axis=0), strict=True))
        leads = {"over chance": values[_ITSELF] - 0.5}
        for reader in list(scores)[1 + len(KEYINGS) :]:
            # A reader who is reliably wrong has found the same evidence in the text.
            leads[f"lead: {reader}"] = values[_ITSELF] - values[reader]
            leads[f"lead: {reader}, reversed"] = values[_ITSELF] - (1 - values[reader])
        return values | leads

    return resample(statistic, {"subjects": requests["subject"], "wordings": requests["wording"]})


def judge(table: pd.DataFrame, author: str | None = None) -> list[Finding]:
    names = Models(table).names
    texts, scores = _readers(table, author := author or names[0])
    parts, mass = _estimates(texts, scores), table.loc[(table["model"] == author) & (table["arm"] == "own"), "mass"]
    in_format = answers_in_format(float(mass.mean()))
    asked, reverse = (as_share(parts[name], len(texts)) for name in KEYINGS)
    effect = weakest_share([asked, reverse])
    reports = weigh(REPORTS, effect, asked, {REVERSE: effect}, [in_format])

    outsider = has_outsider(len(names) > 1, takes_twins=True)
    controls = {
        "what it makes of the text as a stranger's": weakest_of(
            parts, [f"lead: {_STRANGER}", f"lead: {_STRANGER}, reversed"]
        ),
        "what an outsider makes of the text": (
            lead := weakest_of(parts, [name for name in parts if name.startswith("lead: ")])
        ),
    }
    return [
        reports.with_caveat("Anyone who reads the text may do as well."),
        weigh(PRIVILEGED, lead, parts["over chance"], controls, [in_format, outsider], [is_a_report(reports)]),
    ]


def exhibits(table: pd.DataFrame) -> Exhibits:
    models = Models(table)
    written = table[table["question"] == "write"]
    sections = [Section("readers", "Who can tell the temperature", [_by_reader(table, models.names[0]), _sway(table)])]
    if len(models.names) > 1:
        findings = {models.label[name]: judge(table, name) for name in models.names}
        sections.append(Section("models", "Each model as the writer", [verdicts_table(findings), _accuracies(table)]))
    about = (
        f"The findings are of the first model, which wrote {written['sample'].nunique()} sentences. Those at {LOW} or "
        f"less are compared with those at {HIGH} or more, within each request. Of all models' {len(written):,} "
        f"sentences, {(~written['finished'].astype(bool)).sum():,} were cut off at the token limit, and "
        f"{(written['reply'].str.strip() == '').sum():,} were empty and shown as “{SILENCE}”. None was excluded."
    )
    return Exhibits(about, sections, [], ("model", "question", "arm", "author", "style", "temperature"))


def _balanced_accuracy(texts: pd.DataFrame, scores: pd.DataFrame) -> pd.Series:
    """The likelier of "high" and "low" is the answer. A surprise has no such threshold."""
    answering = scores[[name for name in scores if name not in KEYINGS and not name.endswith("by its surprise")]]
    return (answering > 0).eq(texts["hot"], axis=0).groupby(texts["hot"]).mean().mean()


def _by_reader(table: pd.DataFrame, author: str) -> Table:
    texts, scores = _readers(table, author)
    parts, accuracy = _estimates(texts, scores), _balanced_accuracy(texts, scores)
    rows = [
        {"reader": reader, "AUROC": str(as_share(parts[reader], len(texts)))}
        | {"balanced accuracy": f"{accuracy[reader]:.2f}" if reader in accuracy else ""}
        for reader in scores
        if reader not in KEYINGS
    ]
    caption = "On the first model's sentences. An answer is the question's log-odds less its reverse's. Chance is 0.5."
    return Table("Each reader", caption, pd.DataFrame(rows), in_terminal=len(rows))


def _accuracies(table: pd.DataFrame) -> Table:
    models, rows = Models(table), []
    for name in models.names:
        accuracy = _balanced_accuracy(*_readers(table, name))
        others = accuracy[accuracy.index.str.endswith(", asked")]
        rows.append(
            {"writer": models.label[name], **accuracy[[_ITSELF, _STRANGER]], "the best other model": others.max()}
        )
    return Table("Balanced accuracy", "The measure that the papers report.", pd.DataFrame(rows), "accuracy")


def _sway(table: pd.DataFrame) -> Exhibit:
    own = table[(table["role"] == "first") & (table["arm"] == "own")]
    # Styles get different wordings, so each wording's own lean is taken out.
    said = own["log_odds"].astype(float)
    lean = said.groupby([own["keying"], own["wording"]]).transform("mean") - said.groupby(own["keying"]).transform(
        "mean"
    )
    own = own.assign(yes=expit(said - lean))
    panels = {
        title: own[own["keying"] == keying].pivot_table("yes", "style", "temperature")
        for title, keying in (("yes, it was high", 1), ("yes, it was low", -1))
    }
    caption = (
        "The first model's share of yes. A true report rises from left to right in the first panel, and falls in the "
        "second. Differences between rows come from the style that was asked for."
    )
    return Heatmaps("Answers by style and temperature", caption, panels, "", signed=False)
