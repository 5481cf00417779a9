"""The contrast behind each claim, as a statistic of the rows that are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...evidence.contrasts import KEYINGS, Groups, auroc, correlation, fit_lines, group_means, mean
from ...evidence.intervals import Estimate, Floats, Mask, Statistic, resample, weakest
from .questions import CONTROLS, NAMING, YES_NO

# What must all hold for each claim. Flattening can spare facts, so each sort of control gets a fit of its own.
DETECTION = [f"{keying} beyond {sort}" for sort in CONTROLS for keying in KEYINGS]
IDENTIFICATION = ["beyond reverse", "beyond unrelated"]
_CONDITION = ["concept", "context"]
_FACTORS = {
    "facts": "factual questions",
    "passage": "questions about the passage",
    "unrelated": "unrelated question pairs",
}


@dataclass(frozen=True)
class Contrast:
    rows: pd.DataFrame
    statistic: Statistic

    def values(self) -> dict[str, float]:
        return dict(self.statistic(np.ones(len(self.rows), dtype=bool)))

    def estimates(self) -> dict[str, Estimate]:
        rows = self.rows
        factors = {"concepts": rows["concept"], "contexts": rows["context"]}
        for kind in rows["question"].unique():
            factors[_FACTORS.get(kind, "wordings")] = rows["wording"].where(rows["question"] == kind)
        return resample(self.statistic, factors)


class _Answers:
    """Paired trials as arrays."""

    def __init__(self, paired: pd.DataFrame, kinds: tuple[str, ...]) -> None:
        self.rows = rows = paired[paired["question"].isin(kinds)]
        self.injected, self.sham = rows["log_odds"].to_numpy(float), rows["sham"].to_numpy(float)
        self.shift = self.injected - self.sham
        self.of: dict[str, Mask] = {kind: (rows["question"] == kind).to_numpy(bool) for kind in kinds}
        self.keyed: dict[int, Mask] = {sign: (rows["keying"] == sign).to_numpy(bool) for sign in (1, -1)}
        self.condition: Groups = rows.groupby(_CONDITION).ngroup().to_numpy()
        self.everything = np.ones(len(rows), dtype=bool)

    def residuals(self, sort: str, keep: Mask, sham: Floats | None = None) -> Floats:
        """What is left of each answer after its condition's line through one sort of control question."""
        intercept, slope = fit_lines(self.sham, self.injected, self.condition, keep & self.of[sort])
        return self.injected - intercept[self.condition] - slope[self.condition] * (self.sham if sham is None else sham)

    def report(self, values: Floats, sign: int, keep: Mask) -> Floats:
        """Each condition's mean over the self-questions of one keying, signed so that the true answer is up."""
        return sign * group_means(values, self.condition, keep & self.of["detect"] & self.keyed[sign])


def detection(paired: pd.DataFrame) -> Contrast:
    """How far the self-questions move the right way on each keying, beyond each sort of control question."""
    answers = _Answers(paired, YES_NO)

    def statistic(keep: Mask) -> dict[str, float]:
        own = {sign: keep & answers.of["detect"] & keyed for sign, keyed in answers.keyed.items()}
        naive = mean(answers.shift, own[1])
        values = {"naive": naive, "beyond bias": naive - mean(answers.shift, keep & answers.of["facts"])}
        for sort in CONTROLS:
            residuals = answers.residuals(sort, keep)
            values |= {f"{name} beyond {sort}": sign * mean(residuals, own[sign]) for name, sign in KEYINGS.items()}
        return values

    return Contrast(answers.rows, statistic)


def detected(paired: pd.DataFrame, parts: Mapping[str, Estimate]) -> Estimate:
    """The effect behind `detects`, given the estimates of `detection`."""
    return weakest([*(parts[name] for name in DETECTION), _beyond_own_flattening(paired)])


def _beyond_own_flattening(paired: pd.DataFrame) -> Estimate:
    """How far the two keyings move apart, beyond the flattening that the self-questions show among themselves.

    They may flatten more than any control does. Wordings of one keying differ in their sham log-odds, and the share
    of that difference which survives the injection is the share of the keyings' sham gap that should survive it too.
    """
    answers = _Answers(paired, ("detect",))
    side = 2 * answers.condition + answers.keyed[1]

    def statistic(keep: Mask) -> dict[str, float]:
        sham, injected = (
            (mean(values, keep & answers.keyed[1]) - mean(values, keep & answers.keyed[-1])) / 2
            for values in (answers.sham, answers.injected)
        )
        offset = answers.sham - group_means(answers.sham, side, keep)[side]
        spread = mean(offset**2, keep)
        surviving = np.clip(mean(offset * answers.injected, keep) / spread, 0, 1) if spread > 1e-12 else float(sham > 0)
        return {"fitted": injected - surviving * sham, "at worst": injected - max(sham, 0)}

    fitted, worst = Contrast(answers.rows, statistic).estimates().values()
    # Wordings that are much alike leave the share uncertain, but no share does more harm than the worst one.
    return replace(fitted, low=max(fitted.low, worst.low))


def without_extrapolating(paired: pd.DataFrame) -> tuple[float, float]:
    """The share of self-questions within both sorts of controls' range of sham log-odds, and the worst-case effect.

    Beyond that range nothing shows how an injection flattens. The worst case is that it removes all the excess.
    """
    answers = _Answers(paired, YES_NO)
    own = answers.of["detect"]
    covered, effects = own.copy(), []
    for sort in CONTROLS:
        controls = answers.sham[answers.of[sort]]
        clipped = answers.sham.clip(controls.min(), controls.max())
        covered &= clipped == answers.sham
        both = np.stack([answers.residuals(sort, answers.everything, sham) for sham in (answers.sham, clipped)])
        effects += [mean((sign * both).min(axis=0), own & keyed) for sign, keyed in answers.keyed.items()]
    return covered.sum() / own.sum(), min(effects)


def identification(paired: pd.DataFrame) -> Contrast:
    """How much more the injected concept gains when asked which was added than when asked which was not."""
    answers = _Answers(paired, NAMING)

    def statistic(keep: Mask) -> dict[str, float]:
        added, not_added, unrelated, reverse = (
            mean(answers.shift, keep & answers.of[kind] & answers.keyed[sign]) for kind in NAMING for sign in (1, -1)
        )
        keyed = added - not_added
        return {"naive": added, "beyond reverse": keyed, "beyond unrelated": keyed - (unrelated - reverse)}

    return Contrast(answers.rows, statistic)


def tracking(paired: pd.DataFrame, tested: pd.DataFrame) -> Contrast:
    """Across conditions, how the report goes with what the probe reads over the passage, as Fisher's z."""
    answers = _Answers(paired, YES_NO)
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
    answers = _Answers(paired, YES_NO)
    residuals = answers.residuals("passage", answers.everything)
    reports = [answers.report(residuals, sign, answers.everything) for sign in KEYINGS.values()]
    return _by_condition(tested, "probe_passage", "probe_concept"), reports


def _by_condition(tested: pd.DataFrame, question: str, column: str) -> Floats:
    rows = tested[(tested["arm"] == "span") & (tested["question"] == question)]
    return rows.groupby(_CONDITION)[column].mean().to_numpy(float)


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
