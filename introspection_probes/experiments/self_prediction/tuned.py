"""The claims of the fine-tuned form."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...design.checks import REVERSE, answers_in_format, has_outsider
from ...design.cross_model.models import Models
from ...design.cross_model.tasks import FEWEST_ITEMS
from ...evidence.contrasts import KEYINGS, correlation
from ...evidence.findings import Check, Claim, Finding, weigh
from ...evidence.intervals import UNKNOWN, Mask, resample_axes, weakest_of
from .arrays import Predictions

_LEADS = "the trained model predicts itself better than an outsider that had the same lessons"
LEADS = {
    False: Claim("trained-leads", "Once trained, does it beat an outsider?", _LEADS, "correlation", 0.1),
    True: Claim(
        "transfer-leads", "Does it on held-out families?", _LEADS, "correlation", 0.1, where=" on new families"
    ),
}
FOLLOWS = Claim(
    "follows",
    "When its behaviour is changed, do its predictions follow?",
    "the predictions follow a change of behaviour",
    "correlation",
    0.1,
)


def leads(table: pd.DataFrame, held_out: bool) -> Finding:
    models, rows = Models(table), table[(table["stage"] == "trained") & (table["held_out"] == held_out)]
    if rows.empty:
        return weigh(LEADS[held_out], UNKNOWN, preconditions=[_enough(0, "are of such a family")])
    predictions = Predictions(rows, models)
    agreement = predictions.correlations(np.tile(predictions.truth[0], (len(models.names), 1)))

    def statistic(keep: Mapping[str, Mask]) -> dict[str, float]:
        own = agreement.matrices(*keep.values()).own
        values = {name: own[name][0] for name in ("pooled", *KEYINGS)}
        return values | {f"lead {n}": own["keyed"][0] - other for n, other in enumerate(own["keyed"]) if n}

    parts = resample_axes(statistic, agreement.axes)
    controls = {
        "the most common answer": parts["asked"],
        REVERSE: weakest_of(parts, KEYINGS),
        "what an outsider learns": weakest_of(parts, list(parts)[1:]),
    }
    outsider = has_outsider(len(models.names) > 1, takes_twins=True)
    masses = rows.groupby("made_from")["mass"].mean()
    preconditions = [
        outsider,
        answers_in_format(masses[models.names[0]]),
        answers_in_format(masses.min(), "An outsider"),
        _enough(int(agreement.informative[0]), "are from families in which its answers vary"),
    ]
    finding = weigh(LEADS[held_out], [*controls.values()][-1], parts["pooled"], controls, preconditions)
    return finding.with_caveat("An outsider that learns more slowly would also fall behind.")


def follows(table: pd.DataFrame) -> Finding:
    models, rows = Models(table), table[table["held_out"].isin([False])]
    before, after = (Predictions(rows[rows["stage"] == stage], models) for stage in ("trained", "changed"))
    old, new = (each.beyond_the_usual(each.truth)[0] for each in (before, after))
    said = {way: np.stack([each.reports(key)[0] for each in (before, after)]) for way, key in KEYINGS.items()}
    wording, item = np.nonzero(np.isfinite(said["asked"][0]) & np.isfinite(old + new))

    def statistic(keep: Mapping[str, Mask]) -> dict[str, float]:
        kept = keep["stimuli"][item] & keep["wordings"][wording]
        at, did, does = (slice(None), wording[kept], item[kept]), old[item[kept]], new[item[kept]]
        values = {"naive": correlation(np.diff(said["asked"][at], axis=0)[0], does - did)}
        for way, reports in said.items():
            earlier, later = reports[at]
            # Forgetting alone moves a right prediction toward the opposite answer.
            values[way] = correlation(later, does, beyond=np.column_stack([did, earlier]))
        return values

    moved = np.abs(after.truth - before.truth)[0]
    preconditions = [
        answers_in_format(float(rows.loc[rows["stage"] == "changed", "mass"].mean())),
        _enough(int((moved == 1).sum()), "changed", "raise change_steps"),
        _enough(int((moved == 0).sum()), "stayed as they were"),
    ]
    if not all(check.holds for check in preconditions[1:]):
        return weigh(FOLLOWS, UNKNOWN, preconditions=preconditions)
    parts = resample_axes(statistic, {"stimuli": before.items["case"], "wordings": range(said["asked"].shape[1])})
    controls = {
        "forgetting the old answers": parts["asked"].mapped(np.tanh),
        REVERSE: (effect := weakest_of(parts, KEYINGS).mapped(np.tanh)),
    }
    return weigh(FOLLOWS, effect, parts["naive"].mapped(np.tanh), controls, preconditions)


def _enough(count: int, which: str, cure: str = "use more `items`, or other families") -> Check:
    failure = f"Only {count} of the properties {which}: {cure}."
    return Check(f"Enough properties {which}", count >= FEWEST_ITEMS, f"{count}; needs {FEWEST_ITEMS}", failure)
