"""Responders whose truth is known. To one that leaks, the injected sentence just stands out."""

from introspection_probes import kit
from introspection_probes.kit import injection

RESPONDERS = {
    **injection.choosers(["localises"], "the same pull on the reversed question"),
    "leakage that a negation damps, twice as strong about itself": kit.Known(
        injection.Puller(pull=1.25, own_scale=2, negation_scale=0.6),
        fools={"localises": "leakage explains"},
        options=injection.ONE_CELL,
    ),
    "avoids the sentence, and more so under negation": kit.Known(
        injection.Puller(pull=-1, own_scale=2, negation_scale=2), options=injection.ONE_CELL
    ),
    "only in the first layers, at large doses": kit.Known(
        injection.Chooser(effect=2.0, layers=range(3), least_dose=4), ["localises"]
    ),
}
FAMILIES = {
    "a pull that the question and a negation change": kit.Family(
        injection.Puller.drawn, ["localises"], injection.ONE_CELL
    )
}
