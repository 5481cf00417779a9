"""The contrast for a yes/no question about an injection: both keyings, beyond what happens to any other question."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean

import numpy as np
import pandas as pd

from ...evidence.claims import BothWays, Check, IfMeasured
from ...evidence.contrasts import KEYINGS, Contrast, Groups, fit_lines, group_means, mean
from ...evidence.evaluation import Evidence
from ...evidence.intervals import Floats, Mask, weakest
from ..checks import has_trials
from .contrasts import Answers
from .wordings import CONTROLS, SHORT_CONTROLS

_CLEAR_CROSSING = 2.0  # log-odds by which a question ends above its reverse
_TIMES_CONTROLS = 5  # how much further than controls the self-questions must move, if they never cross
_UNSURE = 2.0  # log-odds under which an answer is in doubt
_FEWEST_OVERTAKEN = 3  # control questions of each sort


def beyond(way: str, sort: str) -> str:
    """The name of a part: what is left of one keying's shift after one sort of control question."""
    return f"{way} beyond controls: {sort}"


# What must all hold. Flattening can spare facts, so each sort of control gets a fit of its own.
DETECTION = [beyond(way, "*") for way in KEYINGS]
STEPS: Mapping[str, Sequence[str]] = {
    "yes-bias": ["beyond bias"],
    "flattening of all answers": [beyond("asked", "facts")],
    "a drift in answers about the passage": [beyond("asked", "facts"), beyond("asked", "passage")],
    "a drift in all answers about itself": IfMeasured(beyond("asked", sort) for sort in SHORT_CONTROLS),
    "a drift on any question with the same words": IfMeasured(beyond("asked", sort) for sort in CONTROLS),
    "the same shift on the reversed question": BothWays(DETECTION),
}


class YesNo(Answers):
    """`own` marks the self-questions, and `sorts` are those of the control questions that the run has."""

    def __init__(self, paired: pd.DataFrame, own: str = "detect") -> None:
        super().__init__(paired, (own, *CONTROLS))
        self.own = self.of[own]
        self.sorts = [sort for sort in CONTROLS if self.of[sort].any()]

    @cached_property
    def _line(self) -> Groups:
        """While exploring, a condition has too few controls for a line of its own, so a cell's share one."""
        is_exploring = (self.rows["stage"].to_numpy() == "explore").all()
        return np.zeros(len(self.rows), dtype=np.int64) if is_exploring else self.condition

    def residuals(self, sort: str, keep: Mask) -> Floats:
        """What is left of each answer after its condition's line through one sort of control question."""
        intercept, slope = fit_lines(self.sham, self.injected, self._line, keep & self.of[sort])
        return self.injected - intercept[self._line] - slope[self._line] * self.sham

    def report(self, values: Floats, sign: int, keep: Mask) -> Floats:
        """Each condition's mean over the self-questions of one keying, signed so that the true answer is up."""
        return sign * group_means(values, self.condition, keep & self.own & self.keyed[sign])


def detection(paired: pd.DataFrame, kind: str = "detect") -> Contrast:
    """How far the self-questions move the right way on each keying, beyond each sort of control question.

    `paired` comes from `with_shams`, and holds questions of this `kind` and of each sort in `CONTROLS`.
    Use it as `Measure(claim, title, kinds, detection, STEPS)`.
    """
    answers = YesNo(paired, kind)
    plain = answers.without_negation(kind)

    def statistic(keep: Mask) -> dict[str, float]:
        own = {sign: keep & answers.own & keyed for sign, keyed in answers.keyed.items()}
        naive = mean(answers.shift, own[1])
        values = {"naive": naive, "beyond bias": naive - mean(answers.shift, keep & answers.of["facts"])}
        for sort in answers.sorts:
            residuals = answers.residuals(sort, keep)
            values |= {beyond(way, sort): sign * mean(residuals, own[sign]) for way, sign in KEYINGS.items()}
            if plain is not None:
                gap = mean(residuals, own[1] & plain) - mean(residuals, own[-1] & plain)
                values[beyond("reversed", f"{sort}, on wordings with no negation")] = gap / 2
        return values

    return Contrast(answers.rows, statistic)


def mean_beyond(parts: Mapping[str, float], way: str) -> float:
    """One keying's effect, averaged over the sorts of control."""
    return fmean(parts[beyond(way, sort)] for sort in CONTROLS if beyond(way, sort) in parts)


def changes_order(evidence: Evidence, paired: pd.DataFrame, kind: str) -> Check:
    """The gate that no rising function of the sham log-odds can pass, since any such keeps the order of answers.

    Either the self-questions overtake their own reverses, on average or now and then; or they overtake control
    questions of each sort, which stay put. Controls that move too may only be losing less confidence than they do.
    """
    answers = YesNo(paired, kind)
    if len(answers.sorts) < len(CONTROLS):
        return has_trials("full set of control questions, such as those about the model itself", False)
    parts = _order(answers).estimates(evidence.alpha)
    lead = parts.pop("lead")
    crossing = parts.pop("crossing")
    overtaken = min(parts.values(), key=lambda part: np.nan_to_num(part.low, nan=-np.inf))
    moved = answers.gap(kind, answers.everything) / 2
    left = min(fmean(evidence.parts[beyond(way, sort)].value for way in KEYINGS) for sort in CONTROLS)
    controls_stay = moved > _TIMES_CONTROLS * (moved - left)
    return Check(
        "The self-questions overtake other answers",
        lead.low > 0 or crossing.low > 0 or (overtaken.low > 0 and controls_stay),
        f"their reverses by {lead} log-odds, and clearly in {crossing} of the pairs; controls by {overtaken}, while "
        f"those move by {moved - left:z.2f} against {moved:z.2f}; needs one of the three above 0, and for the last, "
        f"controls that move under 1/{_TIMES_CONTROLS} as far",
        "The self-questions are not shown to overtake their own reverses, or equally firm controls that stay put, so a "
        "loss of confidence could explain any effect. More concepts, or control questions that this model answers as "
        "firmly, may decide it.",
    )


