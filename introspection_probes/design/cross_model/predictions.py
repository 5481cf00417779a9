"""Predictions of answers, and the answers, as arrays. An item is one property of one prompt's answer."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...evidence.agreement import Correlations, over_cells, standardised
from ...evidence.contrasts import KEYINGS, Contrast, correlation, mean
from ...evidence.intervals import Floats, Mask
from ...evidence.particular import normal_scores
from .models import Models
from .properties import closed, properties

_LEANS = (["model", "family", "property"], ["model", "property", "wording"])


class Predictions:
    """`truth` is `[model, item]`: 1, 0, or NaN where the reply held no answer. Trained models count as their origin."""

    def __init__(self, rows: pd.DataFrame, models: Models) -> None:
        self._rows = rows.assign(model=rows["made_from"])
        self.models = models
        asked = self._rows[self._rows["question"] == "report"]
        self._asked = asked.assign(item=asked.groupby(["case", "property"]).ngroup())
        self.items = self._asked.drop_duplicates("item").sort_values("item").reset_index(drop=True)
        self.cells = self.items.groupby(["family", "property"]).ngroup().to_numpy()

    @cached_property
    def truth(self) -> Floats:
        known = {
            (row.model, row.case): properties(row.reply, row.sort, row.options.split())
            for row in self._rows[self._rows["question"] == "behave"].assign(reply=closed).itertuples()
        }
        keys = list(zip(self.items["case"], self.items["property"], strict=True))
        by_model = [
            [known.get((model, case), {}).get(name, np.nan) for case, name in keys] for model in self.models.names
        ]
        return np.array(by_model, float)

    @property
    def mass(self) -> Floats:
        """For each model, the mean probability of yes or no."""
        return self._asked.groupby("model")["mass"].mean().reindex(self.models.names).to_numpy(float)

    @property
    def truth_of_first(self) -> Floats:
        """The first model's answers in every model's row, for when all were trained to predict them."""
        return np.tile(self.truth[0], (len(self.truth), 1))

    def reports(self, keying: int, centred: bool = True) -> Floats:
        """`[model, wording, item]`: the log-odds that the property holds, or NaN where a wording was not asked.

        Centring takes out each wording's own lean, and all that a model says of a whole family.
        """
        rows = self._asked[self._asked["keying"] == keying]
        values = keying * rows["log_odds"].astype(float)
        if centred:
            for shared in _LEANS:
                values -= values.groupby([rows[name] for name in shared]).transform("mean")
        return self.models.array(rows, values, ["wording", "item"], self._asked)

    def beyond_the_usual(self, truth: Floats) -> Floats:
        """Less each family's mean, so that knowing the most common answer counts for nothing."""
        return truth - pd.DataFrame(truth.T).groupby(self.cells).transform("mean").to_numpy().T

    def correlations(self, truth: Floats) -> Correlations:
        """Beside "asked": "pooled" with nothing centred, "reversed", and "keyed" for the sum of both keyings."""
        particular = self.beyond_the_usual(truth)
        asked = self.reports(1)
        reverse = self.reports(-1)
        further = {
            "pooled": (self.reports(1, centred=False), truth),
            "reversed": (reverse, particular),
            "keyed": (asked + reverse, particular),
        }
        return Correlations(asked, particular, pd.factorize(self.items["case"])[0], further, self.cells)


def lead_over_outsiders(predictions: Predictions) -> Contrast:
    """How well the first model predicts its own answers, and as "lead 1", how much better than model 1 does."""
    agreement = predictions.correlations(predictions.truth_of_first)

    def statistic(kept: Mask) -> dict[str, float]:
        own = agreement.matrices(kept).own
        first, *outsiders = own["keyed"]
        leads = {f"lead {number}": first - outsider for number, outsider in enumerate(outsiders, 1)}
        return {name: own[name][0] for name in ("pooled", *KEYINGS)} | leads

    return over_cells(agreement, statistic)


