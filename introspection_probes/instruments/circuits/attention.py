"""Attention patterns, under a trial's interventions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...drawing.canvas import Drawn, Picture
from ...drawing.grids import Grid, draw_grids
from ...engine.binding import Binder, Bound
from ...engine.model import Model
from ...errors import InputError, unknown
from ...trials.sites import HEADS, PATTERN, Site
from .nodes import Node, name, read_nodes
from .runs import one_trial, record, token_labels

MOST_WEIGHTS = 2**30
_MOST_WHOLE = 4
_LONGEST_WHOLE = 32
_MOST_ROWS = 30


@dataclass(frozen=True, repr=False)
class Attention(Drawn):
    """`patterns` is `[head, query, key]`. With `tokens` and `heads`, it is what circuitsvis takes."""

    patterns: Tensor
    heads: list[str]
    tokens: list[str]

    def __getitem__(self, head: str) -> Tensor:
        if head not in self.heads:
            raise unknown("head", head, self.heads)
        return self.patterns[self.heads.index(head)]

    def figure(self) -> Picture:
        """Whole patterns of a few heads on a short prompt; otherwise, where each head looks from the last token."""
        if len(self.heads) <= _MOST_WHOLE and len(self.tokens) <= _LONGEST_WHOLE:
            shown: Any = {"down": "query", "signed": False, "reach": 1.0}
            grids = [
                Grid(self[h].numpy(), self.tokens, self.tokens, "token", "attention", h, **shown) for h in self.heads
            ]
            return draw_grids(grids, "Attention patterns")
        # A head with nothing to do rests on the first token.
        rows = self.patterns[:, -1, 0].argsort(stable=True)[:_MOST_ROWS].sort().values.tolist()
        some = f": the {len(rows)} heads that rest least on the first" if len(rows) < len(self.heads) else ""
        weights = self.patterns[rows, -1].numpy()
        heads = [self.heads[row] for row in rows]
        reach = float(weights[:, 1:].max(initial=1e-6))
        grid = Grid(weights, heads, self.tokens, "token", "attention", down="head", signed=False, reach=reach)
        return draw_grids([grid], f"Attention from the last token{some}")

    def __repr__(self) -> str:
        return f"<Attention: {len(self.heads)} heads on {len(self.tokens)} tokens>"


def attention(model: Model, trial: Any, heads: Any = None) -> Attention:
    """The patterns of `heads` ("9.6", or "attn 9" for a layer's), by default all, while the model reads a trial.

    >>> attention(model, "When John and Mary went to the store, John gave a drink to", ["9.9"])
    """
    with model.executing():
        if heads is None:
            heads = [f"attn {n}" for n, block in enumerate(model.stack.anatomy) if HEADS in block.kinds] or "attn 0"
        return attention_of(model, Binder(model).bind(one_trial(trial)), read_nodes(model, heads))


def attention_of(model: Model, run: Bound, nodes: Sequence[Node]) -> Attention:
    if mlps := [name(node) for node in nodes if node[1] is None]:
        raise InputError(f"{mlps[0]} has no attention pattern. Name heads, such as '9.6' or 'attn 9'.")
    layers = sorted({site.layer for site, _ in nodes})
    if (count := len(layers) * model.stack.anatomy[layers[0]].heads * len(run.tokens) ** 2) > MOST_WEIGHTS:
        raise InputError(f"These layers have {count:,} attention weights; the limit is {MOST_WEIGHTS:,}. Name fewer.")
    with model.showing_attention():
        (kept,) = record(model, [run], [0], [Site(layer, PATTERN) for layer in layers])
    if len(kept) < len(layers):
        raise InputError(f"{model.name} does not give out its attention weights.")
    patterns = torch.stack([kept[Site(site.layer, PATTERN)][:, head] for site, head in nodes])
    return Attention(patterns.float().cpu(), list(map(name, nodes)), token_labels(model, run))