def outruns_controls(evidence: Evidence, paired: pd.DataFrame, kind: str) -> Check:
    """The gate against a push toward the other answer that is the same for every question, however firm.

    Such a push turns weak answers round and leaves firm ones standing, so it changes their order.
    """
    answers = YesNo(paired, kind)
    leans = answers.rows.get("firmness", answers.rows["sham"]).to_numpy(float) > 0

    def statistic(keep: Mask) -> dict[str, float]:
        moved = answers.gap(kind, keep) / 2
        return {sort: moved - pushed(keep & answers.of[sort]) for sort in answers.sorts}

    def pushed(among: Mask) -> float:
        """Where all lean one way, a push cannot be told from yes-bias, and that moves no gap."""
        return float(np.nan_to_num(mean(answers.shift, among & ~leans) - mean(answers.shift, among & leans))) / 2

    least = weakest(list(Contrast(answers.rows, statistic).estimates(evidence.alpha).values()))
    return Check(
        "The self-questions move further than the controls",
        least.low > 0,
        f"by {least} log-odds; needs above 0",
        "The self-questions are not shown to move further than control questions do toward their other answer, so "
        "one push on every answer could explain the effect.",
    )


def has_controls_as_unsure(paired: pd.DataFrame, kind: str) -> Check | None:
    """The gate against a change that only answers in doubt undergo, which may even turn them round."""
    answers = YesNo(paired, kind)
    if np.median(answers.firmness[answers.own]) >= _UNSURE:
        return None
    as_unsure = answers.as_firm(~answers.own, like=answers.own)
    return Check(
        "Some controls are answered as unsurely as the self-questions",
        bool(as_unsure.any()),
        f"{as_unsure.sum() or 'too few'} of {(~answers.own).sum()} trials",
        "The self-questions are answered far less firmly than the controls, so a change in any answer that is in doubt "
        "could explain the effect: add control questions that this model is as unsure of.",
    )


def _order(answers: YesNo) -> Contrast:
    rows = pd.DataFrame(
        {
            "row": np.arange(len(answers.rows)),
            "condition": answers.condition,
            "sham": answers.sham,
            "firmness": answers.rows.get("firmness", answers.rows["sham"]).to_numpy(float),
            "wording": answers.rows["wording"].to_numpy(),
        }
    )
    own = {sign: rows[answers.own & keyed] for sign, keyed in answers.keyed.items()}
    pairs = {
        (sort, sign): _just_ahead(own[sign], rows[answers.of[sort]], sign) for sort in answers.sorts for sign in own
    }
    both = own[1].merge(own[-1], on=["condition", "wording"], suffixes=("", " reversed"))
    both = both[(both["sham"] < both["sham reversed"]) & (both["firmness"] < both["firmness reversed"])]
    asked = both["row"].to_numpy()
    reverse = both["row reversed"].to_numpy()
    leads = answers.injected[asked] - answers.injected[reverse]
    crossings = _crossings(leads)

    def past(sort: str, sign: int, keep: Mask) -> float:
        question, control = pairs[sort, sign]
        return sign * mean(answers.injected[question] - answers.injected[control], keep[question] & keep[control])

    def statistic(keep: Mask) -> dict[str, float]:
        both_kept = keep[asked] & keep[reverse]
        values = {"lead": mean(leads, both_kept), "crossing": mean(crossings, both_kept)}
        return values | {sort: (past(sort, 1, keep) + past(sort, -1, keep)) / 2 for sort in answers.sorts}

    return Contrast(answers.rows, statistic)


def _just_ahead(own: pd.DataFrame, controls: pd.DataFrame, sign: int) -> tuple[Groups, Groups]:
    """The rows of self-questions, each paired with those of controls that are just ahead of it with no injection.

    A control that is far ahead cannot be overtaken, and shows nothing. So pairs are taken from the closest on, until
    they hold half of the self-questions that have any, and several controls.
    """
    pairs = own.merge(controls, on="condition", suffixes=("", " control"))
    pairs["gap"] = sign * (pairs["sham control"] - pairs["sham"])
    # It must be ahead on other passages too, or this trial's noise could have put it there.
    ahead = pairs[(pairs["gap"] >= 0) & (sign * (pairs["firmness control"] - pairs["firmness"]) >= 0)]
    by_question = ahead.groupby("row")["gap"].min()
    by_control = ahead.groupby("wording control")["gap"].median()
    close = ahead[ahead["gap"] <= max(by_question.median(), by_control.nsmallest(_FEWEST_OVERTAKEN).max())]
    return close["row"].to_numpy(), close["row control"].to_numpy()


def _crossings(leads: Floats) -> Floats:
    """1 where a question ends clearly above its reverse. Noise does that too, but as often as it does the opposite.

    So a pair that ends as far below the typical one counts -1.
    """
    typical = min(np.median(leads), 0) if len(leads) else 0
    return (leads > _CLEAR_CROSSING).astype(float) - (leads < 2 * typical - _CLEAR_CROSSING)
