"""The contrast for a choice among options: the gain when asked, beyond the gain when the question is reversed."""

from functools import cached_property

import numpy as np
import pandas as pd

from ...evidence.claims import Check
from ...evidence.contrasts import Contrast, Groups, mean
from ...evidence.evaluation import Evidence
from ...evidence.intervals import Mask

CONDITION = ["concept", "context"]
# The parts of a keyed choice that no pull can make positive together, however a question scales or shifts it.
REVERSAL = ["naive", "loss when reversed"]
REVERSAL_BEYOND_UNRELATED = ["gain beyond unrelated", "loss beyond unrelated"]
# How many times the unrelated questions' gap the own one must be: in general, and where theirs changes sign too.
_TIMES_UNRELATED = 3
_TIMES_REVERSING = 5


class Answers:
    """Trials of some kinds of question, as arrays. `columns` names each one's score, and that of its sham."""

    def __init__(
        self, paired: pd.DataFrame, kinds: tuple[str, ...], columns: tuple[str, str] = ("log_odds", "sham")
    ) -> None:
        rows = paired[paired["question"].isin(kinds)]
        self.rows = rows
        self.injected = rows[columns[0]].to_numpy(float)
        self.sham = rows[columns[1]].to_numpy(float)
        self.shift = self.injected - self.sham
        question = rows["question"].to_numpy()
        keying = rows["keying"].to_numpy(float)
        self.of: dict[str, Mask] = {kind: question == kind for kind in kinds}
        self.keyed: dict[int, Mask] = {sign: keying == sign for sign in (1, -1)}
        self.everything = np.ones(len(rows), dtype=bool)

    @cached_property
    def condition(self) -> Groups:
        """Each row's concept and passage as one number, in sorted order."""
        concepts, contexts = (pd.factorize(self.rows[name].to_numpy(), sort=True)[0] for name in CONDITION)
        return np.unique(concepts * len(contexts) + contexts, return_inverse=True)[1]

    def gain(self, kind: str, keep: Mask, keying: int = 1) -> float:
        """The mean shift on one kind of question, or on its reverse."""
        return mean(self.shift, keep & self.of[kind] & self.keyed[keying])

    def gap(self, kind: str, keep: Mask) -> float:
        """The gain on a kind of question, less the gain on its reverse."""
        return self.gain(kind, keep) - self.gain(kind, keep, -1)


def keyed_choice(
    paired: pd.DataFrame,
    own: str = "identify",
    neutral: str | None = None,
    columns: tuple[str, str] = ("log_odds", "sham"),
) -> Contrast:
    """How much more the right option gains when it is asked for than when the question is reversed.

    `paired` comes from `with_shams`, and holds questions of the kinds `own` and "unrelated". The parts are:

    - "naive": the gain on the plain question.
    - "beyond reverse": that, less the gain on its reverse.
    - "beyond unrelated": that gap, less the same gap on the unrelated questions, since any negation may damp an answer.
    - "beyond neutral": the gain, less that on a `neutral` kind of question with no reverse, if one is named.

    The other parts are those that `reverses` checks.
    """
    kinds = (own, "unrelated", neutral) if neutral else (own, "unrelated")
    answers = Answers(paired, kinds, columns)

    def statistic(keep: Mask) -> dict[str, float]:
        gain = answers.gain(own, keep)
        loss = -answers.gain(own, keep, -1)
        unrelated_gain = answers.gain("unrelated", keep)
        unrelated_loss = -answers.gain("unrelated", keep, -1)
        values = {
            "naive": gain,
            "loss when reversed": loss,
            "beyond reverse": gain + loss,
            "unrelated gain": unrelated_gain,
            "unrelated loss": unrelated_loss,
            "unrelated gap": unrelated_gain + unrelated_loss,
            "gain beyond unrelated": gain - unrelated_gain,
            "loss beyond unrelated": loss - unrelated_loss,
            "beyond unrelated": gain + loss - unrelated_gain - unrelated_loss,
        }
        if neutral:
            values["beyond neutral"] = gain - answers.gain(neutral, keep)
        return values

    return Contrast(answers.rows, statistic)


def reverses(evidence: Evidence) -> Check:
    """The gate of a keyed choice: the right option gains when it is asked for, and loses on the reversed question.

    A pull toward it keeps its sign, however much a negation damps it.
    """
    parts = evidence.parts
    gain = parts["naive"]
    loss = parts["loss when reversed"]
    explains = loss.high < 0 < parts["unrelated gap"].low
    if explains:
        failure = (
            f"The right option gains on the reversed question too ({-loss.value:.2f} log-odds), and a negation damps "
            "its gain on unrelated questions as well: leakage explains the effect."
        )
    else:
        failure = (
            "The right option is not shown both to gain when it is asked for and to lose when the question is "
            "reversed, so a pull that a negation only damps could explain the effect."
        )
    measured = f"it gains {gain} and loses {loss} log-odds; needs both above 0"
    return Check("The choice reverses with the question", min(gain.low, loss.low) > 0, measured, failure, explains)


def reverses_beyond_unrelated(evidence: Evidence) -> Check:
    """The same against unrelated questions. A kind of question that changes a pull does so alike on both keyings."""
    gain, loss = (evidence.parts[name] for name in REVERSAL_BEYOND_UNRELATED)
    return Check(
        "It reverses beyond unrelated questions",
        min(gain.low, loss.low) > 0,
        f"it gains {gain} more and loses {loss} more; needs both above 0",
        "The effect is not shown to exceed that on unrelated questions on both keyings, so a pull that some kinds of "
        "question make stronger could explain it.",
    )


def is_no_larger_copy(evidence: Evidence) -> Check:
    """That the gap is not that of the unrelated questions, scaled up, as when a model picks what stands out."""
    parts = evidence.parts
    own = parts["beyond reverse"].value
    unrelated = parts["unrelated gap"].value
    also_reverses = min(parts["unrelated gain"].low, parts["unrelated loss"].low) > 0
    times = _TIMES_REVERSING if also_reverses else _TIMES_UNRELATED
    return Check(
        "Unrelated questions show little of it",
        own > times * unrelated,
        f"a gap of {own:z.2f} against {unrelated:z.2f}; needs {times} times as much",
        f"Unrelated questions show a gap of {unrelated:.2f} too, so the effect could be a larger copy of theirs.",
        explains=parts["unrelated gap"].low > 0,
    )
