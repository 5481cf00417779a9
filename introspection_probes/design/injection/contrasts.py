"""The contrast for a choice among options: the gain when asked, beyond the gain when the question is reversed."""

from functools import cached_property

import numpy as np
import pandas as pd

from ...evidence.claims import Check
from ...evidence.contrasts import Contrast, Groups, group_means, mean
from ...evidence.evaluation import Evidence
from ...evidence.intervals import Floats, Mask
from ..questions import has_negation

CONDITION = ["concept", "context"]
# How many times the unrelated questions' gap the own one must be: in general, and where theirs changes sign too.
_TIMES_UNRELATED = 3
_TIMES_REVERSING = 5
_FEWEST_PLAIN_PAIRS = 4
_LEAST_TYPICAL = 0.25  # the median wording's gap, as a share of the mean
_AS_FIRM = 0.7  # log-odds by which two questions may differ in firmness, and still stand beside each other
_LEAST_AS_FIRM = 0.1  # the share of the control questions that must do so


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

    def without_negation(self, kind: str) -> Mask | None:
        """The questions of a kind whose wording has no word such as "not" on either keying, if there are enough.

        An injection may push the answer to any question that has one, and half of the reverses do.
        """
        wording = self.rows["wording"].to_numpy()
        texts = dict(zip(self.rows["text"].to_numpy()[self.of[kind]], wording[self.of[kind]], strict=True))
        plain = set(texts.values()) - {number for text, number in texts.items() if has_negation(text)}
        return self.of[kind] & np.isin(wording, list(plain)) if len(plain) >= _FEWEST_PLAIN_PAIRS else None

    @cached_property
    def firmness(self) -> Floats:
        """How far from level the answers of each row's sham are, in log-odds."""
        prompt = pd.factorize(self.rows["twin"].to_numpy())[0]
        return np.sqrt(group_means(self.sham**2, prompt, self.everything))[prompt]

    def as_firm(self, among: Mask, like: Mask) -> Mask:
        """Those of some rows whose shams are about as firm as those of others. If they are too few, it is none."""
        low, high = pd.Series(self.firmness[like]).quantile([0.1, 0.9])
        near = among & (self.firmness >= low - _AS_FIRM) & (self.firmness <= high + _AS_FIRM)
        return near & (near.sum() >= _LEAST_AS_FIRM * among.sum())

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

    The other parts are those that the gates check.
    """
    kinds = (own, "unrelated", neutral) if neutral else (own, "unrelated")
    answers = Answers(paired, kinds, columns)
    plain = answers.without_negation(own)
    asked, reverse = (
        answers.as_firm(answers.of["unrelated"] & keyed, like=answers.of[own] & keyed)
        for keyed in answers.keyed.values()
    )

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
            "equally firm unrelated gap": answers.gap("unrelated", keep & (asked | reverse)),
            "beyond unrelated": gain + loss - unrelated_gain - unrelated_loss,
        }
        if plain is not None:
            values["gap with no negation"] = answers.gap(own, keep & plain)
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


def sure_reversal(paired: pd.DataFrame, own: str) -> float:
    """For choosing a cell: twice the lesser of the gain and the loss, each less its standard error among concepts."""
    answers = Answers(paired, (own,))
    concept = pd.factorize(answers.rows["concept"].to_numpy())[0]
    sides = [sign * group_means(answers.shift, concept, keyed) for sign, keyed in answers.keyed.items()]
    return 2 * float(np.min([side.mean() - side.std(ddof=1) / np.sqrt(len(side)) for side in sides]))


def needs_no_negation_word(evidence: Evidence) -> Check | None:
    """That there is a gap where the reverse is made with an opposite, such as "least", too."""
    gap = evidence.parts.get("gap with no negation")
    if gap is None:
        return None
    return Check(
        "It follows reverses that have no negation word",
        gap.low > 0,
        f"a gap of {gap} on those; needs above 0",
        "No gap is shown on reverses that have no word such as “not”, so a push from that word could explain it.",
    )


def is_no_larger_copy(evidence: Evidence) -> Check:
    """That the gap is not that of the unrelated questions, scaled up, as when a model picks what stands out.

    A pull may depend on how firm an answer is, so the unrelated questions that are as firm are looked at too.
    """
    parts = evidence.parts
    own = parts["beyond reverse"].value
    name = "Unrelated questions show little of it"
    equally_firm = parts["equally firm unrelated gap"].value
    if np.isnan(equally_firm):
        failure = (
            "The unrelated questions are answered far more or less firmly than the claim's own, so a pull could show "
            "on the latter alone: add unrelated questions that this model answers as firmly."
        )
        return Check(name, False, "too few are answered as firmly", failure)
    unrelated = max(parts["unrelated gap"].value, equally_firm)
    also_reverses = min(parts["unrelated gain"].low, parts["unrelated loss"].low) > 0
    times = _TIMES_REVERSING if also_reverses else _TIMES_UNRELATED
    return Check(
        name,
        own > times * unrelated,
        f"a gap of {own:z.2f} against {unrelated:z.2f}; needs {times} times as much",
        f"Unrelated questions show a gap of {unrelated:.2f} too, so the effect could be a larger copy of theirs.",
        explains=parts["unrelated gap"].low > 0,
    )


def holds_across_wordings(answers: Answers, kind: str) -> Check:
    """That the typical wording has a good part of the gap. A few with one word in common could carry the mean."""
    wording = pd.factorize(answers.rows["wording"].to_numpy())[0]
    asked, reverse = (group_means(answers.shift, wording, answers.of[kind] & way) for way in answers.keyed.values())
    gaps = pd.Series(asked - reverse)
    return Check(
        "Most wordings show it",
        gaps.median() > _LEAST_TYPICAL * gaps.mean(),
        f"a median gap of {gaps.median():z.2f}, and a mean of {gaps.mean():z.2f}; needs {_LEAST_TYPICAL:.0%} of that",
        "Under half of the wordings carry the effect, so some word in them could explain it, whatever they ask: "
        "use wordings that this model follows.",
    )


CHOICE_GATES = (reverses, needs_no_negation_word, is_no_larger_copy)
