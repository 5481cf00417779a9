"""A circuit: the fewest top-ranked edges that keep a share of the gap, tested on other pairs and against chance."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...drawing.canvas import Drawn, Picture
from ...drawing.graph import draw_graph
from ...drawing.interactive import graph_page, notebook_view
from ...engine.model import Model
from ...errors import InputError
from ...evidence.intervals import Estimate
from ...files import new_file
from ...trials.trial import Trials
from .ablation import By, check_options
from .attention import Attention, attention_of
from .attribution import Attribution, attribute_pairs
from .graph import Graph
from .nodes import read_nodes
from .pairs import Pair, bind_pairs, check_gap, measure_gap, share
from .rewiring import Rewiring

MOST_DRAWN = 100
_MOST_QUERIES = 128


@dataclass(frozen=True, repr=False)
class Circuit(Drawn):
    """`faithfulness` is the share of the gap that the edges keep when all others are ablated.

    It is measured on the held-out pairs, as is `random`, which has that of random circuits of the same size. `curve`
    has every size that was tried on the ranking pairs.
    """

    edges: pd.DataFrame
    faithfulness: Estimate
    random: list[float]
    curve: pd.Series
    held_out: int
    ablation: str
    attribution: Attribution
    attention: Attention | None  # of the drawn heads, on the first clean run

    @property
    def heads(self) -> list[str]:
        """The heads that write to an edge of the circuit, strongest first."""
        return _heads(self.edges)

    def __str__(self) -> str:
        kept = f"{self.faithfulness}" if self.held_out > 1 else f"{self.faithfulness.value:z.2f}"
        where = f"{self.held_out} held-out pairs" if self.held_out else "the pairs that ranked them (none held out)"
        return (
            f"{len(self.edges):,} of {len(self.attribution.edges):,} edges keep {kept} of the gap on {where}.\n"
            f"{len(self.random)} random circuits of that size keep {min(self.random):z.2f} to {max(self.random):z.2f}. "
            f"Ablation: {self.ablation}."
        )

    def __repr__(self) -> str:
        return f"<Circuit: {self}>"

    def figure(self, most: int = MOST_DRAWN) -> Picture:
        """The graph of the `most` strongest edges."""
        hidden = f"\nThe {most} strongest edges are drawn." if len(self.edges) > most else ""
        return draw_graph(self.edges.head(most), self.attribution.nodes, f"{self}{hidden}")

    def html(self) -> str:
        """The interactive graph, as a page that needs no network."""
        return self._page

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the interactive graph as .html, or its picture as .svg, .png or .pdf."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            return super().save(path, overwrite)
        with new_file(Path(path), overwrite) as draft:
            draft.write_text(self.html(), "utf-8")

    @cached_property
    def _page(self) -> str:
        seen = self.attention
        patterns = {head: seen[head][-_MOST_QUERIES:].numpy() for head in seen.heads} if seen else {}
        edges = self.edges.head(MOST_DRAWN)
        nodes = self.attribution.nodes
        return graph_page(self.figure(), edges, nodes, seen.tokens if seen else [], patterns)

    def _repr_html_(self) -> str:
        return notebook_view(self.html(), self.figure(), str(self))


def find_circuit(
    model: Model,
    clean: Trials,
    corrupted: Trials,
    metric: Any,
    *,
    keep: float = 0.8,
    ablation: By = "resample",
    held_out: int | None = None,
    steps: int = 5,
    randoms: int = 8,
    seed: int = 0,
) -> Circuit:
    """Rank the edges by attribution, and take the fewest that keep the share `keep` of the gap when really patched.

    It takes the arguments of `patch`. The last `held_out` pairs, by default half, take no part in that choice. On them
    the circuit is tested, beside `randoms` random circuits of its size.
    """
    check_options(ablation, randoms)
    if not 0 < keep < 1:
        raise InputError(f"keep is a share of the gap, above 0 and below 1, not {keep!r}.")
    with model.executing():
        pairs = bind_pairs(model, clean, corrupted, metric)
        ranking, testing = _split(pairs, held_out)
        graph = Graph(model, pairs)
        rng = random.Random(seed)
        attribution = attribute_pairs(graph, ranking, steps)
        tested = measure_gap(model, testing) if testing else attribution.gap

        order = attribution.scores.abs().masked_fill(~graph.edges, -1).flatten().argsort(descending=True, stable=True)
        ranks = order.argsort().view_as(graph.edges)
        on_ranking = Rewiring(graph, ranking, ablation)
        curve = _search(on_ranking, ranks, int(graph.edges.sum()), attribution.gap.clean, keep)
        size = int(curve.index[curve >= keep][0])

        circuits = [ranks < 0, ranks < size, *(_random_circuit(graph, size, rng) for _ in range(randoms))]
        empty, *others = (Rewiring(graph, testing, ablation) if testing else on_ranking).metrics(circuits).T
        check_gap(tested.clean - empty, f"on the held-out pairs, against {ablation} ablation of every edge")
        found, *chance = (share(values - empty, tested.clean - empty) for values in others)
        edges = attribution.edges.head(size)
        heads = _heads(edges.head(MOST_DRAWN))
        attention = attention_of(model, pairs[0].clean, read_nodes(model, heads)) if heads else None
    return Circuit(edges, found, [each.value for each in chance], curve, len(testing), ablation, attribution, attention)


def _heads(edges: pd.DataFrame) -> list[str]:
    return [writer for writer in edges["writer"].unique() if writer[0].isdigit()]


def _split(pairs: list[Pair], held_out: int | None) -> tuple[list[Pair], list[Pair]]:
    count = len(pairs) // 4 * 2 if held_out is None else held_out  # even, so that two keyings stay together
    if not isinstance(count, int) or not 0 <= count < len(pairs):
        raise InputError(f"held_out is a number of pairs, from 0 to {len(pairs) - 1}, not {held_out!r}.")
    ranking = pairs[: len(pairs) - count]
    testing = pairs[len(pairs) - count :]
    seen = {(pair.clean.digest(), pair.corrupted.digest()): pair.number for pair in ranking}
    for pair in testing:
        if (earlier := seen.get((pair.clean.digest(), pair.corrupted.digest()))) is not None:
            raise InputError(f"Pair {pair.number} is held out, but is the same as pair {earlier}. Remove one of them.")
    return ranking, testing


def _search(rewiring: Rewiring, ranks: Tensor, total: int, clean: Tensor, keep: float) -> pd.Series:
    """Faithfulness by size. Sizes double until one keeps enough, and the last doubling is then narrowed to one edge."""
    empty = rewiring.metrics([ranks < 0])[:, 0]
    check_gap(clean - empty, "against ablating every edge")
    kept = {0: 0.0, total: 1.0}

    def attempt(sizes: Sequence[int]) -> None:
        values = rewiring.metrics([ranks < size for size in sizes])
        kept.update(zip(sizes, ((values.mean(dim=0) - empty.mean()) / (clean - empty).mean()).tolist(), strict=True))

    while True:
        high = min(size for size, value in kept.items() if value >= keep)
        low = max(size for size in kept if size < high)
        if high - low == 1:
            return pd.Series(kept, name="faithfulness").sort_index().rename_axis("edges")
        doubled = [size for size in (max(2 * low, 1) << power for power in range(4)) if size < high]
        attempt(doubled or sorted(set(np.linspace(low, high, 4).astype(int).tolist()) - set(kept)))


def _random_circuit(graph: Graph, size: int, rng: random.Random) -> Tensor:
    """Random paths from the logits back to a source. Edges drawn one by one would seldom join up, and fail for that."""
    circuit = torch.zeros_like(graph.edges).numpy()
    count = 0
    choices = [np.flatnonzero(column) for column in graph.edges.T.numpy()]
    for _ in range(20 * size):
        reader: int | None = len(graph.readers) - 1
        while reader is not None and count < size:
            writer = rng.choice(choices[reader])
            count += not circuit[writer, reader]
            circuit[writer, reader] = True
            reader = graph.fed_by[writer]
    # In a nearly full graph, paths seldom find the last few edges.
    unused = np.flatnonzero(graph.edges.numpy() & ~circuit).tolist()
    circuit.flat[rng.sample(unused, size - count)] = True
    return torch.from_numpy(circuit)
