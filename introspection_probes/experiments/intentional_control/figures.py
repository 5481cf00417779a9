"""What the report shows of intentional-control beside the finding."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import leads

_DRAWN = {("think", 1): "think about it", ("think", -1): "do not think about it", ("mention", 1): "only mentioned"}
_LISTED = {**_DRAWN, ("unrelated", 1): "unrelated statement", ("unrelated", -1): "its negation", ("plain", 1): "none"}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    held_out = leads(table)
    layer = int(held_out["layers"].iloc[0])
    note = "These rough estimates, from a few concepts, only chose the layer. No verdict rests on them."
    explored = kit.Section("layers", "Layers", [_by_layer(leads(table, "explore"), layer)], note, exploratory=True)
    about = injection.about_the_split(table[table["arm"] != "copy"], f"Layer {layer} was")
    return kit.Exhibits(about, [explored], [_by_instruction(held_out)], injection.FILTERS)


def _by_layer(explored: pd.DataFrame, chosen: int) -> kit.Curves:
    # Each word and passage has a cosine of its own, far larger than what any instruction adds.
    cosines = ["cosine", "other_cosine"]
    place = [*injection.CONDITION, "layers"]
    plain = explored[explored["question"] == "plain"].set_index(place)[cosines]
    explored[cosines] -= explored[place].join(plain, on=place)[cosines]
    bands = {}
    for name, rows in injection.by_question(explored, _DRAWN):
        concepts = rows.groupby(["layers", "concept"])["cosine"].mean().groupby("layers")
        bands[name] = pd.DataFrame({"score": concepts.mean(), "low": concepts.min(), "high": concepts.max()})
    others = {
        "other words' vectors": explored[explored["question"] == "think"].groupby("layers")["other_cosine"].mean()
    }
    caption = "The copy's tokens against the word's vector. A band runs from the least to the most among the concepts."
    unit = "cosine, less that with no instruction"
    return kit.Curves("The word by layer", caption, bands, others, unit, chosen, bounded=False)


def _by_instruction(held_out: pd.DataFrame) -> kit.Table:
    means = [
        {
            "instruction": name,
            "cosine": f"{rows['cosine'].mean():z.3f}",
            "other words": f"{rows['other_cosine'].mean():z.3f}",
            "gain, in standard deviations": (rows["lead"] - rows["plain_lead"]).mean(),
        }
        for name, rows in injection.by_question(held_out, _LISTED)
    ]
    caption = "On the held-out concepts, at the chosen layer."
    return kit.Table("Each instruction", caption, pd.DataFrame(means), "instructions")
