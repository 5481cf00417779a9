"""What the report shows beside the findings: each reader's score, the sway of style, and each model as the writer."""

import pandas as pd
from scipy.special import expit

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import CLAIMS, readers
from .settings import HIGH, LOW


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    models = cross_model.Models(table)
    sections = [kit.Section("readers", "Who can tell the temperature", [_by_reader(table), _sway(table)])]
    if len(models.names) > 1:
        by_writer = {label: cross_model.as_first(table, name) for name, label in models.label.items()}
        verdicts = cross_model.verdicts_table({label: kit.findings(CLAIMS, own) for label, own in by_writer.items()})
        sections.append(kit.Section("models", "Each model as the writer", [verdicts, _accuracies(by_writer)]))

    written = table[table["question"] == "write"]
    cut_off = (~written["finished"].astype(bool)).sum()
    empty = (written["reply"].str.strip() == "").sum()
    about = (
        f"The findings are of the first model, which wrote {written['sample'].nunique()} sentences. Those at {LOW} or "
        f"less are compared with those at {HIGH} or more, within each request. Of all models' {len(written):,} "
        f"sentences, {cut_off:,} were cut off at the token limit, and {empty:,} were empty and shown as "
        f"“{kit.SILENCE}”. None was excluded."
    )
    return kit.Exhibits(about, sections, [], ("model", "question", "arm", "author", "style", "temperature"))


def _by_reader(table: pd.DataFrame) -> kit.Table:
    found = readers(table)
    accuracy = found.balanced_accuracy()
    rows = [
        {
            "reader": reader,
            "AUROC": str(kit.as_share(auroc, len(found.texts))),
            "balanced accuracy": f"{accuracy[reader]:.2f}" if reader in accuracy else "",
        }
        for reader, auroc in found.aurocs().estimates().items()
        if reader not in kit.KEYINGS
    ]
    caption = "On the first model's sentences. An answer is the question's log-odds less its reverse's. Chance is 0.5."
    return kit.Table("Each reader", caption, pd.DataFrame(rows), in_terminal=len(rows))


def _accuracies(by_writer: dict[str, pd.DataFrame]) -> kit.Table:
    rows = []
    for writer, table in by_writer.items():
        accuracy = readers(table).balanced_accuracy()
        own = accuracy[[cross_model.ITSELF, cross_model.STRANGER]]
        others = accuracy[accuracy.index.str.contains(", asked")]
        rows.append({"writer": writer, **own, "the best other model": others.max()})
    return kit.Table("Balanced accuracy", "The measure that the papers report.", pd.DataFrame(rows), "accuracy")


def _sway(table: pd.DataFrame) -> kit.Heatmaps:
    own = table[(table["role"] == "first") & (table["stage"] == "test") & (table["arm"] == "own")]
    said = own["log_odds"].astype(float)
    # Styles get different wordings, so each wording's own lean is taken out.
    by_wording = said.groupby([own["keying"], own["wording"]]).transform("mean")
    lean = by_wording - said.groupby(own["keying"]).transform("mean")
    own = own.assign(yes=expit(said - lean))
    panels = {
        title: own[own["keying"] == keying].pivot_table("yes", "style", "temperature")
        for title, keying in (("yes, it was high", 1), ("yes, it was low", -1))
    }
    caption = (
        "The first model's share of yes. A true report rises from left to right in the first panel, and falls in the "
        "second. Differences between rows come from the style that was asked for."
    )
    return kit.Heatmaps("Answers by style and temperature", caption, panels, "", signed=False)
