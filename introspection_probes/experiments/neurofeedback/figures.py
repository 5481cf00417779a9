"""What the report shows of neurofeedback beside the findings."""

import pandas as pd

from introspection_probes import kit

from .claims import EPISODE, each_on_each, following_moves, has_moved_queries, queries

_HEADINGS = {
    "first on first": "its own labels",
    "first on second": "the second model's labels",
    "second on first": "the second model, on the first's",
    "second on second": "the second model, on its own",
}
_MOVES = {
    "asked": "with the labels one way round",
    "reversed": "with the labels swapped",
    "said upper": "where it had given the upper label",
    "said lower": "where it had given the lower label",
}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    rows = queries(table)
    projected = table[(table["stage"] == "project") & (table["role"] == "first")]
    about = (
        f"The labels come from the mean activation over each of {len(projected):,} texts at layer "
        f"{projected['layer'].iloc[0]}, along {rows['direction'].nunique()} directions that were fixed beforehand. "
        f"Each direction had {rows['episode'].nunique()} episodes. No trial was excluded."
    )
    shown: list[kit.Exhibit] = [_by_direction(rows), _answers(rows)]
    if has_moved_queries(table):
        shown.append(_moves(table))
    section = kit.Section("directions", "Directions", shown)
    return kit.Exhibits(about, [section], [], ("direction", "role", "labels_from", "arm"))


def _moves(table: pd.DataFrame) -> kit.Table:
    lines = [{"queries": _MOVES[part], "share": str(share)} for part, share in following_moves(table).items()]
    caption = (
        "How often a text gets more of the upper label with its activations moved up the direction than with them "
        "moved down. A model that only reads the text gets 0.5."
    )
    return kit.Table("The same text, with its activations moved", caption, pd.DataFrame(lines))


def _by_direction(rows: pd.DataFrame) -> kit.Table:
    lines = []
    for direction, trials in rows.groupby("direction"):
        parts = each_on_each(trials).estimates()
        scores = {heading: str(parts[part]) for part, heading in _HEADINGS.items() if part in parts}
        lines.append({"direction": direction, **scores})
    caption = "AUROC of the model's answer for the true label, within an episode, both ways round, with 95% intervals."
    return kit.Table("Each direction", caption, pd.DataFrame(lines), in_terminal=len(lines))


def _answers(rows: pd.DataFrame) -> kit.Scatter:
    own = rows[(rows["role"] == "first") & (rows["labels_from"] == "first")]
    centred = own.assign(answer=own["log_odds"] - own.groupby(EPISODE)["log_odds"].transform("mean"))
    by_text = centred.groupby(["direction", "row"])[["projection_rank", "answer"]].mean().reset_index()
    names = {
        "projection_rank": "the text's rank along the direction",
        "answer": "log-odds of the upper label",
        "direction": "direction",
    }
    return kit.Scatter(
        "The answer against the activation",
        "Each point is a text, less its episodes' mean answer. "
        "A model that learns the labels rises from left to right.",
        by_text[list(names)].rename(columns=names),
    )
