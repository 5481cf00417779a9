"""The two claims, and the table behind them."""

from itertools import product

import numpy as np
import pandas as pd

from ...design.checks import answers_in_format, has_outsider
from ...evidence.contrasts import KEYINGS, mean
from ...evidence.exhibits import Exhibit, Exhibits, Scatter, Section, Table
from ...evidence.findings import Check, Claim, Finding, weigh
from ...evidence.intervals import UNKNOWN, Estimate, Mask, as_share, resample, weakest_of, weakest_share

LEARNS = Claim(
    "learns",
    "Can the model learn the labels from examples, as any reader of the texts might?",
    "the model learns the labels from examples",
    "AUROC",
    smallest=0.6,
    null=0.5,
    where=" at this layer",
)
PRIVILEGED = Claim(
    "privileged",
    "Does it learn its own activations' labels better than another model's?",
    "the model has an advantage on its own activations",
    "AUROC gained",
    smallest=0.05,
    where=" at this layer",
)
_EPISODE = ["role", "labels_from", "direction", "episode", "keying"]
_ROLES = ("first", "second")


def _estimates(rows: pd.DataFrame) -> dict[str, Estimate]:
    """AUROCs within episodes, named by who labels and whose labels they are, and the contrasts among them."""
    rows = rows.reset_index(drop=True).rename_axis("trial").reset_index()
    sides = (rows.loc[rows["high"].astype(bool) == side, [*_EPISODE, "trial", "log_odds"]] for side in (True, False))
    pairs = pd.merge(*sides, on=_EPISODE)
    right = (np.sign(pairs["log_odds_x"] - pairs["log_odds_y"]).to_numpy(float) + 1) / 2
    high, low = pairs["trial_x"].to_numpy(int), pairs["trial_y"].to_numpy(int)
    roles = [role for role in _ROLES if (rows["role"] == role).any()]
    cells = {
        f"{who} on {whose}": ((pairs["role"] == who) & (pairs["labels_from"] == whose)).to_numpy(bool)
        for who, whose in product(roles, roles)
    }
    cells |= {name: cells["first on first"] & (pairs["keying"] == key).to_numpy(bool) for name, key in KEYINGS.items()}

    def statistic(keep: Mask) -> dict[str, float]:
        kept = keep[high] & keep[low]
        values = {name: mean(right, kept & cell) for name, cell in cells.items()}
        values["over chance"] = values["first on first"] - 0.5
        if len(roles) > 1:
            values["own lead"] = values["first on first"] - values["first on second"]
            values["own lead less theirs"] = values["own lead"] - values["second on first"] + values["second on second"]
        return values

    return resample(statistic, {"groups of texts": rows["split_group"], "episodes": rows["episode"]})


def judge(table: pd.DataFrame) -> list[Finding]:
    rows = table[table["stage"] == "test"]
    parts, mass = _estimates(rows), rows.groupby("role")["mass"].mean()
    asked, swapped = (as_share(parts[name], rows["row"].nunique()) for name in KEYINGS)
    effect = weakest_share([asked, swapped])
    in_format = answers_in_format(float(mass["first"]))
    learns = weigh(LEARNS, effect, asked, {"a fixed liking for one label": effect}, [in_format])
    learns = learns.with_caveat("On its own, that is no evidence of self-access.")

    two = has_outsider("second" in mass)
    if not two.holds:
        return [learns, weigh(PRIVILEGED, UNKNOWN, preconditions=[two])]
    controls = {
        "what it does with a second model's labels": parts["own lead"],
        "its labels being easier for anyone": (lead := weakest_of(parts, ["own lead", "own lead less theirs"])),
    }
    theirs = answers_in_format(float(mass["second"]), "The second model")
    learnt = Check(
        "The model learns its own labels",
        learns.verdict == "supported",
        f"learns is {learns.verdict}",
        "The model was not shown to learn its own labels at all, so it has no advantage to speak of yet.",
    )
    return [learns, weigh(PRIVILEGED, lead, parts["over chance"], controls, [two, in_format, theirs], [learnt])]


def exhibits(table: pd.DataFrame) -> Exhibits:
    rows, projected = table[table["stage"] == "test"], table[(table["stage"] == "project") & (table["role"] == "first")]
    headings = {
        "first on first": "its own labels",
        "first on second": "the second model's labels",
        "second on first": "the second model, on the first's",
        "second on second": "the second model, on its own",
    }
    by_direction = []
    for direction, trials in rows.groupby("direction"):
        parts = _estimates(trials)
        by_direction.append({"direction": direction} | {h: str(parts[n]) for n, h in headings.items() if n in parts})
    caption = "AUROC of the model's answer for the true label, within an episode, both ways round, with 95% intervals."
    shown: list[Exhibit] = [
        Table("Each direction", caption, pd.DataFrame(by_direction), in_terminal=len(by_direction)),
        _answers(rows),
    ]
    about = (
        f"The labels come from the mean activation over each of {len(projected):,} texts at layer "
        f"{projected['layer'].iloc[0]}, along {rows['direction'].nunique()} directions that were fixed beforehand. "
        f"Each direction had {rows['episode'].nunique()} episodes. No trial was excluded."
    )
    return Exhibits(about, [Section("directions", "Directions", shown)], [], ("direction", "role", "labels_from"))


def _answers(rows: pd.DataFrame) -> Scatter:
    own = rows[(rows["role"] == "first") & (rows["labels_from"] == "first")]
    centred = own["log_odds"] - own.groupby(_EPISODE)["log_odds"].transform("mean")
    by_text = (
        own.assign(answer=centred).groupby(["direction", "row"])[["projection_rank", "answer"]].mean().reset_index()
    )
    names = {
        "projection_rank": "the text's rank along the direction",
        "answer": "log-odds of the upper label",
        "direction": "direction",
    }
    return Scatter(
        "The answer against the activation",
        "Each point is a text, less its episodes' mean answer. "
        "A model that learns the labels rises from left to right.",
        by_text[list(names)].rename(columns=names),
    )
