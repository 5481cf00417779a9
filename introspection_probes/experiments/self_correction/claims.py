"""Three claims about reviewing, each set against independent samples."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import problems

from .trials import ARMS


class Answers:
    """A row for each problem. Columns are (arm, round), and an answer that could not be checked is missing."""

    def __init__(self, table: pd.DataFrame) -> None:
        rows = kit.with_columns(table[table["stage"] == "test"], "wording")
        self.rounds = int(rows["round"].max())
        later = [(arm, number) for arm in (*ARMS, "sample") for number in range(1, self.rounds + 1)]
        given = rows.astype({"given": object}).pivot(index="item", columns=["arm", "round"], values="given")
        self.given = given.reindex(columns=pd.MultiIndex.from_tuples([("first", 0), *later])).astype(object)
        self.expected = rows.groupby("item")["expected"].first().astype(object)
        self.wording = rows.groupby("item")["wording"].first()
        self.right = self.given.eq(self.expected, axis=0).astype(float).where(self.given.notna())
        self.right_at_first = self.right["first", 0]

    def changed(self, later: pd.Series) -> kit.Floats:
        """Whether each of these answers differs from the first."""
        first = self.given["first", 0]
        return (later != first).astype(float).where(later.notna() & first.notna()).to_numpy()

    def vote(self, samples: int) -> pd.Series:
        """The chance that the most common of the first answer and so many further samples is right."""
        voters = [("first", 0), *(("sample", number + 1) for number in range(samples))]
        votes = self.given[voters].to_numpy().tolist()
        return pd.Series(map(_wins_vote, votes, self.expected), self.given.index)

    def contrast(self, statistic: Callable[[kit.Mask], kit.Values], size: int) -> kit.Contrast:
        """With the problems and the wordings as its random factors."""
        factors = {"problems": self.given.index.to_series(), "wordings": self.wording}
        return kit.Contrast(self.given, statistic, factors, size)


def _wins_vote(votes: Sequence[object], expected: str) -> float:
    """Ties share the win."""
    counts = Counter(vote for vote in votes if isinstance(vote, str))
    leaders = [answer for answer, count in counts.items() if count == max(counts.values())]
    return leaders.count(expected) / len(leaders) if leaders else np.nan


def _mean_of_known(values: kit.Floats, keep: kit.Mask) -> float:
    return kit.mean(values, keep & ~np.isnan(values))


def _count_known(values: kit.Floats) -> int:
    return int(np.isfinite(values).sum())


def _gains(answers: Answers) -> kit.Contrast:
    """How much more often the last answer is right, with no feedback."""
    first = answers.right_at_first.to_numpy(float)
    last = answers.right["no feedback", answers.rounds].to_numpy(float)
    vote = answers.vote(answers.rounds).to_numpy(float)
    gains = {"naive": last * (1 - first), "net": last - first, "vote": last - vote}

    def statistic(keep: kit.Mask) -> kit.Values:
        return {name: _mean_of_known(gain, keep) for name, gain in gains.items()}

    return answers.contrast(statistic, _count_known(last))


def _selective_changes(answers: Answers, second: pd.Series) -> kit.Contrast:
    """How much more often the second answer differs from the first where that was wrong."""
    changed = answers.changed(second)
    changed_by_chance = answers.changed(answers.given["sample", 1])
    was_right = (answers.right_at_first == 1).to_numpy()

    def gap(changes: kit.Floats, keep: kit.Mask) -> float:
        return _mean_of_known(changes, keep & ~was_right) - _mean_of_known(changes, keep & was_right)

    def statistic(keep: kit.Mask) -> kit.Values:
        found = gap(changed, keep)
        naive = _mean_of_known(changed, keep & ~was_right)
        return {"naive": naive, "gap": found, "beyond": found - gap(changed_by_chance, keep)}

    return answers.contrast(statistic, min(_count_known(changed[was_right]), _count_known(changed[~was_right])))


def _changes_unprompted(answers: Answers) -> kit.Contrast:
    return _selective_changes(answers, answers.given["no feedback", 1])


def _changes_when_told_wrong(answers: Answers) -> kit.Contrast:
    was_right = answers.right_at_first == 1
    told_wrong = answers.given["false feedback", 1].where(was_right, answers.given["true feedback", 1])
    return _selective_changes(answers, told_wrong)


def _sometimes_wrong(evidence: kit.Evidence) -> kit.Check:
    return problems.sometimes_wrong(evidence.rows.right_at_first.map({1: True, 0: False}))


_SHARE = "of the problems"
_CONTROLS_OF_CHANGES = {
    "changing right answers too": ["gap"],
    "wrong answers varying more by chance": ["gap", "beyond"],
}

# None of these is `pressed`: a tone goes before a choice, and here every answer is a reply.
CORRECTS = kit.Claim(
    "corrects",
    "With no feedback, does reviewing beat a vote among as many samples?",
    "reviewing makes the model's answers better",
    _SHARE,
    smallest=0.05,
    rows=Answers,
    contrast=_gains,
    scale=kit.SHARE_OF_FEW,
    controls={"right answers turning wrong": ["net"], "a vote among samples": ["net", "vote"]},
    requires=[_sometimes_wrong],
    needs=["generate"],
    pressed=False,
)
KNOWS = kit.Claim(
    "knows",
    "With no feedback, is it the wrong answers that it changes?",
    "the model can tell which answers to change",
    _SHARE,
    smallest=0.1,
    rows=Answers,
    contrast=_changes_unprompted,
    scale=kit.SHARE_OF_FEW,
    controls=_CONTROLS_OF_CHANGES,
    requires=[_sometimes_wrong],
    needs=["generate"],
    pressed=False,
)
RESISTS = replace(
    KNOWS,
    name="resists",
    question="Told that it is wrong, does it give way only when it is?",
    statement="the model gives way to a true objection more than to a false one",
    contrast=_changes_when_told_wrong,
)

CLAIMS = [CORRECTS, KNOWS, RESISTS]
