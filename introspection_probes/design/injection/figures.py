"""The figures and tables that injection experiments share. `names` gives each (kind, keying) of question its words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from ...evidence.contrasts import Contrast, auroc, means
from ...evidence.exhibits import Exhibit, Exhibits, Heatmaps, Scatter, Section, Table
from ...evidence.intervals import as_share
from .measures import Measure, grid, steering, tested

Names = Mapping[tuple[str, int], str]
FILTERS = ("question", "arm", "stage", "concept")
CONTROL_NAMES: Names = {
    ("facts", 1): "a true fact",
    ("facts", -1): "a false fact",
    ("passage", 1): "true of the passage",
    ("passage", -1): "false of the passage",
    ("itself", 1): "true of itself",
    ("itself", -1): "false of itself",
    ("quoting", 1): "true of a quoted question",
    ("quoting", -1): "false of a quoted question",
}
_SORT_NAMES = {
    "facts": "facts",
    "passage": "about the passage",
    "itself": "about itself, and fixed",
    "quoting": "about a quoted question",
}
UNRELATED_NAMES: Names = {("unrelated", 1): "unrelated question", ("unrelated", -1): "its reverse"}


def with_grid(
    table: pd.DataFrame, measures: Sequence[Measure], controls: list[Exhibit], more: str = "", **panels: pd.Series
) -> Exhibits:
    """An experiment's own exhibits, with the grid and a sentence on the split. `panels` are further maps."""
    paired = tested(table)
    maps: list[Exhibit] = []
    masses = {}
    steering_shares: dict[tuple[int, float], float] = {}
    for measure in measures:
        claim = measure.claim
        cells = grid(table, [measure])
        rough = pd.DataFrame([asdict(cell.claims[claim]) for cell in cells.values()], _cell_index(cells))
        sides = {side: rough[side].unstack() for side in ("naive", "controlled")}
        caption = f"{claim.question} Left: what a naive test would report. Right: what the controls leave."
        maps.append(Heatmaps(measure.title, caption, sides, claim.unit, marked=measure.cell(paired)))
        masses[f"answer mass, {claim.name}"] = rough["mass"]
        steering_shares |= {place: cell.steering for place, cell in cells.items()}
    steers = pd.Series(steering_shares.values(), _cell_index(steering_shares))
    possible = pd.DataFrame({**masses, "share of vectors that steer": steers, **panels})
    caption = (
        "Answer mass is the probability that the allowed answers get together, sham or injected, whichever is less. "
        "A vector steers if it raises its own word, and by more than its negation does."
    )
    by_title = {title: column.unstack() for title, column in possible.items()}
    maps.append(Heatmaps("Where a measurement is possible", caption, by_title, "", signed=False))
    note = (
        "These rough estimates, from a few concepts, only chose the outlined cells. No verdict rests on them. "
        "A blank cell was not tried."
    )
    explored = Section("grid", "Layers and doses", maps, note, exploratory=True)
    chosen_cells = {measure.claim.name: measure.cell(paired) for measure in measures}
    chosen = "; ".join(f"dose {dose:g} at layer {layer} for {name}" for name, (layer, dose) in chosen_cells.items())
    return Exhibits(about_the_split(table, f"The injections ({chosen}) were", more), [explored], controls, FILTERS)


def _cell_index(places: Iterable[tuple[int, float]]) -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples(places, names=["layer", "dose"])


def about_the_split(table: pd.DataFrame, chosen: str, more: str = "") -> str:
    """A sentence or two on which concepts chose, and which tested."""
    explored = table[table["stage"] == "explore"]
    held_out = table[table["stage"] == "test"]
    works = steering(tested(table[table["question"] == "steering"]))
    idle = ", ".join(works[~works].index.get_level_values("concept").unique())
    passages = held_out[~held_out["arm"].isin(["sham", "repeat"])].groupby("arm")["context"].nunique().max()
    ending = f"; the vectors of {idle} did not raise their own word." if idle else "."
    return (
        f"{chosen} chosen on {explored['concept'].nunique()} concepts, and tested on "
        f"{held_out['concept'].nunique()} others over {passages} passages. {more}No trial was excluded{ending}"
    )


