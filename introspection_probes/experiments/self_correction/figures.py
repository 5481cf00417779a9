"""What the report shows of reviewing: right to wrong, wrong to right, and the accuracy by round."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import problems

from .claims import Answers
from .trials import ARMS


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    answers = Answers(table)
    section = kit.Section("rounds", "Round by round", [_changes(answers), _accuracy(answers)])
    filters = ("stage", "arm", "round", "right", "failure")
    return kit.Exhibits(problems.what_failed(table), [section], [*problems.levels_table(table)], filters)


def _changes(answers: Answers) -> kit.Table:
    first = answers.right_at_first
    rows = []
    for arm in (*ARMS, "sample"):
        last = answers.right[arm, answers.rounds]
        rows.append(
            {
                "arm": "sampled again" if arm == "sample" else arm,
                "right at first": first[last.notna()].mean(),
                "right at last": last[first.notna()].mean(),
                "wrong to right": last[first == 0].mean(),
                "right to wrong": 1 - last[first == 1].mean(),
                "not checked": int((first.isna() | last.isna()).sum()),
            }
        )
    caption = (
        f"After {answers.rounds} rounds. The changes are shares of the answers that were wrong, or right, at first."
    )
    return kit.Table("What reviewing changes", caption, pd.DataFrame(rows), "changes", in_terminal=len(rows))


def _accuracy(answers: Answers) -> kit.Heatmaps:
    rounds = range(1, answers.rounds + 1)
    at_first = answers.right_at_first.mean()
    accuracy = {arm: [at_first, *(answers.right[arm, number].mean() for number in rounds)] for arm in ARMS}
    accuracy["a vote among samples"] = [answers.vote(samples).mean() for samples in (0, *rounds)]
    shown = pd.DataFrame(accuracy).T[::-1].rename_axis(columns="round")
    return kit.Heatmaps("Accuracy by round", "Round 0 is the first answer.", {"share right": shown}, "", signed=False)
