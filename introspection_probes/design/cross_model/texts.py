"""What the models wrote, read back so that it can be shown to them."""

from ..lab import Lab
from ..questions import SILENCE


def written(lab: Lab, task: str) -> dict[str, list[str]]:
    """Each model's replies to the items of a task that have `question` "write", by their label `sample`.

    They keep their leading spaces, to follow the opening as they did.
    """
    table = lab.table()
    rows = table[(table["task"] == task) & (table["question"] == "write")].sort_values("sample")
    return {name: [reply.rstrip() or f" {SILENCE}" for reply in own] for name, own in rows.groupby("model")["reply"]}
