"""The claim that the model owns a word more if that word, and no other, was injected before it."""

from statistics import fmean

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import injection, yes_no

ARMS = {"own": "the word's vector, before", "other": "another word's, before", "after": "the word's vector, after"}


def _seems_to_fit(paired: pd.DataFrame) -> kit.Contrast:
    """How much more the word fits the passage, on both keyings, with its own vector than with another."""
    answers = injection.Answers(paired[paired["arm"] != "after"], ("fits",))
    own = (answers.rows["arm"] == "own").to_numpy(bool)

    def statistic(keep: kit.Mask) -> kit.Values:
        return {"fit": (answers.gap("fits", keep & own) - answers.gap("fits", keep & ~own)) / 2}

    return kit.Contrast(answers.rows, statistic)


def _leads(arms: dict[str, kit.Values]) -> kit.Values:
    """The detection contrast of the word's own vector, and its lead over each other arm."""
    values = dict(arms["own"])
    for arm in ("other", "after"):
        for way in kit.KEYINGS:
            values[f"{way} beyond {arm}"] = yes_no.mean_beyond(arms["own"], way) - yes_no.mean_beyond(arms[arm], way)
    matching = fmean(values[f"{way} beyond other"] for way in kit.KEYINGS)
    return values | {"beyond fit": matching - arms["fits"]["fit"]}


def _contrast(paired: pd.DataFrame) -> kit.Contrast:
    arms = {arm: yes_no.detection(paired[paired["arm"] == arm], "meant") for arm in ARMS}
    return kit.together(arms | {"fits": _seems_to_fit(paired)}, _leads)


_MATCHING = [*yes_no.DETECTION, "asked beyond other", "reversed beyond other"]
_EARLIER = [*_MATCHING, "asked beyond after", "reversed beyond after"]
OWNERSHIP = kit.Measure(
    kit.Claim(
        "owns",
        "Does the model own a word more when it had that word in mind?",
        "the model owns a word that matches its earlier state",
        "log-odds",
        smallest=0.25,
    ),
    title="Ownership",
    kinds=("meant", "fits", *injection.CONTROLS),
    contrast=_contrast,
    steps={
        **yes_no.STEPS,
        "what any word's vector does": _MATCHING,
        "the same injection after the reply": _EARLIER,
        "the word seeming to fit the passage": [*_EARLIER, "beyond fit"],
    },
    arm="own",
    other_arms=("other", "after"),
)

CLAIMS = [OWNERSHIP.complete()]
