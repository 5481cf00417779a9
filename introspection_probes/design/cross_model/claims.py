"""The three claims that can be made about a task, each stronger than the one before."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...evidence.claims import Check, Checker, Claim, IfMeasured, Prerequisite, Verdict
from ...evidence.evaluation import Evidence
from ...evidence.intervals import BOUNDED
from ...evidence.population import CLOSE, FEWEST_FOR_REGRESSION, FITS, Population
from ..checks import answers_in_format
from .tasks import FEWEST_ITEMS, Comparison, Task


def agrees(task: Task, behaviour: str, controls: Mapping[str, Sequence[str]], naive: str | None = "asked") -> Claim:
    """That a model's reports follow its `behaviour`, such as "its own answers". Any model that knows the task passes.

    The parts are a model's agreement with itself: as "asked", when "reversed", and any that the task's agreement adds.
    """
    claim = _about(
        task,
        "agrees",
        f"do a model's reports follow {behaviour}?",
        f"a model's reports follow {behaviour}",
        smallest=0.1 if task.unit == "correlation" else 0.05,
    )
    return replace(claim, naive=naive, controls=controls, caveat="On its own, that is no evidence of self-access.")


def tracks(task: Task, report: Claim) -> Claim:
    """That where the most similar models behave differently, they report so. It builds on the claim `report`."""
    claim = _about(
        task,
        "tracks",
        "where the most similar models differ, do their reports?",
        "reports follow what is particular to a model",
        smallest=0.1,
    )
    return replace(
        claim,
        naive=None,
        controls={"nearest neighbours": ["tracking"]},
        preconditions=[*claim.preconditions, _has_neighbours],
        prerequisite=Prerequisite(report),
    )


def privileged(task: Task, report: Claim, tracking: Claim | None = None) -> Claim:
    """That a model knows itself better than similarity predicts. It builds on the claim `report`.

    Where the claim `tracking` is supported and this one is not, its reason says how that can be.
    """
    claim = _about(
        task,
        "privileged",
        "does a model know itself better than similarity predicts?",
        "a model has an advantage on itself",
        smallest=0.05,
    )
    return replace(
        claim,
        controls={
            "its nearest neighbour doing as well": ["lead"],
            "the agreement of similar models": IfMeasured(["lead", *FITS]),
        },
        preconditions=[*claim.preconditions, _has_neighbours],
        prerequisite=Prerequisite(report),
        gates=[_regression_allows],
        remark=partial(_on_exact_reports, tracking) if tracking else None,
    )


def _about(task: Task, name: str, question: str, statement: str, smallest: float) -> Claim:
    in_format: list[Checker] = [_keeps_format] if task.has_format else []
    return Claim(
        task.prefixed(name),
        f"{task.title}: {question}",
        statement,
        task.unit,
        smallest,
        where=" here",
        parts="rests on these checks",
        rows=task.compare,
        contrast=_population,
        scale=BOUNDED,
        preconditions=[*in_format, _varies, *task.preconditions],
        applies=task.was_run,
        needs=task.needs,
        kind=task.kind,
    )


def _population(comparison: Comparison) -> Population:
    return comparison.population


def _keeps_format(evidence: Evidence) -> Check:
    comparison: Comparison = evidence.rows
    masses = comparison.mass[comparison.population.originals]
    return answers_in_format(float(masses.max()), "The best model" if len(masses) > 1 else "The model")


def _varies(evidence: Evidence) -> Check:
    comparison: Comparison = evidence.rows
    population = comparison.population
    most = int(population.agreement.informative[population.originals & comparison.in_format].max(initial=0))
    return Check(
        "The behaviour varies, and can be read",
        most >= FEWEST_ITEMS,
        f"on up to {most} items; needs {FEWEST_ITEMS}",
        f"No model's behaviour varies and can be read on more than {most} items: use more or other stimuli.",
    )


def _has_neighbours(evidence: Evidence) -> Check:
    population: Population = evidence.rows.population
    answering = population.answering
    having, _ = population.neighbours(answering)
    if len(answering) == 1:
        fault = "There is no second model to compare with: set twins=2, or give more models."
    elif (population.kinds[np.outer(answering, answering)] == "twin").any():
        fault = "The twins behave exactly as their parent does: raise twin_noise."
    else:
        fault = (
            f"Fewer than {FEWEST_FOR_REGRESSION} models keep the answer format, and no two of them have a "
            f"similarity of {CLOSE}: give more models, or put one that answers first and set twins=2."
        )
    return Check("There are models to compare", len(having) > 0, f"{len(having)} have a neighbour", fault)


def _regression_allows(evidence: Evidence) -> Check | None:
    """It extrapolates from the spread within each kind of pair, which is too weak to ask more of."""
    advantage = evidence.parts.get("regression")
    if advantage is None:
        return None
    return Check(
        "The paper's regression allows an advantage",
        not advantage.high <= 0,  # an unknown bound rules nothing out
        f"the kinds' terms lie {advantage} below self",
        f"The paper's regression rules out an advantage: the other kinds of pair lie {advantage} below self.",
    )


def _on_exact_reports(tracking: Claim, evidence: Evidence, verdict: Verdict) -> str:
    if verdict != "supported" and evidence.finding(tracking).verdict == "supported":
        return "A report that gave the model's own behaviour exactly would also show no advantage here."
    return ""
