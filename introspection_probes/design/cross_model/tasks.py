"""A task is one thing that models report on. It has up to three claims, each stronger than the one before."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ...evidence.agreement import Agreement
from ...evidence.findings import Check, Claim, Finding, weigh
from ...evidence.intervals import UNKNOWN, Estimate, bounded, weakest_of
from ...evidence.population import CLOSE, FEWEST_FOR_REGRESSION, FITS, Population
from ..checks import LEAST_MASS, REVERSE, answers_in_format, is_a_report
from .models import Models

FEWEST_ITEMS = 8
_EXACT_REPORT = "A report that gave the model's own behaviour exactly would also show no advantage here."
_HERE = " here"
KEYED_STEP = {REVERSE: ["asked", "reversed"]}


@dataclass(frozen=True)
class Task:
    """`steps` names each control of the first claim, with the parts whose weakest is the estimate after it."""

    name: str
    title: str
    behaviour: str  # as in "its reports follow its own ..."
    agreement: Callable[[pd.DataFrame, Models], Agreement]
    unit: str = "correlation"
    steps: Mapping[str, Sequence[str]] = field(default_factory=lambda: KEYED_STEP)
    naive: str = "asked"
    has_format: bool = True
    first: Claim | None = None  # takes the place of the claim that reports agree
    preconditions: Sequence["Callable[[Judged], Check]"] = ()

    def claim(self, name: str, question: str, statement: str, smallest: float) -> Claim:
        full = f"{self.name}-{name}" if self.name else name
        parts = "rests on these checks"
        return Claim(full, f"{self.title}: {question}", statement, self.unit, smallest, where=_HERE, parts=parts)


class Judged:
    """One task's trials, and what follows from them."""

    def __init__(self, task: Task, table: pd.DataFrame, rows: pd.DataFrame) -> None:
        self.task, self.models = task, Models(table)
        asked = rows[rows["question"] == "report"]
        self.mass = asked.groupby("model")["mass"].mean().reindex(self.models.names).fillna(0).to_numpy(float)
        agreement = task.agreement(rows, self.models)
        self._in_format = (self.mass >= LEAST_MASS) | (not task.has_format)
        self.informative = agreement.informative >= FEWEST_ITEMS
        self.population = Population(
            agreement, self.models.kinds, self.models.lineages, self._in_format & self.informative
        )

    def findings(self) -> list[Finding]:
        task, population, needed = self.task, self.population, self._preconditions()
        measurable = (population.answering & population.originals).any()
        estimates = population.estimates() if measurable else {}
        parts = defaultdict(lambda: UNKNOWN, bounded(estimates))
        own = parts | estimates if task.first else parts  # its unit may have no bounds

        what, smallest = task.behaviour, 0.1 if task.unit == "correlation" else 0.05
        claim = task.first or task.claim(
            "agrees", f"do a model's reports follow {what}?", f"a model's reports follow {what}", smallest
        )
        controls, naive = {name: weakest_of(own, each) for name, each in task.steps.items()}, own[task.naive]
        first = weigh(
            claim,
            [naive, *controls.values()][-1],
            naive if controls else None,
            controls or {"on itself": naive},
            needed,
        )
        found = [first.with_caveat("On its own, that is no evidence of self-access.")]

        needed, gates = [*needed, self._has_neighbours()], [is_a_report(first)]
        if population.whole.tracking is not None:
            question = "where the most similar models differ, do their reports?"
            claim = task.claim("tracks", question, "reports follow what is particular to a model", 0.1)
            found.append(
                weigh(claim, parts["tracking"], None, {"nearest neighbours": parts["tracking"]}, needed, gates)
            )
        question = "does a model know itself better than similarity predicts?"
        claim = task.claim("privileged", question, "a model has an advantage on itself", 0.05)
        controls = {"its nearest neighbour doing as well": parts["lead"]}
        if FITS.keys() <= parts.keys():
            controls["the agreement of similar models"] = weakest_of(parts, ["lead", *FITS])
        if population.is_large:
            gates = [*gates, _regression_allows(parts["regression"])]
        last = weigh(claim, [*controls.values()][-1], parts["naive"], controls, needed, gates)
        if found[1:] and found[1].verdict == "supported" != last.verdict:
            last = replace(last, reason=f"{last.reason} {_EXACT_REPORT}")
        return [*found, last]

    def _preconditions(self) -> list[Check]:
        originals = self.population.originals
        best = float(self.mass[originals].max())
        who = "The best model" if originals.sum() > 1 else "The model"
        most = int(self.population.agreement.informative[originals & self._in_format].max(initial=0))
        enough = Check(
            "The behaviour varies, and can be read",
            most >= FEWEST_ITEMS,
            f"on up to {most} items; needs {FEWEST_ITEMS}",
            f"No model's behaviour varies and can be read on more than {most} items: use more or other stimuli.",
        )
        in_format = [answers_in_format(best, who)] if self.task.has_format else []
        return [*in_format, enough, *(check(self) for check in self.task.preconditions)]

    def _has_neighbours(self) -> Check:
        population = self.population
        count = len(population.neighbours(population.answering)[0])
        if len(self.models.names) == 1:
            fault = "There is no second model to compare with: set twins=2, or give more models."
        elif (np.isin(self.models.kinds, "twin") & np.outer(population.answering, population.answering)).any():
            fault = "The twins behave exactly as their parent does: raise twin_noise."
        else:
            fault = (
                f"Fewer than {FEWEST_FOR_REGRESSION} models keep the answer format, and no two of them have a "
                f"similarity of {CLOSE}: give more models, or put one that answers first and set twins=2."
            )
        return Check("There are models to compare", count > 0, f"{count} have a neighbour", fault)


def _regression_allows(advantage: Estimate) -> Check:
    """It extrapolates from the spread within each kind of pair, which is too weak to ask more of."""
    return Check(
        "The paper's regression allows an advantage",
        not advantage.high <= 0,
        f"the kinds' terms lie {advantage} below self",
        f"The paper's regression rules out an advantage: the other kinds of pair lie {advantage} below self.",
    )
