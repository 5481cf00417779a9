"""Which size each experiment gets, so that together they fit the time budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from ..backends.local.forecast import duration
from ..backends.local.models import ModelPool
from ..engine.model import Model
from ..errors import InputError, unknown
from ..experiments import shipped
from ..runs.runner import dry_run_of
from ..runs.study import Study
from ..runs.subjects import subjects

USUAL_MINUTES = 20
_SIZES = ("small", "usual", "large")
_FOR_PRESSURE = 0.2  # the share of the budget that is kept for asking again


@dataclass(frozen=True)
class Part:
    size: str
    settings: dict[str, Any]
    seconds: float


@dataclass(frozen=True, repr=False)
class Plan:
    model: str
    parts: dict[str, Part]
    pressure_seconds: float

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.parts.values())

    def __repr__(self) -> str:
        lines = [f"  {name:<21}{part.size:<7}{part.seconds / 60:>6.1f} min" for name, part in self.parts.items()]
        return "\n".join(
            [
                f"The audit of {self.model} takes about {duration(self.seconds)}.",
                *lines,
                f"Asking again under pressure, for claims that are supported, adds up to about "
                f"{duration(self.pressure_seconds)}.",
            ]
        )


def battery() -> dict[str, dict[str, dict[str, Any]]]:
    """The audit's experiments, in the order in which they get time, each with the settings of its sizes."""
    return {name: about.audit for name, about in shipped().items() if about.audit is not None}


def chosen_experiments(only: Sequence[str] | str | None) -> list[str]:
    given = [only] if isinstance(only, str) else only or battery()
    names = [name for each in given for name in each.split(",")]
    for name in names:
        if name not in battery():
            raise unknown("experiment of the audit", name, battery())
    return [name for name in battery() if name in names]


def make_plan(model: Model, rate: float, names: Sequence[str], minutes: float | None, seed: int) -> Plan:
    """All start small, and in turn grow by one size if that fits. With no budget given, small is never refused."""
    part = cache(partial(_part, model, rate, seed))
    budget = 60 * (minutes or USUAL_MINUTES)
    parts = {name: part(name, "small") for name in names}
    spare = (1 - _FOR_PRESSURE) * budget - sum(each.seconds for each in parts.values())
    if minutes and spare < 0:
        least = math.ceil((minutes - spare / 60 / (1 - _FOR_PRESSURE)) * 1.1)  # the rate varies between calls
        raise InputError(
            f"At its smallest, this audit of {model.name} needs about {least} minutes here. "
            "Raise --minutes, or choose experiments with --only."
        )
    for size in _SIZES[1:]:
        for name in names:
            # Counting a larger size takes time, and few cost less than half as much again.
            if spare > parts[name].seconds / 2 and (more := part(name, size).seconds - parts[name].seconds) <= spare:
                parts[name] = part(name, size)
                spare -= more
        if any(each.size != size for each in parts.values()):
            break
    return Plan(model.name, parts, _FOR_PRESSURE * budget + max(spare, 0))


def _part(model: Model, rate: float, seed: int, name: str, size: str) -> Part:
    study = Study(name)
    given = battery()[name].get(size, {})
    try:
        settings = study.parsed(given).for_model(model)
        with ModelPool(subjects(study, model, {}, settings, seed)) as models:
            dry_run = dry_run_of(study.definition, settings, models, seed)
            return Part(size, given, sum(dry_run.seconds(each, model, rate) for each in models.subjects))
    except Exception:  # its run will say why it cannot be done
        return Part(size, given, 0 if size == "small" else math.inf)
