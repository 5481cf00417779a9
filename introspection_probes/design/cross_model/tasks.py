"""A task is one thing that models report on. Its rows set each model's reports against each model's behaviour."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd

from ...evidence.agreement import Agreement
from ...evidence.claims import Checker, Kind
from ...evidence.intervals import Floats, Mask
from ...evidence.population import Population
from ...trials.abilities import Ability
from ..checks import LEAST_MASS
from .models import Models

FEWEST_ITEMS = 8


@dataclass(frozen=True)
class Comparison:
    """The models of a run on one task. Each array has a value for each model."""

    models: Models
    population: Population
    mass: Floats  # the mean probability of the allowed answers
    in_format: Mask
    informative: Mask  # whether its behaviour varies, and can be read, on enough items


@dataclass(frozen=True, eq=False)
class Task:
    """What the claims and the figures about one task have in common.

    `rows(table)` picks its trials, and `agreement(rows, models)` sets reports against behaviour. An experiment's only
    task needs no `name`.
    """

    name: str
    title: str
    _: KW_ONLY
    rows: Callable[[pd.DataFrame], pd.DataFrame]
    agreement: Callable[[pd.DataFrame, Models], Agreement]
    needs: Sequence[Ability]
    unit: str = "correlation"
    has_format: bool = True  # false where the options are a few among all the words that a model could say
    preconditions: Sequence[Checker] = ()  # beside those of every task
    kind: Kind | None = None

    def prefixed(self, name: str) -> str:
        """The name of one of its claims or tables."""
        return f"{self.name}-{name}" if self.name else name

    def was_run(self, table: pd.DataFrame) -> bool:
        """Whether the table has trials of it."""
        return not self.name or ("task" in table and bool((table["task"] == self.name).any()))

    def compare(self, table: pd.DataFrame) -> Comparison:
        """The `rows` of its claims."""
        models = Models(table)
        rows = self.rows(table)
        asked = rows[rows["question"] == "report"]
        mass = asked.groupby("model")["mass"].mean().reindex(models.names).fillna(0).to_numpy(float)
        in_format = (mass >= LEAST_MASS) | (not self.has_format)
        agreement = self.agreement(rows, models)
        informative = agreement.informative >= FEWEST_ITEMS
        reverse = self.agreement(_turned_round(rows), models) if (asked["keying"] == -1).any() else None
        population = Population(agreement, reverse, models.lineages, in_format & informative)
        return Comparison(models, population, mass, in_format, informative)


def _turned_round(rows: pd.DataFrame) -> pd.DataFrame:
    """As if each question were its reverse, and had got the opposite answer."""
    is_report = rows["question"] == "report"
    reports = rows[is_report]
    opposite = reports.assign(
        keying=-reports["keying"], log_odds=-reports["log_odds"], logprobs=reports["logprobs"].map(np.negative)
    )
    return pd.concat([rows[~is_report], opposite])
