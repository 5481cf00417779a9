"""Really patching a circuit: the clean run, in which every edge outside the circuit carries its ablated value."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...engine.activations import Stateful
from ...trials.sites import Site
from .ablation import By, means
from .graph import Graph
from .metric import measure
from .pairs import Pair
from .runs import Activations, last_states, with_more, within_budget


class _Rewire(Stateful):
    """As each writer runs, what it adds beyond its ablated value is noted against the readers that it is cut from."""

    def __init__(self, graph: Graph, cut: Tensor, sources: Activations, ablated: Activations, start: int) -> None:
        super().__init__([*graph.reads, *(site for site in graph.writes if site not in sources)], start)
        self._graph = graph
        self._cut = cut
        self._ablated = ablated
        self._start = start
        self._sources = sources
        self.excess = torch.empty(len(graph.readers), *sources[graph.sources[0]].shape, device=cut.device)

    def reset(self) -> None:
        self.excess.zero_()
        for source, states in self._sources.items():
            self._note(source, states, slice(None))

    def step(self, site: Site, hidden: Tensor, positions: Sequence[int]) -> Tensor:
        here = slice(positions[0] - self._start, positions[-1] + 1 - self._start)
        if site in self._graph.reads:
            return hidden - self.excess[self._graph.reads[site], here].to(hidden)
        self._note(site, hidden, here)
        return hidden

    def _note(self, site: Site, states: Tensor, here: slice) -> None:
        graph = self._graph
        later = slice(graph.first_reader[site], None)
        change = graph.change(site, states, self._ablated[site][here])
        self.excess[later, here].flatten(1).addmm_(self._cut[graph.writes[site], later].T, change.flatten(1))


class Rewiring:
    """Runs circuits on some pairs. Positions before a pair's first difference are left alone."""

    def __init__(self, graph: Graph, pairs: Sequence[Pair], ablation: By) -> None:
        self._graph = graph
        self._pairs = pairs
        self._ablation = ablation
        if ablation == "mean":
            groups = within_budget(graph.model, pairs, [len(graph.readers) * len(pair) for pair in pairs])
            runs = (graph.outputs([pair.corrupted for pair in group], [0] * len(group)) for group in groups)
            self._means = means(run for group in runs for run in group)

    def metrics(self, circuits: Sequence[Tensor]) -> Tensor:
        """`[pair, circuit]`, for circuits given as masks of the edges that are kept."""
        graph = self._graph
        model = self._graph.model
        cuts = [(graph.edges & ~circuit).float().to(model.device) for circuit in circuits]
        values = []
        for group in within_budget(model, self._pairs, [2 * graph.held(pair) for pair in self._pairs]):
            jobs = [(*each, cut) for each in zip(group, *self._activations(group), strict=True) for cut in cuts]
            for some in within_budget(model, jobs, [graph.held(pair) for pair, *_ in jobs]):
                rewired = [_Rewire(graph, cut, new, old, pair.first_difference()) for pair, new, old, cut in some]
                runs = [with_more(pair.clean, each) for (pair, *_), each in zip(some, rewired, strict=True)]
                states = last_states(model, runs) - torch.stack([each.excess[-1, -1] for each in rewired]).cpu()
                values.append(measure(model, states, [pair.metric for pair, *_ in some]))
        return torch.cat(values).view(len(self._pairs), len(circuits))

    def _activations(self, pairs: list[Pair]) -> tuple[list[Activations], list[Activations]]:
        """For each pair, what the sources add in the clean run, and every writer's ablated value."""
        graph = self._graph
        starts = [pair.first_difference() for pair in pairs]
        sources = graph.outputs([pair.clean for pair in pairs], starts, graph.sources)
        if self._ablation == "mean":
            rows = [torch.arange(start, len(pair)).clamp(max=1) for pair, start in zip(pairs, starts, strict=True)]
            return sources, [{site: mean[own] for site, mean in self._means.items()} for own in rows]
        corrupted = graph.outputs([pair.corrupted for pair in pairs], starts)
        if self._ablation == "zero":
            return sources, [{site: torch.zeros_like(states) for site, states in run.items()} for run in corrupted]
        return sources, corrupted
