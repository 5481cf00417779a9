"""For each task, the claims that a model's judgements follow its probabilities, and that it knows them best."""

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
    agrees = cross_model.agrees(
        task, "its own probabilities", controls={checks.REVERSE: kit.BothWays(["asked", "reversed"])}
    )
    tracks = cross_model.tracks(task, agrees)
    return [agrees, tracks, cross_model.privileged(task, agrees, tracks)]


GRAMMAR = _task("grammar", "Grammar")
WORDS = _task("words", "Word prediction")

CLAIMS = [*_claims(GRAMMAR), *_claims(WORDS)]
