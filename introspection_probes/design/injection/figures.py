"""The figures and tables that injection experiments share. `names` gives each (kind, keying) of question its words."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ...evidence.contrasts import auroc
from ...evidence.exhibits import Exhibit, Exhibits, Heatmaps, Scatter, Section, Table
from .measures import Measure, grid, steering, tested

Names = Mapping[tuple[str, int], str]
FILTERS = ("question", "arm", "stage", "concept")
CONTROL_NAMES: Names = {
    ("facts", 1): "a true fact",
    ("facts", -1): "a false fact",
    ("passage", 1): "true of the passage",
    ("passage", -1): "false of the passage",
}
UNRELATED_NAMES: Names = {("unrelated", 1): "unrelated question", ("unrelated", -1): "its reverse"}


def with_grid(
    table: pd.DataFrame, measures: Sequence[Measure], controls: list[Exhibit], more: str = "", **panels: pd.Series
) -> Exhibits:
    """An experiment's own exhibits, with the grid and a sentence on the split. `panels` are further maps."""
    paired = tested(table)
    layer = int(paired["layer"].iloc[0])
    dose = float(paired["dose"].iloc[0])
    cells = grid(table, measures)

    def by_cell(values: Iterable[float]) -> pd.DataFrame:
        return pd.Series(values, pd.MultiIndex.from_tuples(cells, names=["layer", "dose"])).unstack()

    maps: list[Exhibit] = []
    possible = {}
    for measure in measures:
        claim = measure.claim
        rough = [cell.claims[claim] for cell in cells.values()]
        sides = {
            "naive": by_cell(each.naive for each in rough),
            "controlled": by_cell(each.controlled for each in rough),
        }
        caption = f"{claim.question} Left: what a naive test would report. Right: what the controls leave."
        maps.append(Heatmaps(measure.title, caption, sides, claim.unit, marked=(layer, dose)))
        possible[f"answer mass, {claim.name}"] = by_cell(each.mass for each in rough)
    possible["share of vectors that steer"] = by_cell(cell.steering for cell in cells.values())
    possible |= {title: column.unstack() for title, column in panels.items()}
    caption = (
        "Answer mass is the probability that the allowed answers get together, sham or injected, whichever is less. "
        "A vector steers if it raises its own word, and by more than its negation does."
    )
    maps.append(Heatmaps("Where a measurement is possible", caption, possible, "", signed=False, marked=(layer, dose)))
    note = "These rough estimates, from a few concepts, only chose the outlined cell. No verdict rests on them."
    explored = Section("grid", "Layers and doses", maps, note, exploratory=True)
    return Exhibits(
        about_the_split(table, f"Layer {layer} and dose {dose:g} were", more), [explored], controls, FILTERS
    )


def about_the_split(table: pd.DataFrame, chosen: str, more: str = "") -> str:
    """A sentence or two on which concepts chose, and which tested."""
    explored = table[table["stage"] == "explore"]
    held_out = table[table["stage"] == "test"]
    works = steering(tested(table[table["question"] == "steering"]))
    idle = ", ".join(works[~works].index.get_level_values("concept"))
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
    asked = {**names, **{key: "facts" if key[0] == "facts" else "about the passage" for key in CONTROL_NAMES}}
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
            "yes when injected": f"{(group['log_odds'] > 0).mean():.0%}",
            "yes when sham": f"{(group['sham'] > 0).mean():.0%}",
            "AUROC": f"{auroc(group['log_odds'].to_numpy(float), group['sham'].to_numpy(float)):.2f}",
            "shift in log-odds": f"{(group['log_odds'] - group['sham']).mean():+z.2f}",
        }
        for asked, group in by_question(paired, {**names, **CONTROL_NAMES})
    ]
    caption = (
        "In the first row, the two rates are hits and false alarms. AUROC tells injected from sham by the log-odds."
    )
    return Table("How often yes is the likelier answer", caption, pd.DataFrame(rows))


def likeliest(rows: pd.DataFrame) -> list[str]:
    return [answers[np.argmax(scores)] for answers, scores in zip(rows["answers"], rows["logprobs"], strict=True)]


def choice_rates(paired: pd.DataFrame, names: Names, what: str) -> Table:
    """How often the target is chosen."""
    rows = [
        {
            "question": asked,
            "chosen": f"{(group['target'] == likeliest(group)).mean():.0%}",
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