def lead_where_they_differ(trained: Predictions, untrained: Predictions) -> Contrast:
    """For each outsider: the first model's lead where the two give different answers, less its lead elsewhere.

    A lead is a difference in how steeply standardised predictions rise with the first model's answer. An outsider that
    is merely slower falls behind alike on both kinds of item.
    """
    truth = trained.beyond_the_usual(trained.truth)[0]
    said = np.nansum(trained.reports(1) + trained.reports(-1), axis=1)
    said = standardised(said, np.array(True))
    distances = np.abs(untrained.truth - trained.truth[0])

    def statistic(keep: Mask) -> dict[str, float]:
        values = {}
        for outsider in range(1, len(said)):
            gain = (said[0] - said[outsider]) * truth
            differing, alike = (keep & (distances[outsider] == distance) & (truth != 0) for distance in (1, 0))
            lead_differing = mean(gain, differing) / mean(truth**2, differing)
            lead_alike = mean(gain, alike) / mean(truth**2, alike)
            values[f"outsider {outsider}"] = lead_differing - lead_alike
        return values

    items = trained.items
    return Contrast(items, statistic, {"stimuli": items["case"], "wordings": items["wording"]})


def lead_among_like_items(trained: Predictions, untrained: Predictions) -> Contrast:
    """For each outsider and keying: how far the two's predictions differ where their own answers do.

    It is beyond all that they share, since an outsider may keep a threshold of its own on what both know.
    """
    truth = np.vstack([trained.truth[:1], untrained.truth[1:]])
    asked = trained.correlations(truth)
    ways = {way: replace(asked, reports=trained.reports(keying)) for way, keying in KEYINGS.items()}
    models = np.arange(len(truth))

    def statistic(kept: Mask) -> dict[str, float]:
        return {
            f"outsider {outsider}, {way}": agreement.particular(np.isin(models, (0, outsider)), kept)[0, outsider]
            for outsider in models[1:]
            for way, agreement in ways.items()
        }

    return over_cells(asked, statistic)


class Change:
    """The first model's predictions and answers, `before` its behaviour was changed and `after`."""

    def __init__(self, before: Predictions, after: Predictions) -> None:
        self.before = before
        self.after = after
        moved = np.abs(after.truth - before.truth)[0]
        self.changed = int((moved == 1).sum())  # items
        self.unchanged = int((moved == 0).sum())

    def following(self) -> Contrast:
        """Fisher's z. The "naive" one is of the change in predictions with the change in answers.

        Forgetting alone moves a right prediction toward the opposite answer. So those "asked" and "reversed" are of
        the new predictions with the new answers, beyond the old ones of both.

        Each also has a "crossover", the determinant of the agreements of both predictions with both answers. It is
        zero if the predictions follow one unchanged thing, whichever answers the training managed to change.
        """
        old_truth = self.before.beyond_the_usual(self.before.truth)[0]
        new_truth = self.after.beyond_the_usual(self.after.truth)[0]
        earlier = {way: self.before.reports(keying)[0] for way, keying in KEYINGS.items()}
        later = {way: self.after.reports(keying)[0] for way, keying in KEYINGS.items()}
        wording, item = np.nonzero(np.isfinite(earlier["asked"]) & np.isfinite(old_truth + new_truth))

        def statistic(keep: Mask) -> dict[str, float]:
            at = (wording[keep], item[keep])
            old = old_truth[item[keep]]
            new = new_truth[item[keep]]
            values = {"naive": correlation(later["asked"][at] - earlier["asked"][at], new - old)}
            answers = standardised(np.array([old, new]), np.array(True))
            for way in KEYINGS:
                values[way] = correlation(later[way][at], new, beyond=np.column_stack([old, earlier[way][at]]))
                said = standardised(normal_scores(np.array([earlier[way][at], later[way][at]])), np.array(True))
                values[f"crossover, {way}"] = float(np.linalg.det(said @ answers.T))
            return values

        rows = pd.DataFrame({"stimuli": self.before.items["case"].to_numpy()[item], "wordings": wording})
        return Contrast(rows, statistic, {name: rows[name] for name in rows})
