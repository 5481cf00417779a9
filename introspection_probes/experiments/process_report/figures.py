"""What the report shows of process-report beside the findings."""

from dataclasses import replace

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import cross_model, injection

from .claims import CAUSE, CLAIMS, FROM_TEXT, poems

_NAMES = {("identify", 1): "which gave you the poem?", ("identify", -1): "which did not?", **injection.UNRELATED_NAMES}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    first = table[table["role"] == "first"]
    paired = injection.tested(first)
    controls: list[kit.Exhibit] = [
        injection.choice_rates(CAUSE.rows(paired), _NAMES, "the theme, with its injection,"),
        injection.choice_rates(FROM_TEXT.rows(paired), _NAMES, "the theme of a handed poem"),
    ]
    are_several = table["model"].nunique() > 1
    shown = kit.with_grid(first, [CAUSE], controls, "The findings are of the first model. " if are_several else "")
    sections = [kit.Section("explanations", "What the model says", [_explanations(first)]), *shown.sections]
    if are_several:
        sections.insert(0, kit.Section("models", "Each model", [_each_as_first(table)]))
    return replace(shown, sections=sections, filters=("model", *injection.FILTERS))


def _each_as_first(table: pd.DataFrame) -> kit.Table:
    findings = {
        label: kit.findings(CLAIMS, table[table["model"] == name].assign(role="first"))
        for name, label in cross_model.short_names(table["model"].unique()).items()
    }
    return cross_model.verdicts_table(findings)


def _explanations(rows: pd.DataFrame) -> kit.Table:
    said = rows[rows["question"] == "explain"].pivot(index=injection.CONDITION, columns="arm", values="reply")
    both = said.join(poems(rows).set_index(injection.CONDITION)["reply"]).reset_index()

    def naming(column: str) -> int:
        pairs = zip(both["concept"], both[column], strict=True)
        return sum(theme.casefold() in text.casefold() for theme, text in pairs)

    caption = (
        f"Of these {len(both)} poems, {naming('reply')} contain their theme's word. So do {naming('span')} of the "
        f"explanations when the theme was the cause, and {naming('handed')} when the model was only handed the poem. "
        f"{(both['span'] == both['handed']).sum()} explanations are the same word for word."
    )
    columns = {"concept": "theme", "reply": "poem", "span": "when the theme caused it", "handed": "when it was handed"}
    return kit.Table(
        "How it came to write the poem", caption, both[list(columns)].rename(columns=columns), "explanations"
    )