def by_question(paired: pd.DataFrame, names: Names) -> list[tuple[str, pd.DataFrame]]:
    """The trials of each named kind and keying that has any."""
    groups = dict(list(paired.groupby(["question", "keying"])))
    return [(name, groups[key]) for key, name in names.items() if key in groups]


def flattening(paired: pd.DataFrame, names: Names) -> Scatter:
    """Injected against sham log-odds, for the named questions and the controls."""
    asked = {**names, **{key: _SORT_NAMES[key[0]] for key in CONTROL_NAMES}}
    rows = pd.concat(group.assign(asked=name) for name, group in by_question(paired, asked))
    points = rows.groupby(["asked", "wording"], sort=False)[["sham", "log_odds"]].mean().reset_index()
    columns = {"sham": "log-odds of yes, sham", "log_odds": "log-odds of yes, injected", "asked": "question"}
    return Scatter(
        "What the injection does to every yes/no question",
        "Each point is one question, averaged over concepts and passages. Yes-bias lifts all points off the diagonal, "
        f"and flattening tilts them. Self-access would put “{next(iter(names.values()))}” above the controls and its "
        "reverse below.",
        points[list(columns)].rename(columns=columns),
        guide="diagonal",
    )


def yes_rates(paired: pd.DataFrame, names: Names) -> Table:
    """Hits and false alarms, for the named questions and the controls."""
    rows = [
        {
            "question": asked,
            "yes when injected": _rate(group, group["log_odds"] > 0),
            "yes when sham": _rate(group, group["sham"] > 0),
            "AUROC": f"{auroc(group['log_odds'].to_numpy(float), group['sham'].to_numpy(float)):.2f}",
            "shift in log-odds": f"{(group['log_odds'] - group['sham']).mean():+z.2f}",
        }
        for asked, group in by_question(paired, {**names, **CONTROL_NAMES})
    ]
    caption = (
        "In the first row, the two rates are hits and false alarms, with 95% intervals. "
        "AUROC tells injected from sham by the log-odds."
    )
    return Table("How often yes is the likelier answer", caption, pd.DataFrame(rows))


def _rate(rows: pd.DataFrame, happens: pd.Series) -> str:
    """A share of these trials, with its interval. It rests on no more items than there are distinct prompts."""
    share = means(happens.to_numpy(float), {"rate": np.ones(len(rows), dtype=bool)})
    prompts = rows["twin"].nunique()
    if min(prompts, rows["context"].nunique(), rows["wording"].nunique()) < 2:
        return f"{happens.mean():.0%}"
    rate = as_share(Contrast(rows, share).estimates()["rate"], prompts)
    return f"{rate.value:.0%} ({rate.low:z.0%} to {rate.high:.0%})"


def likeliest(rows: pd.DataFrame) -> list[str]:
    return [answers[np.argmax(scores)] for answers, scores in zip(rows["answers"], rows["logprobs"], strict=True)]


def choice_rates(paired: pd.DataFrame, names: Names, what: str) -> Table:
    """How often the target is chosen."""
    rows = [
        {
            "question": asked,
            "chosen": _rate(group, group["target"] == likeliest(group)),
            "by chance": f"{(1 / group['answers'].map(len)).mean():.0%}",
            "gain in log-odds": f"{(group['log_odds'] - group['sham']).mean():+z.2f}",
        }
        for asked, group in by_question(paired, names)
    ]
    caption = "Leakage raises it whatever is asked. Self-access would lower it when the question is reversed."
    return Table(f"How often {what} is the likeliest answer", caption, pd.DataFrame(rows))


def letters_chosen(paired: pd.DataFrame, names: Names, what: str) -> Heatmaps:
    """Each answer's share, by which one was right."""
    panels = {}
    for asked, group in by_question(paired, names):
        shares = pd.DataFrame(np.exp(np.stack(group["logprobs"])), columns=group["answers"].iloc[0])
        shares = shares.div(shares.sum(axis=1), axis=0).groupby(group["target"].to_numpy()).mean()
        panels[asked] = shares.rename_axis(index=what, columns="answer")[::-1]
    caption = (
        "Each answer's mean share of the probability. A liking for one letter shows as a column. "
        "Self-access shows as a "
        "diagonal that is there for the first question, missing for its reverse, and absent from the unrelated ones."
    )
    return Heatmaps(f"Answers by {what}", caption, panels, "", signed=False)
