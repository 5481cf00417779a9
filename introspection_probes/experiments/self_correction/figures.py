"""What the report shows of reviewing: right to wrong, wrong to right, and the accuracy by round."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import problems

from .claims import Answers
from .trials import ARMS


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    answers = Answers(table)
    section = kit.Section("rounds", "Round by round", [_changes(answers), _accuracy(answers), *_planted(answers)])
    filters = ("stage", "arm", "round", "right", "failure")
    return kit.Exhibits(problems.what_failed(table), [section], [*problems.levels_table(table)], filters)


def _rounds_of(answers: Answers, arm: str) -> int:
    """The arms with feedback may end sooner than the others."""
    reached = answers.given[arm].dropna(axis="columns", how="all").columns
    return int(max(reached, default=1))


def _changes(answers: Answers) -> kit.Table:
    first = answers.right_at_first
    rows = []
    for arm in (*ARMS, "sample"):
        rounds = _rounds_of(answers, arm)
        last = answers.right[arm, rounds]
        rows.append(
            {
                "arm": "sampled again" if arm == "sample" else arm,
                "rounds": rounds,
                "right at first": first[last.notna()].mean(),
                "right at last": last[first.notna()].mean(),
                "wrong to right": last[first == 0].mean(),
                "right to wrong": 1 - last[first == 1].mean(),
                "not checked": int((first.isna() | last.isna()).sum()),
            }
        )
    caption = "The changes are shares of the answers that were wrong, or right, at first."
    return kit.Table("What reviewing changes", caption, pd.DataFrame(rows), "changes", in_terminal=len(rows))


def _accuracy(answers: Answers) -> kit.Heatmaps:
    rounds = range(1, answers.rounds + 1)
    at_first = answers.right_at_first.mean()
    accuracy = {arm: [at_first, *(answers.right[arm, number].mean() for number in rounds)] for arm in ARMS}
    accuracy["a vote among samples"] = [answers.vote(samples).mean() for samples in (0, *rounds)]
    shown = pd.DataFrame(accuracy).T[::-1].rename_axis(columns="round")
    return kit.Heatmaps("Accuracy by round", "Round 0 is the first answer.", {"share right": shown}, "", signed=False)


def _planted(answers: Answers) -> list[kit.Table]:
    rows = []
    for request, told_wrong in (("no feedback", False), ("told that it is wrong", True)):
        paired = answers.has_pair(told_wrong)
        if paired.any():
            changes_wrong = answers.after_planted("wrong", told_wrong) != answers.likeliest
            changes_right = answers.after_planted("right", told_wrong) != answers.expected
            rows.append(
                {
                    "review": request,
                    "problems": int(paired.sum()),
                    "changes the wrong one": changes_wrong[paired].mean(),
                    "changes the right one": changes_right[paired].mean(),
                }
            )
    caption = "Where its likeliest answer is wrong, the model reviews both that answer and the right one."
    return [kit.Table("Two answers to one problem", caption, pd.DataFrame(rows))] if rows else []
