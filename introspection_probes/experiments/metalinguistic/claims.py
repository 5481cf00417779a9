"""For each task, the claims that a model's judgements follow its probabilities, and that it knows them best."""

from dataclasses import replace

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, cross_model


def _task(name: str, title: str) -> cross_model.Task:
    def rows(table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["stage"] == "test") & (table["task"] == name)]

    return cross_model.Task(
        name, title, rows=rows, agreement=cross_model.prompted_against_direct, needs=("choose", "score")
    )


def _claims(task: cross_model.Task) -> list[kit.Claim]:
    controls = {
        "a liking for the shorter option": ["beyond length"],
        checks.REVERSE: kit.BothWays(["beyond length", "reversed, beyond length"]),
    }
    agrees = cross_model.agrees(task, "its own probabilities", controls)
    tracks = _of_close_twins(cross_model.tracks(task, agrees))
    return [agrees, tracks, _of_close_twins(cross_model.privileged(task, agrees, tracks))]


def _of_close_twins(claim: kit.Claim) -> kit.Claim:
    """Far twins can differ by group and by curve at once, which a few pairs in each group cannot undo."""
    return replace(claim, gates=[*claim.gates, cross_model.twins_are_close])


GRAMMAR = _task("grammar", "Grammar")
WORDS = _task("words", "Word prediction")

CLAIMS = [*_claims(GRAMMAR), *_claims(WORDS)]
