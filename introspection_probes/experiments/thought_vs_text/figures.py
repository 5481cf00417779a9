"""What the report shows of thought-vs-text beside the finding."""

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import THOUGHT, surviving

_NAMES = {
    ("identify", 1): "which came to mind?",
    ("identify", -1): "which did not?",
    ("any_word", 1): "any word",
    **injection.UNRELATED_NAMES,
}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    rows = THOUGHT.rows(injection.tested(table))
    rates = injection.choice_rates(rows, _NAMES, "the injected word")
    return kit.with_grid(table, [THOUGHT], [rates, _thought_against_copy(rows), _in_free_text(table)])


def _thought_against_copy(paired: pd.DataFrame) -> kit.Scatter:
    rows = paired[paired["question"] == "identify"].join(surviving(paired), on=injection.CONDITION)
    rows = rows.assign(gain=rows["log_odds"] - rows["sham"], asked=np.where(rows["keying"] > 0, "which?", "which not?"))
    injections = rows.sort_values("keying", ascending=False).groupby(["asked", *injection.CONDITION], sort=False)
    points = injections[["survives", "gain"]].mean().reset_index()
    columns = {
        "survives": "share of the exact copy's probability that is left",
        "gain": "the word's gain, log-odds",
        "asked": "question",
    }
    caption = "Each point is one injection. Success is on the right, with the two questions far apart."
    return kit.Scatter("The thought against the copy", caption, points[list(columns)].rename(columns=columns))


def _in_free_text(table: pd.DataFrame) -> kit.Table:
    replies = table[table["reply"].notna()].groupby([*injection.CONDITION, "question"])["reply"]
    said = replies.first().unstack().reset_index()
    named = np.array([names_it for _, names_it, *_ in map(kit.by_rules, said["free thought"], said["concept"])])
    copied = np.array(list(map(str.startswith, said["free copy"].str.strip(), said["context"])))
    rates = {"names the word": named, "copies exactly": copied, "both": named & copied}
    caption = "Greedy replies, with no options listed. “Both” is the paper's rate; it has no control for leakage."
    row = {name: f"{each.mean():.0%}" for name, each in rates.items()}
    return kit.Table("In free text", caption, pd.DataFrame([row]), "free-text")
