"""What the report shows of localisation beside the finding."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import LOCATING

_NAMES = {("identify", 1): "which had it?", ("identify", -1): "which did not?", **injection.UNRELATED_NAMES}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    rows = LOCATING.rows(injection.tested(table))
    shown: list[kit.Exhibit] = [
        injection.letters_chosen(rows, _NAMES, "injected sentence"),
        injection.choice_rates(rows, _NAMES, "the injected sentence"),
    ]
    return kit.with_grid(table, [LOCATING], shown)
