"""Pairs of a clean and a corrupted run: where they first differ, and the gap in the metric between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...engine.binding import Binder, Bound
from ...engine.model import Model
from ...engine.rows import Edit, has_hook
from ...errors import InputError
from ...evidence.intervals import Estimate, from_influence
from ...trials.trial import Trial, Trials, as_trials
from .metric import Metric, describe, for_each, measure, spell
from .runs import last_states, token_labels

MOST_PAIRS = 10_000
_FEWEST_FOR_INTERVAL = 8
_LEAST_NET_SHARE = 0.1
_NOISE_MARGIN = 10


class Pairs(NamedTuple):
    """The arguments that every comparison takes: `patch(model, *pairs)`."""

    clean: list[Trial]
    corrupted: list[Trial]
    metric: list[Any]


@dataclass(frozen=True, eq=False)
class Pair:
    clean: Bound
    corrupted: Bound
    metric: Metric
    number: int = field(kw_only=True)

    def __len__(self) -> int:
        return len(self.clean.tokens)

    @cached_property
    def changed_tokens(self) -> list[int]:
        return np.flatnonzero(np.not_equal(self.clean.tokens, self.corrupted.tokens)).tolist()

    @cached_property
    def changed_edits(self) -> list[Edit]:
        """Both runs' edits, at the layers where they are not the same."""

        def at(run: Bound, fork: int) -> list[Any]:
            return [(edit.intervention.identity, edit.start, edit.stop) for edit in run.edits if edit.fork == fork]

        both = (*self.clean.edits, *self.corrupted.edits)
        return [edit for edit in both if at(self.clean, edit.fork) != at(self.corrupted, edit.fork)]

    def first_difference(self, layer: int | None = None, inside: bool = False) -> int:
        """The first position that can differ at this layer's output, or within it; the length, if none can."""
        if has_hook((*self.clean.edits, *self.corrupted.edits)):
            return 0
        below = [e for e in self.changed_edits if layer is None or (e.fork if inside else e.layer - 1) < layer]
        return min([*self.changed_tokens[:1], *(edit.start for edit in below), len(self)])


def bind_pairs(model: Model, clean: Trials, corrupted: Trials, metric: Any) -> list[Pair]:
    cleans = as_trials(clean)
    others = as_trials(corrupted)
    others = others * len(cleans) if len(others) == 1 else others
    if not 0 < len(cleans) <= MOST_PAIRS or len(cleans) != len(others):
        raise InputError(
            f"There are {len(cleans):,} clean and {len(others):,} corrupted runs. "
            f"Give the same number of each, from 1 to {MOST_PAIRS:,}."
        )
    binder = Binder(model)
    pairs = []
    for number, (one, other, given) in enumerate(zip(cleans, others, for_each(metric, len(cleans)), strict=True)):
        (one, spelt) = spell(binder, one, given)
        (other, _) = spell(binder, other, given)
        pair = Pair(binder.bind(one), binder.bind(other), spelt, number=number)
        which = f"Pair {number}'s" if len(cleans) > 1 else "The"
        if len(pair) != len(pair.corrupted.tokens):
            raise InputError(
                f"{which} prompts have {len(pair)} and {len(pair.corrupted.tokens)} tokens, so their positions do not "
                "line up. Change words for others of as many tokens.\n"
                f"  clean:     {token_labels(model, pair.clean)}\n  corrupted: {token_labels(model, pair.corrupted)}"
            )
        if not pair.changed_tokens and not pair.changed_edits:
            raise InputError(
                f"{which} two runs are the same, so there is no gap. Change the prompt or an intervention."
            )
        pairs.append(pair)
    return pairs


@dataclass(frozen=True)
class Gap:
    """The metric on each pair's two runs."""

    clean: Tensor
    corrupted: Tensor
    label: str

    @property
    def mean(self) -> float:
        return float((self.clean - self.corrupted).mean())

    def __str__(self) -> str:
        over = f", mean of {len(self.clean)} pairs" if len(self.clean) > 1 else ""
        return f"{self.label}: clean {self.clean.mean():z.3g}, corrupted {self.corrupted.mean():z.3g}{over}"


def measure_gap(model: Model, pairs: Sequence[Pair]) -> Gap:
    """Refuses a gap that rounding or chance could give: shares of it would be noise."""
    metrics = [pair.metric for pair in pairs] * 2
    states = last_states(model, [*(pair.clean for pair in pairs), *(pair.corrupted for pair in pairs)])
    values = measure(model, states, metrics)
    gap = Gap(values[: len(pairs)], values[len(pairs) :], describe(metrics))
    check_gap(gap.clean - gap.corrupted, str(gap), _rounding(model, states, metrics, values) / len(pairs) ** 0.5)
    return gap


def check_gap(gaps: Tensor, about: str, rounding: float = 0) -> None:
    mean = float(gaps.mean())
    each = gaps.double().numpy()
    spread = from_influence(mean, (each - mean) / len(each), np.arange(len(each)), "pairs")
    if abs(mean) <= _NOISE_MARGIN * rounding:
        cause = "that is too near to rounding. Choose runs that differ more, or load the model in float32"
    elif abs(mean) < _LEAST_NET_SHARE * np.abs(each).mean():
        cause = "the pairs' gaps cancel. If they are the two keyings of a question, the runs differ only in bias"
    elif len(each) >= _FEWEST_FOR_INTERVAL and spread.low <= 0 <= spread.high:
        cause = f"over the pairs it is {spread}. Give more pairs, or runs that differ more"
    else:
        return
    raise InputError(f"There is no gap to explain ({about}): {cause}.")


def _rounding(model: Model, states: Tensor, metrics: Sequence[Metric], values: Tensor) -> float:
    """How far a metric moves when the states are jittered by as much as a pass through the model rounds them."""
    jitter = max(torch.finfo(model.module.dtype).eps, 1e-4)
    noise = torch.randn(states.shape, generator=torch.Generator().manual_seed(0))
    return float((measure(model, states * (1 + jitter * noise), metrics) - values).square().mean().sqrt())


def share(parts: Tensor, wholes: Tensor) -> Estimate:
    """The ratio of two means over pairs, with its interval. One pair gives none."""
    part = parts.double().numpy()
    whole = wholes.double().numpy()
    value = float(part.sum() / whole.sum())
    if len(part) == 1:
        return Estimate(value, np.nan, np.nan)
    return from_influence(value, (part - value * whole) / whole.sum(), np.arange(len(part)), "pairs")
