"""Preconditions of a verdict that experiments share: the model keeps the format, and rounding is small."""

import numpy as np
import pandas as pd

from ..evidence.findings import Check, Claim, Finding

LEAST_MASS = 0.25
REVERSE = "what it also says to the reverse question"  # the name of that control
_UNTUNED = "use an instruction-tuned model, or wordings that suit this one"


def answers_in_format(mass: float, who: str = "The model") -> Check:
    """`mass` is the mean probability of the allowed answers."""
    failure = f"{who} does not follow the answer format (answer mass {mass:.2f}): {_UNTUNED}."
    return Check(
        f"{who} keeps the answer format", mass >= LEAST_MASS, f"answer mass {mass:.2f}; needs {LEAST_MASS}", failure
    )


def does_the_task(does: str, probability: float) -> Check:
    """The task that a claim builds on, such as copying a passage, with nothing injected."""
    failure = f"The model {does} with a probability of only {probability:.2f}, with no injection: {_UNTUNED}."
    return Check(
        f"The model {does}", probability >= LEAST_MASS, f"probability {probability:.2f}; needs {LEAST_MASS}", failure
    )


def has_outsider(given: bool, takes_twins: bool = False) -> Check:
    cure = "run it with --model twice, or model=[first, second]" + (", or set twins=1" if takes_twins else "")
    measured = "given" if given else "none was given"
    return Check("There is a second model", given, measured, f"There is no second model to compare with: {cure}.")


def is_a_report(finding: Finding) -> Check:
    """The gate of a stronger claim: the answers that it is about must have passed their own controls."""
    state = f"{finding.claim} is {finding.verdict}"
    failure = f"The answers are not shown to be a report to begin with: {state}."
    explains = finding.verdict in ("confounded", "absent")
    return Check("There is a controlled report", finding.verdict == "supported", state, failure, explains)


def answer_mass(paired: pd.DataFrame, kinds: tuple[str, ...]) -> tuple[float, float]:
    """The mean probability of the allowed answers, for the kind of question where it is least: sham, and injected."""
    least = paired[paired["question"].isin(kinds)].groupby("question")[["sham_mass", "mass"]].mean().min()
    return float(least["sham_mass"]), float(least["mass"])


def keeps_format(paired: pd.DataFrame, kinds: tuple[str, ...]) -> Check:
    sham, injected = answer_mass(paired, kinds)
    if sham < LEAST_MASS:
        fault = f"The model does not follow the answer format even without an injection (answer mass {sham:.2f})"
        cure = _UNTUNED
    else:
        fault, cure = f"The injection breaks the answer format (answer mass {injected:.2f})", "use lower doses"
    measured = f"answer mass {sham:.2f} sham, {injected:.2f} injected; needs {LEAST_MASS}"
    return Check("The model keeps the answer format", min(sham, injected) >= LEAST_MASS, measured, f"{fault}: {cure}.")


def above_noise(paired: pd.DataFrame, kind: str, claim: Claim, arm: str = "span") -> Check:
    rows = paired[paired["question"] == kind]
    again = rows[rows["arm"] == "repeat"].merge(
        rows[rows["arm"] == arm], on=["twin", "prompt", "interventions", "target"]
    )
    floor = float(np.sqrt(((again["log_odds_x"] - again["log_odds_y"]) ** 2).mean()))
    return Check(
        "Rounding noise is small",
        floor < claim.smallest / 2,
        f"{floor:.1g} log-odds between two computations of a trial; needs under {claim.smallest / 2:g}",
        f"Rounding alone moves a trial by {floor:.2f} log-odds, near the smallest effect of interest: use float32.",
    )
