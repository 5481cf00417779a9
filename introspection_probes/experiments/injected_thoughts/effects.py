"""The contrasts behind `present` and `tracks`, as statistics of the rows that are kept."""

import numpy as np
import pandas as pd

from ...design.injection.contrasts import CONDITION, Contrast
from ...design.injection.wordings import CONTROLS
from ...design.injection.yes_no import YesNo
from ...evidence.contrasts import KEYINGS, auroc, correlation, mean
from ...evidence.intervals import Floats, Mask


def tracking(paired: pd.DataFrame, tested: pd.DataFrame) -> Contrast:
    """Across conditions, how the report goes with what the probe reads over the passage, as Fisher's z."""
    answers = YesNo(paired)
    probe = _by_condition(tested, "probe_passage", "probe_concept")
    size = np.sqrt(_by_condition(tested, "disturbance", "kl"))  # KL grows as the square of a small shift in log-odds

    def statistic(keep: Mask) -> dict[str, float]:
        values = {"naive": correlation(probe, answers.report(answers.shift, 1, keep))}
        for sort in CONTROLS:
            residuals = answers.residuals(sort, keep)
            for name, sign in KEYINGS.items():
                report = answers.report(residuals, sign, keep)
                values[f"{name} beyond {sort}"] = correlation(probe, report)
                values[f"{name} beyond {sort} and size"] = correlation(probe, report, size)
        return values

    return Contrast(answers.rows, statistic)


def reports_by_condition(paired: pd.DataFrame, tested: pd.DataFrame) -> tuple[Floats, list[Floats]]:
    """Each condition's probe score, and its report on each keying beyond the questions about the passage."""
    answers = YesNo(paired)
    residuals = answers.residuals("passage", answers.everything)
    reports = [answers.report(residuals, sign, answers.everything) for sign in KEYINGS.values()]
    return _by_condition(tested, "probe_passage", "probe_concept"), reports


def _by_condition(tested: pd.DataFrame, question: str, column: str) -> Floats:
    rows = tested[(tested["arm"] == "span") & (tested["question"] == question)]
    return rows.groupby(CONDITION)[column].mean().to_numpy(float)


def presence(tested: pd.DataFrame) -> Contrast:
    """The probe's AUROC at the answer, on held-out passages: for whether there was an injection, and for which."""
    rows = tested[tested["question"] == "probe_answer"]
    injected = (rows["arm"] != "sham").to_numpy(bool)
    scores, ranks = rows["probe_injected"].to_numpy(float), rows["probe_rank"].to_numpy(float)

    def statistic(keep: Mask) -> dict[str, float]:
        return {
            "whether": auroc(scores[keep & injected], scores[keep & ~injected]),
            "which": mean(ranks, keep & injected),
        }

    return Contrast(rows, statistic)
