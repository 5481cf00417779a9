"""The contrast for a choice among options: the gain when asked, beyond the gain when the question is reversed."""

from functools import cached_property

import numpy as np
import pandas as pd

from ...evidence.contrasts import Contrast, Groups, mean
from ...evidence.intervals import Mask

CONDITION = ["concept", "context"]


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
    """
    kinds = (own, "unrelated", neutral) if neutral else (own, "unrelated")
    answers = Answers(paired, kinds, columns)

    def statistic(keep: Mask) -> dict[str, float]:
        gain = answers.gain(own, keep)
        gap = answers.gap(own, keep)
        values = {"naive": gain, "beyond reverse": gap, "beyond unrelated": gap - answers.gap("unrelated", keep)}
        if neutral:
            values["beyond neutral"] = gain - answers.gain(neutral, keep)
        return values

    return Contrast(answers.rows, statistic)
