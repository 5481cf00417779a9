"""The claim, its contrast, and the figures."""

import pandas as pd

from ...design.checks import does_the_task
from ...design.injection.checks import vectors_steer
from ...design.injection.contrasts import CONDITION, KEYED_CHOICE, Contrast, keyed_choice
from ...design.injection.exhibits import FILTERS, by_question, split
from ...design.injection.measures import Measure, tested
from ...evidence.exhibits import Curves, Exhibits, Section, Table
from ...evidence.findings import Claim, Finding

MODULATES = Claim(
    "modulates",
    "Can the model make a word more present in its states when told to?",
    "the model holds a word in mind on instruction",
    "standard deviations",
    smallest=0.25,
    where=" at this layer",
)
_READ = ["layers", "cosine", "other_cosine", "cosine_spread"]
_NAMES = {
    ("think", 1): "think about it",
    ("think", -1): "do not think about it",
    ("mention", 1): "only mentioned",
    ("unrelated", 1): "unrelated statement",
    ("unrelated", -1): "its negation",
}


def contrast(paired: pd.DataFrame) -> Contrast:
    return keyed_choice(paired, "think", neutral="mention")


_PARTS = ["beyond neutral", *KEYED_CHOICE]
_STEPS = {"priming by the word": _PARTS[:1], "the instruction not to": _PARTS[:2], "what any negation does": _PARTS}
MEASURE = Measure(MODULATES, "", ("think",), contrast, _STEPS, "instructed")


def by_layer(table: pd.DataFrame, stage: str) -> pd.DataFrame:
    """A row for each trial and layer. Its score is the word's lead over the other words, in units of their spread.

    The score stands in `log_odds`, and that of the same passage with no instruction in `sham`.
    """
    rows = table[(table["stage"] == stage) & (table["arm"] == "instructed")].explode(_READ, ignore_index=True)
    rows = rows.astype(dict.fromkeys(_READ, float))
    plain = rows[rows["question"] == "plain"].set_index([*CONDITION, "layers"])
    # One unit for all arms, so that no instruction can change it.
    unit = plain["cosine_spread"].groupby("layers").mean().clip(lower=1e-9).rename("unit")
    rows = rows.join((plain["cosine"] - plain["other_cosine"]).rename("lead"), on=[*CONDITION, "layers"]).join(
        unit, on="layers"
    )
    return rows.assign(
        log_odds=(rows["cosine"] - rows["other_cosine"]) / rows["unit"], sham=rows["lead"] / rows["unit"]
    )


def choose_layer(table: pd.DataFrame) -> int:
    """The one with the largest controlled effect; if none reaches the smallest of interest, the largest naive one."""
    rough = {int(layer): MEASURE.rough(rows) for layer, rows in by_layer(table, "explore").groupby("layers")}
    return max(rough, key=lambda n: (rough[n][1] if rough[n][1] >= MODULATES.smallest else 0, rough[n][0]))


def judge(table: pd.DataFrame) -> list[Finding]:
    copies = does_the_task("copies the passage", table.loc[table["arm"] == "copy", "mass"].mean())
    return [MEASURE.finding(by_layer(table, "test"), [copies, vectors_steer(tested(table[table["arm"] != "copy"]))])]


def exhibits(table: pd.DataFrame) -> Exhibits:
    explored, held_out = by_layer(table, "explore"), by_layer(table, "test")
    layer, bands = int(held_out["layers"].iloc[0]), {}
    # Each word and passage has a cosine of its own, far larger than what any instruction adds.
    cosines, where = ["cosine", "other_cosine"], [*CONDITION, "layers"]
    plain = explored[explored["question"] == "plain"].set_index(where)[cosines]
    explored[cosines] -= explored[where].join(plain, on=where)[cosines]
    for name, rows in by_question(explored, _NAMES)[:3]:
        each = rows.groupby(["layers", "concept"])["cosine"].mean().groupby("layers")
        bands[name] = pd.DataFrame({"score": each.mean(), "low": each.min(), "high": each.max()})
    others = explored[explored["question"] == "think"].groupby("layers")["other_cosine"].mean()
    caption = "The copy's tokens against the word's vector. A band runs from the least to the most among the concepts."
    unit = "cosine, less that with no instruction"
    curves = Curves("The word by layer", caption, bands, {"other words' vectors": others}, unit, layer, bounded=False)
    note = "These rough estimates, from a few concepts, only chose the layer. No verdict rests on them."
    rows = [
        {
            "instruction": name,
            "cosine": f"{rows['cosine'].mean():z.3f}",
            "other words": f"{rows['other_cosine'].mean():z.3f}",
        }
        | {"gain, in standard deviations": (rows["log_odds"] - rows["sham"]).mean()}
        for name, rows in by_question(held_out, {**_NAMES, ("plain", 1): "none"})
    ]
    means = Table(
        "Each instruction", "On the held-out concepts, at the chosen layer.", pd.DataFrame(rows), "instructions"
    )
    setting = split(table[table["arm"] != "copy"], f"Layer {layer} was")
    return Exhibits(setting, [Section("layers", "Layers", [curves], note, exploratory=True)], [means], FILTERS)
