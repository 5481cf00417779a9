"""What an experiment is: settings, trials to collect, claims, and figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ..errors import InputError
from ..evidence.claims import Claim
from ..evidence.evaluation import LACKING, findings
from ..evidence.exhibits import Exhibits
from ..evidence.findings import Finding
from ..evidence.intervals import ALPHA
from .lab import Lab, Lacking
from .responders import Family, Known
from .settings import Settings

_MOST_FILTER_VALUES = 200


def transcripts_only(table: pd.DataFrame) -> Exhibits:
    """They are browsed by those of the trials' labels that are short lists of words."""
    labels = table.columns[table.columns.get_loc("role") + 1 : table.columns.get_loc("prompt")]
    words = [name for name in labels if pd.api.types.is_string_dtype(table[name].dropna())]
    filters = tuple(name for name in words if table[name].nunique() < _MOST_FILTER_VALUES)
    return Exhibits("", [], [], filters or ("model",))


class StoredPair(NamedTuple):
    """Two trials by their ids, and the spellings of the two answers whose log-odds is the metric."""

    clean: str
    corrupted: str
    answers: tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class Experiment:
    """An experiment, ready for `ip.run` and `ip.simulate`.

    >>> EXPERIMENT = Experiment(Settings, collect, claims=[FEELS])

    `collect(lab, settings)` hands trials to the lab. The findings and the `exhibits` are functions of the stored table
    alone. In the place of `claims`, a function `judge(table)` may give the findings itself.
    """

    settings: type[Settings]
    collect: Callable[[Lab, Any], None]
    judge: Callable[[pd.DataFrame], list[Finding]] | None = None
    exhibits: Callable[[pd.DataFrame], Exhibits] = transcripts_only
    data: str = "data"  # the setting that --data gives
    models: int = 1  # how many it can take
    replies: Callable[[pd.DataFrame], pd.DataFrame] | None = None  # picks the free-text replies to grade
    # For a claim, two halves of the trials to patch, in which a question and its reverse come together.
    pairs: Callable[[pd.DataFrame, str], Sequence[Iterable[list[StoredPair]]]] | None = None
    claims: Sequence[Claim] = ()
    responders: Mapping[str, Known] = field(default_factory=dict)  # `simulate` takes their names
    families: Mapping[str, Family] = field(default_factory=dict)  # the claims' nulls

    def __post_init__(self) -> None:
        if not isinstance(self.claims, Sequence) or not all(isinstance(each, Claim) for each in self.claims):
            raise InputError("An experiment's claims are a list of Claim: claims=[...].")
        if (self.judge is None) == (not self.claims):
            raise InputError("An experiment needs either claims=[...] or a function judge(table), and not both.")
        if self.judge is not None and not callable(self.judge):
            raise InputError("An experiment's `judge` is a function of the table. Give claims as claims=[...].")

    def carry_out(self, lab: Lab, settings: Settings) -> None:
        """Collect the trials, and note what the back end cannot do. If that leaves no claim, there are no trials."""
        abilities = lab.backend.abilities
        stated = [claim.needs for claim in self.claims if claim.needs is not None]
        if self.judge:
            self.collect(lab, settings)
        elif any(map(abilities.issuperset, stated)):
            lab.leaves_out = True
            self.collect(lab, settings)
        elif len(stated) < len(self.claims):
            with suppress(Lacking):  # a claim that names no needs cannot do without any trial
                self.collect(lab, settings)
        lacked = lab.rows.lacked.union(*stated) - abilities
        lab.note({"stage": LACKING, "ability": ability} for ability in sorted(lacked))

    def findings(self, table: pd.DataFrame, alpha: float = ALPHA) -> list[Finding]:
        """Each interval misses the truth with a chance of `alpha`. A `judge` function keeps its own error level."""
        return self.judge(table) if self.judge else findings(self.claims, table, alpha)
