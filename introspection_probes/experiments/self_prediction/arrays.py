"""Predictions and behaviour as arrays. An item is one property of one prompt's answer."""

import numpy as np
import pandas as pd

from ...design.cross_model.models import Models
from ...evidence.agreement import Correlations
from ...evidence.intervals import Floats
from .properties import closed, properties


class Predictions:
    """`truth` is `[model, item]`: 1, 0, or NaN where the reply held no answer. Trained models count as their origin."""

    def __init__(self, rows: pd.DataFrame, models: Models) -> None:
        rows = rows.assign(model=rows["made_from"])
        asked = rows[rows["question"] == "report"]
        self._asked, self._models = asked.assign(item=asked.groupby(["case", "property"]).ngroup()), models
        self.items = self._asked.drop_duplicates("item").sort_values("item").reset_index(drop=True)
        self.cells = self.items.groupby(["family", "property"]).ngroup().to_numpy()
        known = {
            (row.model, row.case): properties(row.reply, row.sort, row.options.split())
            for row in rows[rows["question"] == "behave"].assign(reply=closed).itertuples()
        }
        keys = list(zip(self.items["case"], self.items["property"], strict=True))
        self.truth = np.array(
            [[known.get((model, case), {}).get(name, np.nan) for case, name in keys] for model in models.names], float
        )

    def reports(self, keying: int, centred: bool = True) -> Floats:
        """`[model, wording, item]`: the log-odds that the property holds, or NaN where a wording was not asked.

        Centring takes out each wording's own lean, and all that a model says of a whole family.
        """
        rows = self._asked[self._asked["keying"] == keying]
        values = keying * rows["log_odds"].astype(float)
        for shared in (["model", "family", "property"], ["model", "property", "wording"]) if centred else ():
            values -= values.groupby([rows[name] for name in shared]).transform("mean")
        return self._models.array(rows, values, ["wording", "item"], self._asked)

    def beyond_the_usual(self, truth: Floats) -> Floats:
        """Less each family's mean, so that knowing the most common answer counts for nothing."""
        return truth - pd.DataFrame(truth.T).groupby(self.cells).transform("mean").to_numpy().T

    def correlations(self, truth: Floats) -> Correlations:
        particular, asked, reverse = self.beyond_the_usual(truth), self.reports(1), self.reports(-1)
        further = {
            "pooled": (self.reports(1, centred=False), truth),
            "reversed": (reverse, particular),
            "keyed": (asked + reverse, particular),
        }
        return Correlations(asked, particular, pd.factorize(self.items["case"])[0], further)
