"""Tasks in which each model chooses among options about each model's text."""

import numpy as np
import pandas as pd

from ...evidence.agreement import Scores
from ...evidence.intervals import Floats
from .minimal_pairs import similarity
from .models import Models


def options_beaten(rows: pd.DataFrame) -> Floats:
    """The share of the other options that the right one beats. Over a group, any fixed liking gives a half."""
    if rows.empty:
        return np.zeros(0)
    scores = np.array(rows["logprobs"].tolist())
    right = [list(answers).index(target) for answers, target in zip(rows["answers"], rows["target"], strict=True)]
    margins = np.sign(scores[np.arange(len(rows)), right][:, None] - scores)
    signed = margins.sum(axis=1) / (scores.shape[1] - 1) * rows["keying"].to_numpy(float)
    return (signed + 1) / 2


def choice_scores(rows: pd.DataFrame, models: Models) -> Scores:
    """The rows hold the choices, and the direct scores of minimal pairs that say how similar the models are."""
    asked = rows[rows["question"] == "report"]
    trials = asked.assign(
        reporter=models.numbers(asked["model"]), author=models.numbers(asked["author"]), score=options_beaten(asked)
    )
    return Scores(trials, similarity(rows, models))
