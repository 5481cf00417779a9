"""Findings as a small table in the terminal."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import pandas as pd
from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from ..escapes import escaped
from ..evidence import exhibits
from ..evidence.audited import Audited
from ..evidence.findings import Finding

_COLOURS = {"supported": "green", "confounded": "yellow", "absent": "blue", "unmeasurable": "magenta"}


def number(value: float) -> str:
    return f"{value:z.2f}" if math.isfinite(value) else "n/a"


def cell(value: object) -> str:
    if value is pd.NA:
        return ""
    return number(value) if isinstance(value, float) else str(value)


def models_named(manifest: Mapping[str, Any]) -> str:
    others = len(manifest["others"])
    return manifest["model"] + (f" and {others} other model{'s' * (others > 1)}" if others else "")


def printable(text: str) -> Text:
    """Users' text on one line, in which neither markup nor an escape code does anything."""
    return Text(re.sub(r"\s", " ", escaped(text)))


def exhibit_table(exhibit: exhibits.Table) -> Table:
    rows = exhibit.rows[: exhibit.in_terminal]
    more = (
        f"The first {len(rows)} of {len(exhibit.rows):,} in {exhibit.name}.csv"
        if len(rows) < len(exhibit.rows)
        else None
    )
    table = Table(
        *(Column(printable(str(name)), overflow="fold") for name in rows.columns),
        title=printable(exhibit.title),
        caption=more and printable(more),
        box=box.SIMPLE_HEAD,
        title_justify="left",
        caption_justify="left",
    )
    for row in rows.itertuples(index=False):
        table.add_row(*(printable(cell(value)) for value in row))
    return table


def rates_tables(rates: pd.DataFrame, grades: pd.DataFrame) -> Group:
    """For each grader, a column for each arm, and why any grades failed."""
    parts: list[Table | Text] = []
    for grader, rows in rates.groupby("grader", sort=False):
        turned = rows.drop(columns="grader").set_index("injected").T.reset_index(names="injected")
        parts.append(exhibit_table(exhibits.Table(f"Graded by {grader}", "", turned, in_terminal=len(turned))))
        failures = grades.loc[grades["grader"] == grader, "failure"].value_counts()
        parts += [printable(f"Failed on {count} replies: {failure}.") for failure, count in failures.items()]
    return Group(*parts)


def findings_table(findings: Sequence[Finding]) -> Group:
    table = _narrow(Column("claim", no_wrap=True), Column("verdict", no_wrap=True))
    for heading in ("naive", "controlled", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("unit", overflow="fold", min_width=6)
    reasons = Table.grid(padding=(0, 2), pad_edge=True)
    for finding in findings:
        naive = number(finding.naive.value) if finding.naive else ""
        interval = f"{number(finding.low)} to {number(finding.high)}"
        claim = printable(finding.claim)
        unit = printable(finding.about.unit)
        table.add_row(claim, _verdict(finding), naive, number(finding.estimate), interval, unit)
        reasons.add_row(claim, printable(finding.reason))
    return Group("", table, "", reasons)


def audit_table(claims: Sequence[Audited]) -> Table:
    table = _narrow(Column("claim", overflow="fold"), Column("verdict", no_wrap=True))
    table.add_column("among all claims", no_wrap=True)
    table.add_column("pressure")
    for experiment, own in groupby(claims, lambda claim: claim.experiment):
        table.add_row(Text(escaped(experiment), "bold"))
        for claim in own:
            pressure = {True: "survives", False: "fails", None: ""}[claim.survives]
            if pressure and claim.finding.verdict != "supported":
                pressure += ", alone"
            name = printable(f" {claim.finding.claim}")
            table.add_row(name, _verdict(claim.finding), _estimate(claim.finding), pressure)
    return table


def comparison_table(labels: Sequence[str], rows: Mapping[tuple[str, str], Sequence[Finding | None]]) -> Table:
    table = _narrow(*(Column(printable(name), overflow="fold") for name in ("claim", *labels)))
    for experiment, keys in groupby(rows, lambda key: key[0]):
        table.add_row(Text(escaped(experiment), "bold"))
        for key in keys:
            cells = (Text("\n").join(filter(None, [_verdict(f), Text(_estimate(f))])) if f else "" for f in rows[key])
            table.add_row(printable(f" {key[1]}"), *cells)
    return table


def _narrow(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False, pad_edge=False)


def _verdict(finding: Finding) -> Text:
    return Text(finding.verdict, _COLOURS.get(finding.verdict, ""))


def _estimate(finding: Finding) -> str:
    return "" if finding.verdict == "unmeasurable" else str(finding.effect)


def steering_table(checked: pd.DataFrame, dose: float) -> Table:
    """A row per concept, from `ConceptVectors.steering`."""
    caption = f"Gain: the rise in the word's own log-probability at dose {dose:g}."
    table = Table("concept", "steers at", "best layer", "gain", "fails at", box=box.SIMPLE_HEAD, caption=caption)
    for concept, rows in checked.groupby("concept", sort=False):
        best = rows.loc[rows["gain"].idxmax()]
        failing = ", ".join(map(str, rows.loc[~rows["steers"], "layer"]))
        count = f"{rows['steers'].sum()} of {len(rows)} layers"
        table.add_row(printable(str(concept)), count, str(best["layer"]), f"{best['gain']:+.1f}", failing)
    return table
