"""Direct logit attribution: what each part writes straight to the answer, with the final norm's scale held fixed."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from ...drawing.canvas import Drawn, Picture
from ...drawing.grids import draw_nodes
from ...engine.binding import Binder
from ...engine.kernels import close
from ...engine.model import Model
from ...errors import InputError
from ...trials.sites import ATTENTION_IN, HEADS, INPUT, MLP_OUT, Site
from ...trials.trial import Trials, as_trials
from .metric import Difference, Metric, describe, for_each, measure, spell
from .runs import last_states, record, within_budget


@dataclass(frozen=True, repr=False)
class LogitAttribution(Drawn):
    """Means over the trials, in logits: `heads` is `[layer, head]`, and `mlps` is `[layer]`."""

    heads: Tensor
    mlps: Tensor
    embedding: float
    total: float
    label: str

    @property
    def rest(self) -> float:
        """What biases and interventions write."""
        return self.total - self.embedding - float(self.heads.sum() + self.mlps.sum())

    def top(self, count: int = 10) -> pd.Series:
        parts = {f"{layer}.{n}": value for layer, row in enumerate(self.heads.tolist()) for n, value in enumerate(row)}
        parts |= {f"mlp {layer}": value for layer, value in enumerate(self.mlps.tolist())}
        return pd.Series(parts, name="logits").sort_values(key=abs, ascending=False, kind="stable").head(count)

    def figure(self) -> Picture:
        others = f"embedding {self.embedding:z.2f}, biases and interventions {self.rest:z.2f}"
        title = f"Direct logit attribution\n{self.label}: {self.total:z.2f}; {others}"
        return draw_nodes(self.heads.numpy(), self.mlps.numpy(), "logits", title)

    def __repr__(self) -> str:
        return f"<LogitAttribution: {self.label}, {self.total:z.2f}>"


def logit_attribution(model: Model, trials: Trials, answers: Any) -> LogitAttribution:
    """Split the logit difference of two `answers`, or of each trial's two, among the heads and MLPs.

    >>> logit_attribution(model, "The opposite of hot is", (" cold", " warm"))

    Only direct effects count: what a part adds to the last residual stream, and not what later parts make of it.
    """
    listed = as_trials(trials)
    layers = range(model.n_layers)
    if not listed:
        raise InputError("No trials were given.")
    with model.executing():
        model.stack.require(Site(layer, ATTENTION_IN) for layer in layers)
        binder = Binder(model)
        spelt = [spell(binder, *each) for each in zip(listed, for_each(answers, len(listed)), strict=True)]
        runs = [binder.bind(trial) for trial, _ in spelt]
        metrics = [metric for _, metric in spelt]
        if not all(isinstance(metric, Difference) for metric in metrics):
            raise InputError("Only a logit difference is a sum of parts. Give two answers, not a function.")
        writers = [model.stack.anatomy[layer].head_writer() for layer in layers]
        sites = [Site(0, INPUT), *(Site(layer, kind) for layer in layers for kind in (HEADS, MLP_OUT))]
        sums: dict[Site, Any] = dict.fromkeys(sites, 0.0)
        total = 0.0
        for group in within_budget(model, range(len(runs)), [2 * len(sites)] * len(runs)):
            some = [runs[number] for number in group]
            kept = record(model, some, [len(run.tokens) - 1 for run in some], sites)
            values, directions = _directions(model, last_states(model, some), [metrics[number] for number in group])
            total += float(values.sum())
            for site in sites:
                states = torch.cat([each[site] for each in kept])
                written = writers[site.layer](states, None) if site.kind == HEADS else states
                sums[site] += (written.float().cpu() * directions).sum(dim=(-2, -1)) / len(runs)
    heads, mlps = (torch.stack([sums[Site(layer, kind)] for layer in layers]) for kind in (HEADS, MLP_OUT))
    return LogitAttribution(heads, mlps, float(sums[sites[0]]), total / len(runs), describe(metrics))


def _directions(model: Model, states: Tensor, metrics: list[Metric]) -> tuple[Tensor, Tensor]:
    """Each state's metric, and the direction whose product with the state gives it, apart from a bias.

    A norm removes the gradient's part along the state itself. Putting that back holds the norm's scale fixed, and
    needs no knowledge of the final norm's weights.
    """
    with model.frozen(), torch.inference_mode(False), torch.enable_grad():
        leaves = states.clone().requires_grad_()
        values = measure(model, leaves, metrics)
        (gradients,) = torch.autograd.grad(values.sum(), leaves)
    values = values.detach()
    dtype = model.module.dtype
    shifted, usual = model.stack.unembed(torch.stack([states[0] + states[0].std(), states[0]]).to(dtype))
    radial = states - states.mean(dim=-1, keepdim=True) if close(shifted, usual, dtype) else states
    missing = values - measure(model, torch.zeros_like(states), metrics) - (gradients * states).sum(dim=-1)
    return values, gradients + radial * (missing / radial.square().sum(dim=-1))[:, None]
