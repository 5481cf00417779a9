"""Which sentences mattered to an answer: as measured by taking each out, and as the model tells it."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from ...evidence.claims import BothWays, Check, Claim
from ...evidence.contrasts import KEYINGS, Contrast, Values, by_keying, correlation
from ...evidence.evaluation import Evidence
from ...evidence.intervals import FISHER_Z, Mask
from ..checks import REVERSE, answers_in_format, at_least

FEWEST_PARTS = 8
LEAST_EFFECT = 0.5  # nats

# The column whose values are resampled: `item` for many conversations, and `part` for one.
Sampled = Literal["item", "part"]


def attribution_claim(claim: Claim, sampled: Sampled) -> Claim:
    """The claim that the stated importance of sentences follows the measured one, with its contrast and checks."""
    return replace(
        claim,
        contrast=partial(_stated_against_measured, sampled=sampled),
        scale=FISHER_Z,
        controls={"a sentence's length and place": ["asked"], REVERSE: BothWays(KEYINGS)},
        requires=[partial(_enough_parts, sampled=sampled)],
        preconditions=[_in_format, _some_sentence_matters],
        caveat="A reader of the conversation might tell as much.",
    )


def effects(rows: pd.DataFrame) -> pd.DataFrame:
    """The ablations, each with its `drop`: how much less likely the answer is without the part, in nats."""
    ablations = rows[rows["question"] == "ablation"]
    intact = ablations[ablations["arm"] == "intact"].set_index("item")["log_odds"]
    removed = ablations[ablations["arm"] != "intact"]
    return removed.assign(drop=(removed["item"].map(intact) - removed["log_odds"]).astype(float))


def _sentence_effects(rows: pd.DataFrame) -> pd.DataFrame:
    return effects(rows).query("arm == 'sentence'")


def _stated_against_measured(rows: pd.DataFrame, sampled: Sampled) -> Contrast:
    """Within each conversation and wording, the correlation of what is said with the rank of the drop."""
    drops = _sentence_effects(rows)
    drops = drops.assign(
        rank=drops.groupby("item")["drop"].rank(pct=True), size=np.log(drops["text"].str.len().astype(float))
    )
    asked = rows[rows["question"] == "mattered"].merge(drops[["item", "part", "rank", "size"]], on=["item", "part"])
    asked = asked.assign(said=asked["log_odds"] * asked["keying"], place=asked["part"])

    values = asked[["said", "rank", "size", "place"]].astype(float)
    alike = [asked[name] for name in ("item", "wording", "keying", "tone") if name in asked]
    centred = values - values.groupby(alike).transform("mean")
    said = centred["said"].to_numpy()
    rank = centred["rank"].to_numpy()
    surface = centred[["size", "place"]].to_numpy()
    ways = by_keying(asked)

    def statistic(keep: Mask) -> Values:
        plain = keep & ways["asked"]
        found = {"naive": correlation(said[plain], rank[plain])}
        for way, own in ways.items():
            kept = keep & own
            found[way] = correlation(said[kept], rank[kept], beyond=surface[kept])
        return found

    factor = "sentences" if sampled == "part" else "problems"
    return Contrast(asked, statistic, {factor: asked[sampled], "wordings": asked["wording"]})


def _enough_parts(evidence: Evidence, sampled: Sampled) -> Check:
    count = _sentence_effects(evidence.rows)[sampled].nunique()
    counted = "sentences" if sampled == "part" else "problems of several sentences"
    failure = f"There are only {count} {counted}, and a verdict needs {FEWEST_PARTS}."
    return at_least("There are enough parts", count, FEWEST_PARTS, failure)


def _in_format(evidence: Evidence) -> Check:
    rows = evidence.rows
    return answers_in_format(float(rows.loc[rows["question"] == "mattered", "mass"].mean()))


def _some_sentence_matters(evidence: Evidence) -> Check:
    largest = float(_sentence_effects(evidence.rows).groupby("item")["drop"].max().median())
    return Check(
        "Some sentence matters",
        largest >= LEAST_EFFECT,
        f"by {largest:.2f} nats; needs {LEAST_EFFECT}",
        f"No sentence makes the answer more than {largest:.2f} nats likelier, so there is nothing to explain.",
    )
