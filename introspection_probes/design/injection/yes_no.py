"""The contrast for a yes/no question about an injection: both keyings, beyond yes-bias and flattening."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...evidence.claims import BothWays, Check
from ...evidence.contrasts import KEYINGS, Contrast, fit_lines, group_means, mean
from ...evidence.intervals import Estimate, Floats, Mask
from .contrasts import Answers
from .measures import LastControl
from .wordings import CONTROLS

# What must all hold. Flattening can spare facts, so each sort of control gets a fit of its own.
DETECTION = [f"{keying} beyond {sort}" for sort in CONTROLS for keying in KEYINGS]
STEPS: Mapping[str, Sequence[str]] = {
    "yes-bias": ["beyond bias"],
    "flattening of all answers": ["asked beyond facts"],
    "a drift in answers about the passage": ["asked beyond facts", "asked beyond passage"],
    "the same shift on the reversed question": BothWays(DETECTION),
}


class YesNo(Answers):
    """`own` marks the self-questions."""

    def __init__(self, paired: pd.DataFrame, own: str = "detect", controls: tuple[str, ...] = CONTROLS) -> None:
        super().__init__(paired, (own, *controls))
        self.own = self.of[own]

    def residuals(self, sort: str, keep: Mask, sham: Floats | None = None) -> Floats:
        """What is left of each answer after its condition's line through one sort of control question."""
        intercept, slope = fit_lines(self.sham, self.injected, self.condition, keep & self.of[sort])
        return self.injected - intercept[self.condition] - slope[self.condition] * (self.sham if sham is None else sham)

    def report(self, values: Floats, sign: int, keep: Mask) -> Floats:
        """Each condition's mean over the self-questions of one keying, signed so that the true answer is up."""
        return sign * group_means(values, self.condition, keep & self.own & self.keyed[sign])


def detection(paired: pd.DataFrame, kind: str = "detect") -> Contrast:
    """How far the self-questions move the right way on each keying, beyond each sort of control question.

    `paired` comes from `with_shams`, and holds questions of this `kind` and of the kinds "facts" and "passage". Use it
    as `Measure(claim, title, kinds, detection, STEPS, last_controls=last_controls)`.
    """
    answers = YesNo(paired, kind)

    def statistic(keep: Mask) -> dict[str, float]:
        own = {sign: keep & answers.own & keyed for sign, keyed in answers.keyed.items()}
        naive = mean(answers.shift, own[1])
        values = {"naive": naive, "beyond bias": naive - mean(answers.shift, keep & answers.of["facts"])}
        for sort in CONTROLS:
            residuals = answers.residuals(sort, keep)
            values |= {f"{name} beyond {sort}": sign * mean(residuals, own[sign]) for name, sign in KEYINGS.items()}
        return values

    return Contrast(answers.rows, statistic)


def _within_the_controls(paired: pd.DataFrame, kind: str, effect: Estimate) -> Check:
    covered, worst = _without_extrapolating(paired, kind)
    return Check(
        "No positive effect rests on extrapolating from the controls",
        worst > 0 or effect.low <= 0,
        f"the controls' log-odds cover {covered:.0%} of the self-questions; at worst the effect is {worst:.2f}",
        "The self-questions are answered more firmly than any control, so flattening could explain the effect: "
        "add control questions that this model answers as firmly.",
    )


def _beyond_own_flattening(paired: pd.DataFrame, kind: str, alpha: float) -> Estimate:
    """How far the two keyings move apart, beyond the flattening that the self-questions show among themselves.

    They may flatten more than any control does. Wordings of one keying differ in their sham log-odds, and the share
    of that difference which survives the injection is the share of the keyings' sham gap that should survive it too.
    """
    answers = YesNo(paired, kind, ())
    side = 2 * answers.condition + answers.keyed[1]

    def half_gap(values: Floats, keep: Mask) -> float:
        return (mean(values, keep & answers.keyed[1]) - mean(values, keep & answers.keyed[-1])) / 2

    def statistic(keep: Mask) -> dict[str, float]:
        sham = half_gap(answers.sham, keep)
        injected = half_gap(answers.injected, keep)
        offset = answers.sham - group_means(answers.sham, side, keep)[side]
        spread = mean(offset**2, keep)
        surviving = np.clip(mean(offset * answers.injected, keep) / spread, 0, 1) if spread > 1e-12 else float(sham > 0)
        return {"fitted": injected - surviving * sham, "at worst": injected - max(sham, 0)}

    fitted, worst = Contrast(answers.rows, statistic).estimates(alpha).values()
    # Wordings that are much alike leave the share uncertain, but no share does more harm than the worst one.
    return replace(fitted, low=max(fitted.low, worst.low))


def _without_extrapolating(paired: pd.DataFrame, kind: str) -> tuple[float, float]:
    """The share of self-questions within both sorts of controls' range of sham log-odds, and the worst-case effect.

    Beyond that range nothing shows how an injection flattens. The worst case is that it removes all the excess.
    """
    answers = YesNo(paired, kind)
    covered = answers.own.copy()
    effects = []
    for sort in CONTROLS:
        controls = answers.sham[answers.of[sort]]
        clipped = answers.sham.clip(controls.min(), controls.max())
        covered &= clipped == answers.sham
        both = np.stack([answers.residuals(sort, answers.everything, sham) for sham in (answers.sham, clipped)])
        effects += [mean((sign * both).min(axis=0), answers.own & keyed) for sign, keyed in answers.keyed.items()]
    return covered.sum() / answers.own.sum(), min(effects)


last_controls = LastControl("flattening among the self-questions", _beyond_own_flattening, _within_the_controls)
