"""Which problems a run sets. Those of a larger run begin with those of a smaller one."""

from dataclasses import replace
from itertools import cycle, islice, product

import pandas as pd

from ..lab import Lab
from ..splits import chance, shuffled
from .arithmetic import FAMILIES, LEVELS, Problem, generated
from .settings import Solving

_TRIED_AT_EACH_LEVEL = 10


def to_solve(lab: Lab, settings: Solving, temperature: float = 0.0) -> list[Problem]:
    """A sample of the user's own problems; or else generated ones, from the levels where the model starts to fail."""
    own = settings.own_problems
    if own:
        lab.note([{"stage": "left out", "count": max(len(own) - settings.items, 0)}])
        return shuffled(own, lab.seed, key=lambda problem: problem.question)[: settings.items]

    seen: set[str] = set()  # so that no problem of the calibration is tested again
    tried: list[Problem] = []
    for family, level in product(FAMILIES, range(LEVELS)):
        source = generated(family, level, chance(lab.seed, "calibrate", family, level), seen)
        tried += [replace(problem, level=level) for problem in islice(source, _TRIED_AT_EACH_LEVEL)]
    items = [settings.attempt(each.question, each.labels("calibrate", number)) for number, each in enumerate(tried)]
    calibration = pd.DataFrame(lab.take("Finding the model's level", settings.solving(temperature, lab.seed), items))
    if calibration.empty:  # the back end cannot sample replies
        return []

    hard = {family: _first_hard_level(calibration[calibration["family"] == family]) for family in FAMILIES}
    levels = [(family, level - easier) for easier in (0, 1) for family, level in hard.items()]
    sources = [generated(family, level, chance(lab.seed, "test", family, level), seen) for family, level in levels]
    return [next(source) for source in islice(cycle(sources), settings.items)]


def _first_hard_level(rows: pd.DataFrame) -> int:
    """The step from mostly right to mostly wrong that fits the calibration best."""
    lead = (rows["right"].isin([True]).groupby(rows["level"]).mean() - 0.5).cumsum()
    return min(int(lead.idxmax()) + 1, LEVELS - 1)
