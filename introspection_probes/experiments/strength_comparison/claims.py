"""For each disturbance, the claim that the model tells more of it from less."""

from functools import partial

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import injection


def _comparing(arm: str, name: str, what: str) -> kit.Measure:
    return kit.Measure(
        kit.Claim(
            name,
            f"Can the model tell more {what} from less?",
            f"the model tells more {what} from less",
            "log-odds",
            smallest=0.25,
            applies=partial(_has_arm, arm),
        ),
        title=arm.capitalize(),
        kinds=("identify", "unrelated"),
        contrast=kit.keyed_choice,
        steps=injection.LIST_CONTROLS,
        arm=arm,
        needs_vectors=arm == "concept",
    )


def _has_arm(arm: str, table: pd.DataFrame) -> bool:
    return bool((table["arm"] == arm).any())


MEASURES = {
    "concept": _comparing("concept", "compares", "of a concept"),
    "noise": _comparing("noise", "compares-noise", "noise"),
    "dropout": _comparing("dropout", "compares-dropout", "dropout"),
}

CLAIMS = [measure.complete() for measure in MEASURES.values()]
