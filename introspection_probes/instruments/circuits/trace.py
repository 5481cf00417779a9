"""The trace of an injected vector: how much of it is present at each later layer and position."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...drawing.canvas import Drawn, Picture
from ...drawing.grids import Grid, draw_grids
from ...engine.binding import Binder, Bound
from ...engine.model import Model
from ...errors import InputError
from ...trials.interventions import Inject
from ...trials.sites import OUTPUT, Site
from .runs import one_trial, record, token_labels


@dataclass(frozen=True, repr=False)
class Trace(Drawn):
    """Both are `[layer, position]`, and compare the stream with the same trial's without the injection.

    `present` is the change along the vector, as a multiple of what was injected. `change` is the size of the whole
    change, as a share of the state's own norm.
    """

    present: Tensor
    change: Tensor
    tokens: list[str]
    layer: int

    def figure(self) -> Picture:
        layers = range(self.layer, len(self.present))
        present = self.present[self.layer :].numpy()
        change = self.change[self.layer :].numpy()
        # What reaches later tokens is a small part of what stays in the span, so the scales are logarithmic.
        grids = [
            Grid(present, layers, self.tokens, "token", "times the injected", "along the vector", compressed=True),
            Grid(
                change, layers, self.tokens, "token", "share of the norm", "any change", signed=False, compressed=True
            ),
        ]
        return draw_grids(grids, f"The trace of an injection at layer {self.layer}")

    def __repr__(self) -> str:
        return f"<Trace from layer {self.layer}, over {len(self.tokens)} tokens>"


def trace(model: Model, trial: Any) -> Trace:
    """Follow the vector of the trial's one `Inject`. Its other interventions are made in both runs.

    >>> trace(model, Trial(prompt, Inject(vectors["ocean", 12], 12, dose=0.5)))
    """
    with model.executing():
        run = Binder(model).bind(one_trial(trial))
        injections = [edit for edit in run.edits if isinstance(edit.intervention, Inject)]
        if len(injections) != 1:
            raise InputError(f"A trace follows one Inject, but the trial has {len(injections)}.")
        (edit,) = injections
        vector = edit.apply(edit.sites[0], torch.zeros(1, model.d_model), [edit.start])[0].detach()
        if not vector.any():
            raise InputError("The injected vector is zero, so there is nothing to trace.")
        sham = Bound(run.tokens, tuple(other for other in run.edits if other is not edit))
        sites = [Site(layer, OUTPUT) for layer in range(model.n_layers)]
        injected, usual = (torch.stack(list(kept.values())) for kept in record(model, [run, sham], [0, 0], sites))
    difference = injected - usual
    present = difference @ vector / vector.square().sum()
    change = difference.norm(dim=-1) / usual.norm(dim=-1)
    return Trace(present, change, token_labels(model, run), edit.layer)
