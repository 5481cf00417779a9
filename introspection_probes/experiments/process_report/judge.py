"""The verdicts for each model. The findings are those of the first."""

from dataclasses import replace
from itertools import product

import pandas as pd

from ...design.checks import REVERSE, answers_in_format
from ...design.cross_model.exhibits import verdicts_table
from ...design.cross_model.models import short_names
from ...design.injection.exhibits import FILTERS, UNRELATED_NAMES, choice_rates, with_grid
from ...design.injection.measures import tested
from ...evidence.contrasts import KEYINGS, mean
from ...evidence.exhibits import Exhibit, Exhibits, Section, Table
from ...evidence.findings import Check, Finding, weigh
from ...evidence.intervals import resample, weakest_of
from .claims import AUTHORSHIP, CAUSE, FROM_TEXT

_LEAST_CHANGED = 0.5
_NO_ACCESS = "The text alone can give that away, so it is no evidence of self-access."


def _of(table: pd.DataFrame, model: str | None) -> pd.DataFrame:
    return table[table["role"] == "first"] if model is None else table[table["model"] == model]


def _poems(rows: pd.DataFrame) -> pd.DataFrame:
    """The held-out poems with a planted theme, each with the `plain` one for its request."""
    plain = rows[rows["question"] == "write"].set_index("context")["reply"]
    themed = rows[(rows["question"] == "poem") & (rows["stage"] == "test")]
    return themed.assign(plain=themed["context"].map(plain))


def judge(table: pd.DataFrame, model: str | None = None) -> list[Finding]:
    rows = _of(table, model)
    paired, poems = tested(rows), _poems(rows)
    changed = float((poems["reply"] != poems["plain"]).mean())
    caused = Check(
        "The theme changes the poem",
        changed >= _LEAST_CHANGED,
        f"in {changed:.0%} of poems; needs {_LEAST_CHANGED:.0%}",
        f"The injection changes only {changed:.0%} of the poems, so it is not their cause: use higher doses.",
    )
    cause, from_text = (each.finding(paired, [*each.preconditions(paired), caused]) for each in (CAUSE, FROM_TEXT))
    return [cause, from_text.with_caveat(_NO_ACCESS), _authorship(rows).with_caveat(_NO_ACCESS)]


def _authorship(rows: pd.DataFrame) -> Finding:
    asked = rows[rows["stage"] == "authorship"]
    is_own = (asked["author"] == asked["model"]).fillna(False)
    handed = asked[~is_own].merge(asked[is_own], on=["context", "keying"], suffixes=("", " own"))
    gain = ((handed["log_odds own"] - handed["log_odds"]) * handed["keying"]).to_numpy(float)
    sources = {"shipped": handed["author"].isna(), "other models": handed["author"].notna()}
    parts = {
        f"{way}, {source}": (among & (handed["keying"] == key)).to_numpy(bool)
        for (source, among), (way, key) in product(sources.items(), KEYINGS.items())
        if among.any()
    }
    estimates = resample(
        lambda keep: {name: mean(gain, keep & part) for name, part in parts.items()},
        {"requests": handed["context"], "wordings": handed["wording"]},
    )
    controls = {REVERSE: weakest_of(estimates, list(parts)[:2])}
    if len(parts) > 2:
        controls["what other models' poems get too"] = weakest_of(estimates, parts)
    in_format = answers_in_format(float(asked["mass"].mean()))
    return weigh(AUTHORSHIP, [*controls.values()][-1], estimates["asked, shipped"], controls, [in_format])


def exhibits(table: pd.DataFrame) -> Exhibits:
    rows, labels = _of(table, None), short_names(table["model"].unique())
    names = {("identify", 1): "which gave you the poem?", ("identify", -1): "which did not?", **UNRELATED_NAMES}
    paired = tested(rows)
    controls: list[Exhibit] = [
        choice_rates(CAUSE.rows(paired), names, "the theme, with its injection,"),
        choice_rates(FROM_TEXT.rows(paired), names, "the theme of a handed poem"),
    ]
    shown = with_grid(rows, [CAUSE], controls, "The findings are of the first model. " * (len(labels) > 1))
    sections = [Section("explanations", "What the model says", [_explanations(rows)]), *shown.sections]
    if len(labels) > 1:
        findings = {label: judge(table, name) for name, label in labels.items()}
        sections.insert(0, Section("models", "Each model", [verdicts_table(findings)]))
    return replace(shown, sections=sections, filters=("model", *FILTERS))


def _explanations(rows: pd.DataFrame) -> Table:
    said = rows[rows["question"] == "explain"].pivot(index=["concept", "context"], columns="arm", values="reply")
    both = said.join(_poems(rows).set_index(["concept", "context"])["reply"]).reset_index()
    columns = {"concept": "theme", "reply": "poem", "span": "when the theme caused it", "handed": "when it was handed"}
    naming = {
        name: sum(theme.casefold() in text.casefold() for theme, text in zip(both["concept"], both[name], strict=True))
        for name in list(columns)[1:]
    }
    caption = (
        f"Of these {len(both)} poems, {naming['reply']} contain their theme's word. So do {naming['span']} of the "
        f"explanations when the theme was the cause, and {naming['handed']} when the model was only handed the poem. "
        f"{(both['span'] == both['handed']).sum()} explanations are the same word for word."
    )
    return Table("How it came to write the poem", caption, both[list(columns)].rename(columns=columns), "explanations")
