"""Attribution patching with integrated gradients: every edge's effect, estimated from a few backward passes.

An edge's score is the change in what its writer adds, times the gradient of the metric at its reader. The gradient is
averaged over points on the way from the corrupted run's sources to the clean run's (Hanna, Pezzelle and Belinkov 2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from ...drawing.canvas import Drawn, Picture
from ...drawing.grids import draw_nodes
from ...engine.activations import AtSites
from ...engine.model import Model
from ...errors import InputError
from ...trials.sites import HEADS, MLP_OUT, Site
from ...trials.trial import Trials
from .graph import Graph
from .metric import measure
from .pairs import Gap, Pair, bind_pairs, measure_gap
from .runs import Activations, last_states, with_more, within_budget

_KEPT_FOR_BACKWARD = 24  # vectors for each reader and position


@dataclass(frozen=True, repr=False)
class Attribution(Drawn):
    """Estimated shares of the gap. `scores` is `[writer, reader]`, `heads` is `[layer, head]` and `mlps` `[layer]`."""

    scores: Tensor
    edges: pd.DataFrame
    nodes: pd.Series
    heads: Tensor
    mlps: Tensor
    completeness: float  # the sources' scores together: 1 if there were enough steps
    gap: Gap

    def figure(self) -> Picture:
        title = f"Attribution patching; the sources' scores sum to {self.completeness:z.2f}\n{self.gap}"
        return draw_nodes(self.heads.numpy(), self.mlps.numpy(), "estimated share of the gap", title)

    def __repr__(self) -> str:
        return f"<Attribution: {len(self.nodes)} nodes, {len(self.edges):,} edges; {self.gap}>"


def attribute(model: Model, clean: Trials, corrupted: Trials, metric: Any, *, steps: int = 5) -> Attribution:
    """Estimate the share of the gap that each node and each edge carries. It takes the arguments of `patch`.

    `steps` is the number of points at which gradients are taken. With 0, the only one is the corrupted run: that is
    plain attribution patching.
    """
    with model.executing():
        pairs = bind_pairs(model, clean, corrupted, metric)
        return attribute_pairs(Graph(model, pairs), pairs, steps)


def attribute_pairs(graph: Graph, pairs: Sequence[Pair], steps: int) -> Attribution:
    if not isinstance(steps, int) or not 0 <= steps <= 1000:
        raise InputError(f"steps is a whole number from 0 to 1,000, not {steps!r}.")
    model = graph.model
    gap = measure_gap(graph.model, pairs)
    points = [(step + 0.5) / steps for step in range(steps)] or [0.0]
    scores = torch.zeros(graph.edges.shape)
    for group in within_budget(model, pairs, [6 * graph.held(pair) for pair in pairs]):
        starts = [pair.first_difference() for pair in group]
        outputs = graph.outputs([*(pair.clean for pair in group), *(pair.corrupted for pair in group)], starts * 2)
        both = list(zip(outputs[: len(group)], outputs[len(group) :], strict=True))
        ways = [{site: graph.change(site, new[site], old[site])[0] for site in graph.sources} for new, old in both]
        for (new, old), gradients in zip(both, _mean_gradients(graph, group, ways, points), strict=True):
            for site, writers in graph.writes.items():
                later = slice(graph.first_reader[site], None)
                change = graph.change(site, new[site], old[site]).flatten(1)
                scores[writers, later] += (change @ gradients[later].flatten(1).T).cpu()
    if not scores.isfinite().all():
        raise InputError(f"The gradients overflowed in {model.dtype}. Load the model in float32.")
    return _summarise(graph, scores / (len(pairs) * gap.mean), gap)


class _Listener(AtSites):
    """Moves the sources part of the way, and adds a zero to what each reader reads, to take its gradient."""

    def __init__(self, graph: Graph, moves: Activations, start: int) -> None:
        super().__init__([*moves, *graph.reads], start)
        self._reads = graph.reads
        self._moves = moves
        self._start = start
        self.zeros: list[tuple[int, slice, Tensor]] = []

    def change_at(self, site: Site, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        here = slice(positions[0] - self._start, positions[-1] + 1 - self._start)
        if site in self._moves:
            return hidden + self._moves[site][here].to(hidden)
        zero = torch.zeros_like(hidden, requires_grad=True)
        self.zeros.append((self._reads[site], here, zero))
        return hidden + zero


def _mean_gradients(graph: Graph, pairs: list[Pair], ways: list[Activations], points: list[float]) -> list[Tensor]:
    """For each pair, `[reader, position, d_model]`. Each row has a listener of its own, so rows share no gradient."""
    model = graph.model
    beyond = Site(graph.model.n_layers, graph.sources[0].kind)
    totals = [torch.zeros(len(graph.readers), *way[graph.sources[0]].shape, device=model.device) for way in ways]
    jobs = [(number, point) for number in range(len(pairs)) for point in points]
    for group in within_budget(model, jobs, [_KEPT_FOR_BACKWARD * graph.held(pairs[number]) for number, _ in jobs]):
        own = [pairs[number] for number, _ in group]
        moves = [{site: point * way for site, way in ways[number].items()} for number, point in group]
        listeners = [_Listener(graph, move, pair.first_difference()) for pair, move in zip(own, moves, strict=True)]
        with model.frozen(), torch.inference_mode(False), torch.enable_grad():
            states = last_states(model, [with_more(p.corrupted, x) for p, x in zip(own, listeners, strict=True)], True)
            at_logits = torch.zeros_like(states, requires_grad=True)
            if beyond in graph.sources:
                states = states + torch.stack([move[beyond][-1] for move in moves]).cpu()
            total = measure(model, states + at_logits, [pair.metric for pair in own]).sum()
            if not total.requires_grad:
                raise InputError("The metric has no gradient. It must return a tensor, without .item() or .detach().")
            zeros = [zero for listener in listeners for _, _, zero in listener.zeros]
            last, *inner = torch.autograd.grad(total, [at_logits, *zeros], materialize_grads=True)
        gradients = iter(inner)
        for (number, _), listener, gradient in zip(group, listeners, last, strict=True):
            totals[number][-1, -1] += gradient.to(model.device)
            for reader, here, _ in listener.zeros:
                totals[number][reader, here] += next(gradients).to(model.device)
    return [total / len(points) for total in totals]


def _summarise(graph: Graph, scores: Tensor, gap: Gap) -> Attribution:
    writers, readers = graph.edges.nonzero().T.numpy()
    edges = pd.DataFrame(
        {
            "writer": pd.Index(graph.writers)[writers],
            "reader": pd.Index(graph.readers)[readers],
            "score": scores[graph.edges].numpy(),
        }
    ).sort_values("score", key=abs, ascending=False, kind="stable", ignore_index=True)
    totals = scores.sum(dim=1)
    model = graph.model
    nodes = pd.Series(totals.numpy(), graph.writers, name="score").sort_values(key=abs, ascending=False, kind="stable")
    heads = torch.zeros(model.n_layers, model.stack.anatomy[-1].heads)
    mlps = torch.zeros(model.n_layers)
    for block in graph.blocks:
        heads[block] = totals[graph.writes[Site(block, HEADS)]]
        mlps[block] = totals[graph.writes[Site(block, MLP_OUT)]]
    completeness = sum(float(totals[graph.writes[site]]) for site in graph.sources)
    return Attribution(scores, edges, nodes, heads, mlps, completeness, gap)
