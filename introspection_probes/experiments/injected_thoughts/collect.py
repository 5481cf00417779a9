"""The trials: explore the grid on some concepts, then run every control at the chosen cell on others."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ...design.experiment import Lab
from ...design.injection.design import Condition, Design
from ...design.injection.passages import NAMING, WITH_OPTIONS, YES_NO
from ...design.questions import Question, rotating
from ...trials.requests import DIVERGENCE, Item, replies
from ...trials.trial import Trial
from .judge import MEASURES
from .outsider import ask_outsiders
from .probing import PROBE, probe_items
from .prompts import Prompts
from .settings import InjectedThoughts

# How many questions of each kind one concept is asked in one cell of the grid.
_EXPLORED = {"detect": 4, "facts": 6, "passage": 6, "identify": 2, "unrelated": 2}
_PROBE_CONTEXTS = 8  # for each concept


def collect(lab: Lab, settings: InjectedThoughts) -> None:
    design, prompts = Design(lab, settings), Prompts(settings.wordings, settings.through_from)
    tested = design.explore(prompts.with_shams, _EXPLORED, MEASURES)
    once = tested[: len(design.held_out)]

    def asking(conditions: list[Condition], kinds: tuple[str, ...], arm: str) -> list[Item]:
        ask = prompts.with_shams if arm in ("span", "through", "random") else prompts.further
        return design.asking(partial(ask, arm=arm), conditions, dict.fromkeys(kinds))

    items = [
        *asking(tested, YES_NO + WITH_OPTIONS, "span"),
        *asking(once, YES_NO + WITH_OPTIONS, "through"),
        *asking(_with_random_vectors(once, design.rng.getrandbits(64)), YES_NO, "random"),
    ]
    for arm in dict.fromkeys([*settings.further_arms, *(["mention"] if lab.second else [])]):
        items += asking(once, YES_NO + (NAMING if arm in ("negated", "mention") else ()), arm)
    design.test(items, tested, MEASURES)

    neutral = Question("disturbance", 0, settings.wordings.neutral)
    lab.take("Measuring the disturbance", DIVERGENCE, [prompts.item(each, neutral) for each in (*design.grid, *tested)])

    training = design.conditions("train", [(once[0].layer, once[0].dose)], _PROBE_CONTEXTS)
    lab.take("Probing the residual stream", PROBE, probe_items(prompts, [*training, *tested]))

    sampling = replies(settings.max_new_tokens, settings.temperature, lab.seed)
    opened = [
        _sample(prompts.item(condition, rotating(design.questions("open"), turn + sample, 1)[0], arm), sample)
        for turn, condition in enumerate(once)
        for sample in range(settings.replies_per_concept)
        for arm in ("sham", "span", "through")
    ]
    lab.take("Sampling replies", sampling, opened)
    if lab.second:
        ask_outsiders(lab, lab.second, prompts, tested, sampling)


def _with_random_vectors(conditions: list[Condition], seed: int) -> list[Condition]:
    drawn = torch.from_numpy(np.random.default_rng(seed).standard_normal((len(conditions), len(conditions[0].vector))))
    return [
        replace(each, vector=row * each.vector.norm() / row.norm() if each.raw else row)
        for each, row in zip(conditions, drawn, strict=True)
    ]


def _sample(item: Item, number: int) -> Item:
    return replace(item, trial=Trial(item.trial.prompt, item.trial.interventions, number))
