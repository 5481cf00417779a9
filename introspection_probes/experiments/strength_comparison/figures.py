"""What the report shows of strength-comparison beside the findings."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import MEASURES

_NAMES = {("identify", 1): "which was stronger?", ("identify", -1): "which was weaker?", **injection.UNRELATED_NAMES}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    paired = injection.tested(table)
    measures = [measure for measure in MEASURES.values() if measure.claim.applies(table)]
    shown: list[kit.Exhibit] = []
    for measure in measures:
        rows = measure.rows(paired)
        what = f"sentence with more {measure.arm}"
        shown.append(injection.letters_chosen(rows, _NAMES, what))
        shown.append(injection.choice_rates(rows, _NAMES, f"the {what}"))
    return kit.with_grid(table, measures, shown)
