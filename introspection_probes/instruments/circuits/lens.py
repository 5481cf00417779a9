"""The logit lens: what the model would say if each layer were its last."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...drawing.canvas import Drawn, Picture
from ...drawing.grids import Grid, draw_grids
from ...engine.binding import Binder
from ...engine.model import Model
from ...engine.readouts import next_token_logprobs
from ...trials.sites import OUTPUT, Site
from .metric import describe, for_each, measure, spell
from .runs import one_trial, record, token_labels

_MOST_WRITTEN_COLUMNS = 14


@dataclass(frozen=True, repr=False)
class Lens(Drawn):
    """Each is `[layer, position]`: the likeliest next token and its probability, or else the metric's `values`.

    `residual` is the stream itself, `[layer, position, d_model]`.
    """

    tokens: list[str]
    residual: Tensor
    values: Tensor
    words: list[list[str]] | None
    label: str

    def figure(self) -> Picture:
        layers = range(len(self.values))
        if self.words is None:
            return draw_grids([Grid(self.values.numpy(), layers, self.tokens, "token", self.label)], "Logit lens")
        last = slice(-_MOST_WRITTEN_COLUMNS, None)
        values = self.values[:, last].numpy()
        words = [row[last] for row in self.words]
        grid = Grid(values, layers, self.tokens[last], "token", self.label, signed=False, reach=1.0, texts=words)
        some = f", at the last {values.shape[1]} of {len(self.tokens)}" if values.shape[1] < len(self.tokens) else ""
        return draw_grids([grid], f"Logit lens: the likeliest next token{some}")

    def __repr__(self) -> str:
        return f"<Lens: {len(self.values)} layers by {len(self.tokens)} tokens, {self.label}>"


def logit_lens(model: Model, trial: Any, metric: Any = None) -> Lens:
    """Put every layer's output at every position through the final norm and the unembedding.

    With a `metric`, as `patch` takes it, that is read in place of the likeliest token.
    """
    with model.executing():
        binder = Binder(model)
        trial = one_trial(trial)
        if metric is not None:
            trial, metric = spell(binder, trial, *for_each(metric, 1))
        run = binder.bind(trial)
        (kept,) = record(model, [run], [0], [Site(layer, OUTPUT) for layer in range(model.n_layers)])
        residual = torch.stack(list(kept.values()))
        tokens = token_labels(model, run)
        states = residual.flatten(0, 1)
        shape = residual.shape[:2]
        if metric is not None:
            values = measure(model, states, [metric] * len(states))
            return Lens(tokens, residual, values.view(shape), None, describe([metric]))
        parts = states.to(model.module.dtype).split(model.budget.logit_rows(model.stack.vocabulary))
        best = [next_token_logprobs(model, part).max(dim=-1) for part in parts]
    logprobs, ids = (torch.cat(each).view(shape).cpu() for each in zip(*best, strict=True))
    words = {token: model.tokenizer.decode([token]) for token in ids.unique().tolist()}
    return Lens(
        tokens, residual, logprobs.exp(), [[words[token] for token in row] for row in ids.tolist()], "probability"
    )
