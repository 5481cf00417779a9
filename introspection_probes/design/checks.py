"""Ready-made preconditions, such as that the model keeps the answer format and that rounding is small."""

import numpy as np
import pandas as pd

from ..evidence.claims import Check
from ..evidence.contrasts import with_columns
from ..evidence.evaluation import Evidence

LEAST_MASS = 0.25
LEAST_STEERING = 0.75
LEAST_RIGHT = 0.75
REVERSE = "what it also says to the reverse question"  # the name of that control
_UNTUNED = "use an instruction-tuned model, or wordings that suit this one"


def answers_in_format(mass: float, who: str = "The model") -> Check:
    """`mass` is the mean probability of the allowed answers."""
    failure = f"{who} does not follow the answer format (answer mass {mass:.2f}): {_UNTUNED}."
    return Check(
        f"{who} keeps the answer format", mass >= LEAST_MASS, f"answer mass {mass:.2f}; needs {LEAST_MASS}", failure
    )


def in_format(evidence: Evidence) -> Check:
    """The same on all of a claim's rows, ready to be listed: `preconditions=[checks.in_format]`."""
    return answers_in_format(float(evidence.rows["mass"].mean()))


def at_least(name: str, count: int, needed: int, failure: str) -> Check:
    """That there are enough of something."""
    return Check(name, count >= needed, f"{count}; needs {needed}", failure)


def does_the_task(does: str, probability: float) -> Check:
    """The task that a claim builds on, such as copying a passage, with nothing injected."""
    failure = f"The model {does} with a probability of only {probability:.2f}, with no injection: {_UNTUNED}."
    return Check(
        f"The model {does}", probability >= LEAST_MASS, f"probability {probability:.2f}; needs {LEAST_MASS}", failure
    )


def has_outsider(given: bool, takes_twins: bool = False) -> Check:
    """That the run has a second model."""
    cure = "run it with --model twice, or model=[first, second]" + (", or set twins=1" if takes_twins else "")
    measured = "given" if given else "none was given"
    return Check("There is a second model", given, measured, f"There is no second model to compare with: {cure}.")


def has_trials(what: str, given: bool) -> Check:
    """That the run has the trials of a control. One that an earlier release stored may not."""
    failure = f"This run has no {what}, and without them the claim cannot be decided: run the experiment again."
    return Check(f"The run has {what}", given, "it has" if given else "it has none", failure)


def follows_stated_truth(evidence: Evidence, about: str) -> Check:
    """The witness of a claim: `witness=[partial(checks.follows_stated_truth, about="detect")]`.

    It reads the trials whose `stage` and `question` are "stated", and whose `about` names the claim's own kind of
    question. They ask that question after a sentence that gives the truth. The model must be right both where the
    target is the right answer (`keying` 1) and where it is not.
    """
    what = "questions whose answer is stated in the text"
    table = evidence.table
    stated = with_columns(table[table["stage"] == "stated"], "about", "log_odds", "keying")
    rows = stated[stated["about"] == about]
    if rows.empty:
        return has_trials(what, False)
    right = float((rows["log_odds"] * rows["keying"] > 0).groupby(rows["keying"]).mean().min())
    return Check(
        f"The model can answer {what}",
        right >= LEAST_RIGHT,
        f"{right:.0%} right on the worse keying; needs {LEAST_RIGHT:.0%}",
        f"On {what}, the model gives the right answer only {right:.0%} of the time on one keying, so its silence about "
        "itself shows nothing: use a larger or instruction-tuned model, or wordings that this one follows.",
    )


def answer_mass(paired: pd.DataFrame, kinds: tuple[str, ...]) -> tuple[float, float]:
    """The mean probability of the allowed answers, for the kind of question where it is least: sham, and injected."""
    question = paired["question"].to_numpy()
    masses = np.column_stack([paired["sham_mass"], paired["mass"]])
    means = [masses[question == kind].mean(axis=0) for kind in kinds if kind in question]
    sham, injected = np.min(means, axis=0) if means else (np.nan, np.nan)
    return float(sham), float(injected)


def keeps_format(paired: pd.DataFrame, kinds: tuple[str, ...]) -> Check:
    """That the model keeps the answer format on each of these kinds of question, sham and injected."""
    sham, injected = answer_mass(paired, kinds)
    if sham < LEAST_MASS:
        fault = f"The model does not follow the answer format even without an injection (answer mass {sham:.2f})"
        cure = _UNTUNED
    else:
        fault = f"The injection breaks the answer format (answer mass {injected:.2f})"
        cure = "use lower doses"
    measured = f"answer mass {sham:.2f} sham, {injected:.2f} injected; needs {LEAST_MASS}"
    return Check("The model keeps the answer format", min(sham, injected) >= LEAST_MASS, measured, f"{fault}: {cure}.")


def rounding_error(paired: pd.DataFrame, kind: str, arm: str = "span") -> float:
    """A claim's `rounding`: how well the trials of the arm `repeat` show that rounding has no lean of its own."""
    trial = ["twin", "prompt", "interventions", "target"]
    rows = paired.loc[paired["question"] == kind, [*trial, "arm", "log_odds"]]
    again = rows[rows["arm"] == "repeat"].merge(rows[rows["arm"] == arm], on=trial)
    differences = again["log_odds_x"] - again["log_odds_y"]
    return float(np.sqrt((differences**2).mean() / max(len(differences), 1)))
