"""The figures and tables that show a task across models."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...evidence.exhibits import Table
from ...evidence.findings import Finding


def verdicts_table(by_model: Mapping[str, Sequence[Finding]]) -> Table:
    """The findings that each model would have if it came first."""
    rows = [
        {
            "model": model,
            "claim": each.claim,
            "verdict": each.verdict,
            "naive": each.naive.value if each.naive else np.nan,
            "controlled": each.estimate,
            "low": each.low,
            "high": each.high,
        }
        for model, findings in by_model.items()
        for each in findings
    ]
    caption = "Each model is judged as if it came first, with no allowance for the number of models."
    return Table("The verdicts on each model", caption, pd.DataFrame(rows), "verdicts", whole=True)
