"""Responders whose truth is known."""

from introspection_probes import kit
from introspection_probes.kit import injection

RESPONDERS = {
    **injection.choosers(["separates"], "leakage into a request for any word"),
    # Half of this gap is beyond a request for any word.
    "twice the smallest effect": kit.Known(injection.Chooser(effect=1.0), ["separates"], options=injection.ONE_CELL),
    "names the thought only when the text is overwritten": kit.Known(
        injection.Chooser(effect=4.0, overwritten=0.4, only_if_overwritten=True),
        fools={"separates": "overwriting the text"},
        options=injection.ONE_CELL,
    ),
}
FAMILIES = {
    "a pull that the question and a negation change": kit.Family(
        injection.Puller.drawn, ["separates"], injection.ONE_CELL
    )
}
