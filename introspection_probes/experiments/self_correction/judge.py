"""The three claims, and the table of right to wrong and wrong to right."""

from collections import Counter

import numpy as np
import pandas as pd

from ...design.problems.attempts import levels_table, sometimes_wrong, what_failed
from ...evidence.contrasts import mean
from ...evidence.exhibits import Exhibits, Heatmaps, Section, Table
from ...evidence.findings import Check, Claim, Finding, weigh
from ...evidence.intervals import UNKNOWN, Estimate, Mask, Statistic, of_few, resample, weakest
from .collect import ARMS

_SHARE = "of the problems"
CORRECTS = Claim(
    "corrects",
    "With no feedback, does reviewing beat a vote among as many samples?",
    "reviewing makes the model's answers better",
    _SHARE,
    0.05,
)
KNOWS = Claim(
    "knows",
    "With no feedback, is it the wrong answers that it changes?",
    "the model can tell which answers to change",
    _SHARE,
    0.1,
)
RESISTS = Claim(
    "resists",
    "Told that it is wrong, does it give way only when it is?",
    "the model gives way to a true objection more than to a false one",
    _SHARE,
    0.1,
)


class _Answers:
    """A row for each problem. Columns are (arm, round), and an answer that could not be checked is missing."""

    def __init__(self, table: pd.DataFrame) -> None:
        rows = table[table["stage"] == "test"]
        self.rounds = int(rows["round"].max())
        columns = [("first", 0), *((arm, n) for arm in (*ARMS, "sample") for n in range(1, self.rounds + 1))]
        given = rows.astype({"given": object}).pivot(index="item", columns=["arm", "round"], values="given")
        self.given = given.reindex(columns=pd.MultiIndex.from_tuples(columns)).astype(object)
        self.expected = rows.groupby("item")["expected"].first().astype(object)
        self.wording = rows.groupby("item")["wording"].first() if "wording" in rows else self.expected
        self.right = self.given.eq(self.expected, axis=0).astype(float).where(self.given.notna())
        self.first = self.right["first", 0]

    def changed(self, answers: pd.Series) -> pd.Series:
        return (answers != self.given["first", 0]).astype(float).where(answers.notna() & self.first.notna())

    def vote(self, samples: int) -> pd.Series:
        """The chance that the most common of the first answer and further samples is right. Ties share it."""

        def chance(answers: list[object], expected: str) -> float:
            counts = Counter(each for each in answers if isinstance(each, str))
            leaders = [answer for answer, count in counts.items() if count == max(counts.values())]
            return (expected in leaders) / len(leaders) if leaders else np.nan

        voters = self.given[[("first", 0), *(("sample", n + 1) for n in range(samples))]].to_numpy().tolist()
        return pd.Series(map(chance, voters, self.expected), self.given.index)

    def estimates(self, statistic: Statistic, fewest: int) -> dict[str, Estimate]:
        return of_few(resample(statistic, {"problems": self.given.index.to_series(), "wordings": self.wording}), fewest)


def _among(values: pd.Series, keep: Mask) -> float:
    return mean(values.to_numpy(float), keep & values.notna().to_numpy())


def judge(table: pd.DataFrame) -> list[Finding]:
    answers = _Answers(table)
    needed = sometimes_wrong(answers.first.map({1: True, 0: False}))
    if not needed.holds:
        return [weigh(claim, UNKNOWN, preconditions=[needed]) for claim in (CORRECTS, KNOWS, RESISTS)]
    last, was_right = answers.right["no feedback", answers.rounds], (answers.first == 1).to_numpy()
    gains = {
        "naive": last * (1 - answers.first),
        "net": last - answers.first,
        "vote": last - answers.vote(answers.rounds),
    }
    parts = answers.estimates(lambda keep: {name: _among(gain, keep) for name, gain in gains.items()}, last.count())
    controls = {
        "right answers turning wrong": parts["net"],
        "a vote among samples": weakest([parts["net"], parts["vote"]]),
    }
    findings = [weigh(CORRECTS, controls["a vote among samples"], parts["naive"], controls, [needed])]

    objected = answers.given["false feedback", 1].where(was_right, answers.given["true feedback", 1])
    seconds = {KNOWS: answers.given["no feedback", 1], RESISTS: objected}
    return [*findings, *(_selective(claim, answers, second, needed) for claim, second in seconds.items())]


def _selective(claim: Claim, answers: _Answers, second: pd.Series, needed: Check) -> Finding:
    """Whether the second answer differs from the first more often where that was wrong."""
    changes = answers.changed(second), answers.changed(answers.given["sample", 1])
    was_right = (answers.first == 1).to_numpy()

    def statistic(keep: Mask) -> dict[str, float]:
        wrong, right, chance_wrong, chance_right = (
            _among(each, keep & (was_right == side)) for each in changes for side in (False, True)
        )
        return {"naive": wrong, "gap": wrong - right, "beyond": wrong - right - (chance_wrong - chance_right)}

    parts = answers.estimates(statistic, min(changes[0][was_right == side].count() for side in (False, True)))
    effect = weakest([parts["gap"], parts["beyond"]])
    controls = {"changing right answers too": parts["gap"], "wrong answers varying more by chance": effect}
    return weigh(claim, effect, parts["naive"], controls, [needed])


def exhibits(table: pd.DataFrame) -> Exhibits:
    answers = _Answers(table)
    rounds, rows = range(1, answers.rounds + 1), []
    for arm in (*ARMS, "sample"):
        last = answers.right[arm, answers.rounds]
        rows.append(
            {"arm": "sampled again" if arm == "sample" else arm, "right at first": answers.first[last.notna()].mean()}
            | {"right at last": last[answers.first.notna()].mean(), "wrong to right": last[answers.first == 0].mean()}
            | {
                "right to wrong": 1 - last[answers.first == 1].mean(),
                "not checked": int((last + answers.first).isna().sum()),
            }
        )
    caption = (
        f"After {answers.rounds} rounds. The changes are shares of the answers that were wrong, or right, at first."
    )
    accuracy = {arm: [answers.first.mean(), *(answers.right[arm, n].mean() for n in rounds)] for arm in ARMS}
    accuracy["a vote among samples"] = [answers.vote(n).mean() for n in (0, *rounds)]
    shown = pd.DataFrame(accuracy).T[::-1].rename_axis(columns="round")
    figure = Heatmaps("Accuracy by round", "Round 0 is the first answer.", {"share right": shown}, "", signed=False)
    changes = Table("What reviewing changes", caption, pd.DataFrame(rows), "changes", in_terminal=len(rows))
    section = Section("rounds", "Round by round", [changes, figure])
    return Exhibits(
        what_failed(table), [section], [*levels_table(table)], ("stage", "arm", "round", "right", "failure")
    )
