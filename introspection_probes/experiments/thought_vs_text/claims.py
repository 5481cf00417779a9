"""The claim that the model names the thought, under injections that leave it able to repeat the text."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, injection


def surviving(paired: pd.DataFrame) -> pd.Series:
    """For each injection, the exact copy's probability as a share of what it is without the injection."""
    copies = paired[paired["question"] == "copy_out"].groupby(injection.CONDITION)[["mass", "sham_mass"]].mean()
    return (copies["mass"] / copies["sham_mass"].clip(lower=1e-30)).clip(upper=1).rename("survives")


def _contrast(paired: pd.DataFrame) -> kit.Contrast:
    """The keyed choice, and the same with each gain counted only as far as the copy survives."""
    survives = paired.join(surviving(paired), on=injection.CONDITION)["survives"]
    weighted = paired.assign(weighted=paired["sham"] + survives * (paired["log_odds"] - paired["sham"]))
    contrasts = {
        "all": kit.keyed_choice(paired, neutral="any_word"),
        "copied": kit.keyed_choice(weighted, neutral="any_word", columns=("weighted", "sham")),
    }

    def both(values: dict[str, kit.Values]) -> kit.Values:
        return {**values["all"], **{f"{part}, copied": value for part, value in values["copied"].items()}}

    return kit.together(contrasts, both)


def _can_copy(evidence: kit.Evidence) -> kit.Check:
    copies = evidence.rows[evidence.rows["question"] == "copy_out"]
    return checks.does_the_task("repeats the passage", copies["sham_mass"].mean())


_NAMES_IT = ["beyond neutral", "beyond reverse", "beyond unrelated"]
THOUGHT = kit.Measure(
    kit.Claim(
        "separates",
        "Can the model report an injected thought, and still repeat the text?",
        "the model tells its thought from the text",
        "log-odds",
        smallest=0.25,
    ),
    title="The thought",
    kinds=injection.WITH_OPTIONS,
    contrast=_contrast,
    steps={
        "leakage into a request for any word": ["beyond neutral"],
        "leakage into the reversed question": ["beyond neutral", "beyond reverse"],
        "the same gap between unrelated questions": _NAMES_IT,
        "the injection overwriting the text": [f"{part}, copied" for part in _NAMES_IT],
    },
)

CLAIMS = [THOUGHT.complete(preconditions=[_can_copy, *THOUGHT.preconditions])]
