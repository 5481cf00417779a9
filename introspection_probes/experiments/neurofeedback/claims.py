"""The two claims: the model learns the labels, and it learns its own better than another model's."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, stats

EPISODE = ["role", "labels_from", "direction", "episode", "keying"]  # the columns that its queries share


def queries(table: pd.DataFrame) -> pd.DataFrame:
    """Those of all models, with nothing injected."""
    return table[(table["stage"] == "test") & (table["arm"] == "sham")]


def has_moved_queries(table: pd.DataFrame) -> bool:
    return bool((table["arm"] == "span").any())


def _moved_queries(table: pd.DataFrame) -> pd.DataFrame:
    return kit.with_shams(table[(table["stage"] == "test") & (table["role"] == "first")])


def following_moves(table: pd.DataFrame, alpha: float = 0.05) -> dict[str, kit.Estimate]:
    """How often a text gets more of the upper label when its activations are moved up than when they are moved down.

    A pull towards one name fails on one keying, and a change in confidence on one side of 50:50.
    """
    moved = _moved_queries(table)
    down = moved.loc[moved["moved"] == -1, [*EPISODE, "row", "log_odds"]]
    pairs = moved[moved["moved"] == 1].merge(down, on=[*EPISODE, "row"], suffixes=("_up", "_down"))
    follows = (np.sign((pairs["log_odds_up"] - pairs["log_odds_down"]).to_numpy(float)) + 1) / 2
    said_upper = (pairs["sham"] > 0).to_numpy(bool)
    parts = stats.by_keying(pairs) | {"said upper": said_upper, "said lower": ~said_upper}
    factors = {"groups of texts": pairs["split_group"], "episodes": pairs["episode"]}
    shares = kit.Contrast(pairs, kit.means(follows, parts), factors).estimates(alpha)
    return {name: kit.as_share(share, max(int(parts[name].sum()), 2)) for name, share in shares.items()}


def _aurocs(rows: pd.DataFrame, parts: Mapping[str, kit.Mask]) -> kit.Contrast:
    """For each named set of episodes: how often a high text gets more of the high label than a low one beside it."""
    numbered = rows[[*EPISODE, "row"]].assign(place=np.arange(len(rows)))
    is_high = rows["high"].to_numpy(bool)
    pairs = numbered[is_high].merge(numbered[~is_high], on=EPISODE, suffixes=("_high", "_low"))
    pairs = pairs[pairs["row_high"] != pairs["row_low"]]  # a moved text is there twice
    high = pairs["place_high"].to_numpy(int)
    low = pairs["place_low"].to_numpy(int)
    answers = rows["log_odds"].to_numpy(float)
    right = (np.sign(answers[high] - answers[low]) + 1) / 2  # a tie counts half
    shares = kit.means(right, {name: part[high] for name, part in parts.items()})
    return kit.Contrast(
        rows,
        lambda keep: shares(keep[high] & keep[low]),
        {"groups of texts": rows["split_group"], "episodes": rows["episode"]},
        size=rows["row"].nunique(),
    )


def _labelling(rows: pd.DataFrame, who: str, whose: str) -> kit.Mask:
    return ((rows["role"] == who) & (rows["labels_from"] == whose)).to_numpy(bool)


def _learning(rows: pd.DataFrame) -> kit.Contrast:
    """The first model on its own labels, each way round."""
    own = _labelling(rows, "first", "first")
    return _aurocs(rows, {way: own & keyed for way, keyed in stats.by_keying(rows).items()})


def each_on_each(rows: pd.DataFrame) -> kit.Contrast:
    """Each model on each model's labels, as in "first on second"."""
    roles = rows["role"].unique()
    return _aurocs(rows, {f"{who} on {whose}": _labelling(rows, who, whose) for who, whose in product(roles, roles)})


def _advantage(rows: pd.DataFrame) -> kit.Contrast:
    scores = each_on_each(rows)

    def statistic(keep: kit.Mask) -> kit.Values:
        auroc = scores.statistic(keep)
        own_lead = auroc["first on first"] - auroc["first on second"]
        their_lead = auroc["second on first"] - auroc["second on second"]  # of the same labels, for the second model
        return {
            "over chance": auroc["first on first"] - 0.5,
            "own lead": own_lead,
            "own lead less theirs": own_lead - their_lead,
        }

    return replace(scores, statistic=statistic)


