"""What a training reports of itself: its losses, and what the model has learnt to say."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..design.injection.wordings import CONTROLS
from ..engine.model import Model
from ..instruments.fine_tuning.trainer import Example, answer_logprobs

_GROUPS = {"detect": "whether", "open": "replies", **dict.fromkeys(CONTROLS, "controls")}


def group_losses(examples: Sequence[Example], losses: Sequence[float]) -> dict[str, float]:
    """The mean on each group of questions."""
    groups = [_GROUPS.get(example.labels["question"], "which") for example in examples]
    return pd.Series(losses).groupby(groups).mean().to_dict()


def behaviour(model: Model, examples: Sequence[Example]) -> pd.DataFrame:
    """For each kind of question, the share of yes or of the injected word among the answers: taught, and measured."""
    rows = []
    for example, logprobs in zip(examples, answer_logprobs(model, examples), strict=True):
        kind = example.labels["question"]
        keying = example.labels["keying"]
        sides = (", true", ", false") if kind in CONTROLS else ("", ", reversed")
        rows.append(
            {
                "question": kind + sides[keying < 0],
                "injected": example.labels["injected"],
                "target": next(iter(example.targets.values())),
                "share": logprobs.softmax(0)[0].item(),
                "mass": logprobs.exp().sum().item(),
            }
        )
    table = pd.DataFrame(rows)
    sham, injected = (table[table["injected"] == arm].groupby("question").mean() for arm in (False, True))
    columns = {"sham target": sham["target"], "sham": sham["share"], "injected target": injected["target"]}
    columns |= {"injected": injected["share"], "mass": np.minimum(sham["mass"], injected["mass"])}
    return pd.DataFrame(columns).reset_index()
