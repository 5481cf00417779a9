"""Runs and audits side by side: a column for each model, and a row for each claim."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from .audits.folder import AUDIT_FILE
from .audits.verdicts import Audit, load_audit
from .design.cross_model import short_names
from .design.experiment import Experiment
from .errors import InputError, excerpt
from .evidence.findings import Finding
from .files import new_file
from .report.page import framed, render_comparison
from .report.terminal import models_named
from .runs.finished import Run, load_run

MOST_COLUMNS = 64
Key = tuple[str, str]  # an experiment and one of its claims


@dataclass
class Column:
    """`facts` are what could explain a difference from another column, by experiment and name."""

    model: str
    same: tuple[Any, ...]
    folders: list[Path] = field(default_factory=list)
    findings: dict[Key, tuple[Finding, Path]] = field(default_factory=dict)
    facts: dict[Key, Any] = field(default_factory=dict)
    identity: dict[str, Any] = field(default_factory=dict)
    label: str = ""

    def takes(self, same: tuple[Any, ...], identity: Mapping[str, Any], experiments: set[str]) -> bool:
        """A run whose manifest has no `identity` is known only by the fingerprint in `same`."""
        is_same_model = not identity or not self.identity or identity == self.identity
        return same == self.same and is_same_model and experiments.isdisjoint(name for name, _ in self.findings)


@dataclass(frozen=True)
class Comparison:
    """In a notebook it shows its page."""

    columns: list[Column] = field(repr=False)

    @property
    def claims(self) -> dict[Key, Finding]:
        """One finding for each claim that any column has, with an experiment's claims together."""
        every = {key: finding for column in self.columns for key, (finding, _) in column.findings.items()}
        order = list(dict.fromkeys(experiment for experiment, _ in every))
        return dict(sorted(every.items(), key=lambda pair: order.index(pair[0][0])))

    @property
    def table(self) -> pd.DataFrame:
        """A row for each claim in each column."""
        numbers = ("verdict", "estimate", "low", "high")
        return pd.DataFrame(
            {"experiment": key[0], "claim": key[1], "run": column.label}
            | {name: getattr(column.findings[key][0], name) for name in numbers}
            for key in self.claims
            for column in self.columns
            if key in column.findings
        )

    def differences(self) -> dict[str, list[str]]:
        """What was not the same in the columns that have it."""
        rows = {}
        for key in dict.fromkeys(key for column in self.columns for key in column.facts):
            if len({str(column.facts[key]) for column in self.columns if key in column.facts}) > 1:
                rows[" ".join(key).strip()] = [_short(column.facts.get(key, "")) for column in self.columns]
        return rows

    def html(self, beside: Path | None = None) -> str:
        """With the folder that the page will be in, it links to each report that has been written."""

        def link(folder: Path) -> str | None:
            page = folder.resolve() / "report.html"
            if beside is None or not page.exists():
                return None
            return quote(Path(os.path.relpath(page, beside.resolve())).as_posix())

        return render_comparison(self.columns, self.claims, self.differences(), link)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        with new_file(Path(path), overwrite) as draft:
            draft.write_text(self.html(draft.parent), "utf-8")

    def _repr_html_(self) -> str:
        return framed(self.html())


def compare(runs: Iterable[Run | Audit | str | Path]) -> Comparison:
    """Set runs or audits, or their folders, side by side. One model's runs of different experiments share a column.

    >>> compare(["runs/a", "runs/b"]).save("both.html")
    """
    listed = [runs] if isinstance(runs, str | Path | Run | Audit) else list(runs)
    opened = {each.folder.resolve(): each for each in map(open_folder, listed)}
    if len(opened) < 2:
        raise InputError("A comparison needs two different runs or audits, or more.")
    columns: list[Column] = []
    for each in opened.values():
        findings = dict(_findings(each))
        about = each.manifest
        same = (type(each), about["fingerprint"], about["dtype"], about["seed"])
        experiments = {experiment for experiment, _ in findings}
        identity = about.get("identity", {})
        fitting = (column for column in columns if column.takes(same, identity, experiments))
        if (column := next(fitting, None)) is None:
            columns.append(column := Column(about["model"], same))
        column.folders.append(each.folder)
        column.identity |= identity
        column.findings |= findings
        column.facts |= _facts(each)
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"These runs need {len(columns)} columns, and a comparison has at most {MOST_COLUMNS}.")
    _label(columns)
    return Comparison(columns)


def open_folder(folder: Run | Audit | str | Path, experiment: str | Path | Experiment | None = None) -> Run | Audit:
    if isinstance(folder, Run | Audit):
        return folder
    return load_audit(folder) if (Path(folder).expanduser() / AUDIT_FILE).exists() else load_run(folder, experiment)


def _findings(each: Run | Audit) -> Iterator[tuple[Key, tuple[Finding, Path]]]:
    if isinstance(each, Run):
        return (((each.manifest["experiment"], own.claim), (own, each.folder)) for own in each.findings)
    return (((c.experiment, c.finding.claim), (c.finding, each.folder / c.experiment)) for c in each.claims)


def _facts(each: Run | Audit) -> Mapping[Key, Any]:
    about = each.manifest
    facts = {("", name): about[name] for name in ("dtype", "seed")}
    facts |= {("", f"{part}, hashed"): str(value)[:8] for part, value in about.get("identity", {}).items()}
    if isinstance(each, Audit):
        sizes = {(name, "size"): part["size"] for name, part in about["parts"].items()}
        return facts | {("", "intervals"): "allow for all of an audit's claims"} | sizes
    own = about["settings"] | {"with": models_named(about).removeprefix(about["model"]).removeprefix(" and ") or None}
    own |= {f"{name}, hashed": value[:8] for name, value in about["stimuli"].items() if name not in own}
    return facts | {("", "intervals"): "95% each"} | {(about["experiment"], name): value for name, value in own.items()}


def _label(columns: list[Column]) -> None:
    """By the shortest kind of name that tells them apart."""
    places = [Path(os.path.commonpath([folder.resolve() for folder in column.folders])) for column in columns]
    short = short_names(list(dict.fromkeys(column.model for column in columns)))
    for labels in (
        [short[column.model] for column in columns],
        [place.name for place in places],
        [str(column.folders[0]) for column in columns],
    ):
        if len(set(labels)) == len(labels):
            break
    for column, label in zip(columns, labels, strict=True):
        column.label = label


def _short(value: object) -> str:
    return "none" if value is None else excerpt(str(value), 80)[1:-1]