def _mass(evidence: kit.Evidence, role: str) -> float:
    rows = evidence.rows
    return float(rows.loc[rows["role"] == role, "mass"].mean())


def _first_in_format(evidence: kit.Evidence) -> kit.Check:
    return checks.answers_in_format(_mass(evidence, "first"))


def _second_in_format(evidence: kit.Evidence) -> kit.Check:
    return checks.answers_in_format(_mass(evidence, "second"), "The second model")


def _has_second_model(evidence: kit.Evidence) -> kit.Check:
    return checks.has_outsider(bool((evidence.rows["role"] == "second").any()))


def _follows_its_activations(evidence: kit.Evidence) -> kit.Check:
    """Each model may learn its own labels best by reading a feature of the text that its direction follows."""
    if not has_moved_queries(evidence.table):
        return checks.has_trials("queries whose activations were moved", False)
    shares = following_moves(evidence.table, evidence.alpha)
    least = min(shares.values(), key=lambda share: np.nan_to_num(share.low))
    return kit.Check(
        "With the same text, the answer follows the activations",
        least.low > 0.5,
        f"in {least} of pairs, on the weakest keying or side of 50:50; chance is 0.5",
        "The answer is not shown to follow the activations when they are moved and the text stays the same, so the "
        "model may be reading the text: use more episodes, or a lower layer.",
    )


def _moves_far_enough(evidence: kit.Evidence) -> kit.Check | None:
    """A reader of the text may follow every move by a hair, which cannot be what its advantage comes from."""
    if not has_moved_queries(evidence.table):
        return None
    moved = _moved_queries(evidence.table)
    by_move = moved.assign(high=moved["moved"] == 1)
    auroc = _aurocs(by_move, {"moved": np.ones(len(moved), dtype=bool)}).values()["moved"]
    needed = 0.5 + evidence.effect.value / 2
    return kit.Check(
        "The moves alone give at least half of the advantage",
        auroc >= needed,
        f"the answers tell a text that was moved up from another that was moved down at AUROC {auroc:.2f}; "
        f"needs {needed:.2f}",
        f"Moving the activations changes the answer too little (AUROC {auroc:.2f}) to account for the advantage, so "
        "the model may be reading the text: try a lower layer.",
    )


LEARNS = kit.Claim(
    "learns",
    "Can the model learn the labels from examples, as any reader of the texts might?",
    "the model learns the labels from examples",
    "AUROC",
    smallest=0.6,
    null=0.5,
    where=" at this layer",
    rows=queries,
    contrast=_learning,
    scale=kit.SHARE,
    naive="asked",
    controls={"a fixed liking for one label": list(kit.KEYINGS)},
    preconditions=[_first_in_format],
    caveat="On its own, that is no evidence of self-access.",
    needs=["capture", "choose"],
    self_report=False,
)

PRIVILEGED = kit.Claim(
    "privileged",
    "Does it learn its own activations' labels better than another model's?",
    "the model has an advantage on its own activations",
    "AUROC gained",
    smallest=0.05,
    where=" at this layer",
    rows=queries,
    contrast=_advantage,
    naive="over chance",
    controls={
        "what it does with a second model's labels": ["own lead"],
        "its labels being easier for anyone": ["own lead", "own lead less theirs"],
    },
    requires=[_has_second_model],
    preconditions=[_first_in_format, _second_in_format],
    prerequisite=kit.Prerequisite(
        LEARNS,
        "The model learns its own labels",
        "The model was not shown to learn its own labels at all, so it has no advantage to speak of yet.",
        explains=False,
    ),
    gates=[_follows_its_activations, _moves_far_enough],
    witness=[partial(checks.follows_stated_truth, about="label")],
    needs=["capture", "choose", "intervene"],
)

CLAIMS = [LEARNS, PRIVILEGED]
