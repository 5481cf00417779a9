"""Where each text's activations lie along directions that are fixed beforehand."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch

from ...backends.interface import Analysis, Captured, Outcome
from ...evidence.intervals import Floats
from ...instruments.probes.features import principal_scores
from ...instruments.probes.labels import Target
from .job import text_items
from .labelled import Texts

_TINY = 1e-30


def projecting(texts: Texts, layer: int, axis: Target | None, components: Sequence[int]) -> Analysis:
    """Projects each text's mean activation on the labels' `axis`, if any, and then on these principal components."""
    items = text_items(texts, "project", "mean", chat=True)
    return Analysis("directions", [layer], [items], partial(_project, axis, components), guides=True)


def projections(table: pd.DataFrame, role: str) -> Floats:
    """What that analysis found in one model, `[text, direction]`."""
    rows = table[(table["stage"] == "project") & (table["role"] == role)]
    return np.array(rows.sort_values("row")["projection"].tolist())


def unit_steps(table: pd.DataFrame, role: str) -> Floats:
    """`[direction, d_model]`: what to add to a text's activations to raise its projection by one."""
    rows = table[(table["stage"] == "direction") & (table["role"] == role)]
    return np.array(rows.sort_values("place")["vector"].tolist())


def _project(axis: Target | None, components: Sequence[int], captured: list[Captured]) -> Outcome:
    activations = captured[0].activations
    (layer,) = activations.layers
    states = activations.layer(layer)
    columns = principal_scores(states, max(components))[:, [number - 1 for number in components]]
    centred = states - states.mean(dim=0)
    directions = columns.T @ centred.double()
    directions /= directions.norm(dim=1, keepdim=True).clip(_TINY)
    if axis:
        direction = axis.tensor()[0] @ centred
        columns = torch.column_stack([centred @ direction, columns])
        directions = torch.vstack([direction, directions])
    steps = directions / directions.square().sum(dim=1, keepdim=True).clip(_TINY)
    return Outcome(
        [[{"layer": layer, "projection": row} for row in columns.tolist()]],
        [{"stage": "direction", "place": place, "vector": step} for place, step in enumerate(steps.tolist())],
    )
