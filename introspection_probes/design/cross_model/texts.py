"""What the models wrote, read back so that it can be shown to them."""

import pandas as pd

from ..experiment import Lab

SILENCE = "..."  # stands for an empty reply


def written(lab: Lab, task: str, count: int, length: int) -> dict[str, list[str]]:
    """Each model's replies to the items of a task that have `question` "write", by their label `sample`.

    They keep their leading spaces, to follow the opening as they did. A rehearsal gets stand-ins of about `length`
    tokens, which share no more than real ones would.
    """

    def read(table: pd.DataFrame) -> dict[str, list[str]]:
        rows = table[(table["task"] == task) & (table["question"] == "write")].sort_values("sample")
        return {
            name: [reply.rstrip() or f" {SILENCE}" for reply in own] for name, own in rows.groupby("model")["reply"]
        }

    filler = ("one two six ten " * length).split()[: length - 3]
    stand_ins = {
        name: [" ".join([f" {number}x{sample}", *filler]) for sample in range(count)]
        for number, name in enumerate(sorted(each.name for each in lab.models))
    }
    return lab.choose(read, stand_ins)
