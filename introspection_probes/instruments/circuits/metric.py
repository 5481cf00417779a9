"""What is measured on a run: a logit difference between two answers, or the user's function of the logits."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from ...engine.binding import Binder
from ...engine.model import Model
from ...engine.readouts import spell_answers
from ...errors import InputError, excerpt
from ...trials.trial import Trial

_FORMS = "two answers such as (' Mary', ' John'), a function of the logits, or a list with one of these for each pair"


@dataclass(frozen=True)
class Difference:
    """The log-odds of one set of tokens against another: with one token in each, their logit difference."""

    first: tuple[int, ...]
    second: tuple[int, ...]
    label: str


Metric = Difference | Callable[[Tensor], Tensor]


def for_each(metric: Any, count: int) -> list[Any]:
    """One metric for each of `count` pairs, from one for all or a list."""
    given = metric.tolist() if hasattr(metric, "tolist") else metric
    if callable(given) or _is_two_answers(given):
        return [given] * count
    if not isinstance(given, list | tuple) or not all(callable(each) or _is_two_answers(each) for each in given):
        raise InputError(f"The metric is {_FORMS}; got {excerpt(repr(metric))}.")
    if len(given) != count:
        raise InputError(
            f"There are {len(given)} metrics for {count} pairs. Several spellings of an answer go in a set."
        )
    return list(given)


def _is_two_answers(given: Any) -> bool:
    def is_answer(answer: Any) -> bool:
        return isinstance(answer, str | Integral | Set) or (isinstance(answer, list) and len(answer) == 1)

    return isinstance(given, list | tuple) and len(given) == 2 and all(map(is_answer, given))


def spell(binder: Binder, trial: Trial, metric: Any) -> tuple[Trial, Metric]:
    """The metric in tokens, and the trial without any trailing spaces that went to the answers."""
    if callable(metric):
        return trial, metric
    sides = [sorted(answer, key=repr) if isinstance(answer, Set) else [answer] for answer in metric]
    if not all(sides):
        raise InputError("An answer is an empty set. Give it at least one spelling.")
    answers: list[Any] = [[answer] if isinstance(answer, Integral) else answer for side in sides for answer in side]
    trial, spelt = spell_answers(binder, trial, answers)
    decode = binder.prompter.tokenizer.decode
    for answer, tokens in zip(answers, spelt, strict=True):
        if len(tokens) > 1:
            raise InputError(
                f"A logit difference needs answers of one token, but {answer!r} is {[decode([t]) for t in tokens]}. "
                "Choose another answer or spelling, or give its first token's id."
            )
    first, second = (
        tuple(dict.fromkeys(t for (t,) in part)) for part in (spelt[: len(sides[0])], spelt[len(sides[0]) :])
    )
    if both := set(first) & set(second):
        raise InputError(f"Both answers hold the token {decode([both.pop()])!r}. They must differ.")
    return trial, Difference(first, second, f"{decode(first[:1])!r} over {decode(second[:1])!r}")


def measure(model: Model, states: Tensor, metrics: Sequence[Metric]) -> Tensor:
    """Each top-layer state's own metric, `[state]`. It is differentiable."""
    states = states.to(model.module.dtype)
    step = model.budget.logit_rows(model.stack.vocabulary)
    parts = [_measure(model, states[n : n + step], metrics[n : n + step]) for n in range(0, len(states), step)]
    return torch.cat([torch.empty(0), *parts])


def _measure(model: Model, states: Tensor, metrics: Sequence[Metric]) -> Tensor:
    differences = [metric for metric in metrics if isinstance(metric, Difference)]
    tokens = sorted({token for metric in set(differences) for token in (*metric.first, *metric.second)})
    narrow = len(differences) == len(metrics)
    logits = model.stack.unembed(states, tokens if narrow else None)
    column = {token: place if narrow else token for place, token in enumerate(tokens)}
    rows: dict[Metric, list[int]] = {}
    for row, metric in enumerate(metrics):
        rows.setdefault(metric, []).append(row)
    values = torch.empty(len(states))
    for metric, own in rows.items():
        if isinstance(metric, Difference):
            sides = [
                logits[own][:, [column[t] for t in side]].logsumexp(dim=1) for side in (metric.first, metric.second)
            ]
            values[own] = (sides[0] - sides[1]).cpu()
        else:
            values[own] = torch.stack([_call(metric, row) for row in logits[own]])
    return values


def _call(metric: Callable[[Tensor], Tensor], logits: Tensor) -> Tensor:
    shape = "It gets one run's logits at the last position, [1, 1, vocabulary], and gives one finite number."
    try:
        value = torch.as_tensor(metric(logits[None, None]))
    except (IndexError, RuntimeError, TypeError) as error:
        raise InputError(f"The metric failed: {error}. {shape}") from error
    if value.numel() != 1 or not value.isfinite().all():
        raise InputError(f"The metric gave {excerpt(repr(value))}. {shape}")
    return value.reshape(()).float().cpu()


def describe(metrics: Sequence[Metric]) -> str:
    labels = {metric.label if isinstance(metric, Difference) else "the metric" for metric in metrics}
    return labels.pop() if len(labels) == 1 else "the metric" if "the metric" in labels else "logit difference"
