"""Activation patching: run the corrupted trial with one clean activation restored, for every activation in turn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
import torch
from torch import Tensor

from ...drawing.canvas import Drawn, Picture
from ...drawing.grids import Grid, draw_grids
from ...engine.activations import Overwrite
from ...engine.model import Model
from ...errors import InputError, unknown
from ...trials.sites import ATTENTION_OUT, HEADS, INPUT, MLP_OUT, OUTPUT, Site
from ...trials.trial import Trials
from .metric import measure
from .pairs import Gap, Pair, bind_pairs, measure_gap
from .runs import last_states, record, token_labels, with_more, within_budget

SITES = {
    "resid": (OUTPUT, "the residual stream"),
    "resid_pre": (INPUT, "the blocks' inputs"),
    "attn": (ATTENTION_OUT, "attention outputs"),
    "mlp": (MLP_OUT, "MLP outputs"),
    "heads": (HEADS, "heads"),
}
_OTHER_NAMES = {
    "resid_post": "resid",
    "out": "resid",
    "in": "resid_pre",
    "attn_out": "attn",
    "mlp_out": "mlp",
    "z": "heads",
}
PARTS = ["where the runs differ", "after that", "the last token"]
MOST_PATCHES = 5_000_000
_PATCHES_AT_ONCE = 8192


@dataclass(frozen=True, repr=False)
class Patching(Drawn):
    """`by_pair` is the metric of each patched run, `[pair, layer, column]`. A column is a head, a token or a part."""

    by_pair: Tensor
    gap: Gap
    over: str
    layers: list[int]
    columns: list[str]
    by_token: bool = field(kw_only=True)

    @property
    def values(self) -> Tensor:
        """The mean metric, `[layer, column]`: what TransformerLens's patching helpers return."""
        return self.by_pair.mean(dim=0)

    @property
    def effects(self) -> Tensor:
        """The share of the gap that each patch recovers, `[layer, column]`."""
        return (self.by_pair - self.gap.corrupted[:, None, None]).mean(dim=0) / self.gap.mean

    def top(self, count: int = 10) -> pd.Series:
        """The largest effects of either sign, by head, or by layer and column."""
        if self.over == "heads":
            index = pd.Index([f"{layer}.{head}" for layer in self.layers for head in self.columns], name="head")
        else:
            columns = [f"{n} {token!r}" for n, token in enumerate(self.columns)] if self.by_token else self.columns
            index = pd.MultiIndex.from_product([self.layers, columns], names=["layer", "position"])
        effects = pd.Series(self.effects.flatten().numpy(), index, name="effect")
        return effects.sort_values(key=abs, ascending=False, kind="stable").head(count)

    def figure(self) -> Picture:
        across = "head" if self.over == "heads" else "token" if self.by_token else "positions restored together"
        grid = Grid(self.effects.numpy(), self.layers, self.columns, across, "share of the gap recovered")
        return draw_grids([grid], f"Patching {SITES[self.over][1]}\n{self.gap}")

    def __repr__(self) -> str:
        return f"<Patching {self.over}: {len(self.layers)} layers by {len(self.columns)}; {self.gap}>"


def patch(
    model: Model,
    clean: Trials,
    corrupted: Trials,
    metric: Any,
    over: str = "resid",
    *,
    layers: Iterable[int] | int | None = None,
    positions: Literal["tokens", "parts"] | None = None,
) -> Patching:
    """Run each corrupted trial with one of the clean trial's activations restored, to see how much of the gap returns.

    The two differ in their prompt, their interventions, or both. `metric` is two answers, a function of the last
    position's logits, or a list with one of these for each pair. `over` is "resid", "resid_pre", "attn" or "mlp", by
    layer and position, or "heads", each at all positions. With `positions="parts"`, three stretches of the prompt are
    each restored at once; that is the default where pairs differ in length.
    """
    over = str(over).lower().rpartition("hook_")[2]
    over = _OTHER_NAMES.get(over, over)
    if over not in SITES:
        raise unknown("site", over, SITES)
    with model.executing():
        sites = [Site(layer, SITES[over][0]) for layer in dict.fromkeys(model.layers(layers))]
        model.stack.require(sites)
        pairs = bind_pairs(model, clean, corrupted, metric)
        columns, by_token = _columns(model, pairs, sites, positions)
        if (count := len(pairs) * len(sites) * len(columns)) > MOST_PATCHES:
            raise InputError(
                f"That is {count:,} patched runs, and the limit is {MOST_PATCHES:,}. "
                "Use fewer pairs or layers, or positions='parts'."
            )
        gap = measure_gap(model, pairs)
        values = gap.corrupted[:, None, None].repeat(1, len(sites), len(columns))
        vectors = [len(sites) * (len(pair) - pair.first_difference() + 4 * len(columns)) for pair in pairs]
        for group in within_budget(model, pairs, vectors):
            reached = [site for site in sites if any(_first_effect(model, pair, site) < len(pair) for pair in group)]
            starts = [pair.first_difference() for pair in group]
            kept = record(model, [pair.clean for pair in group], starts, reached or sites)
            jobs = [
                (pair, (pair.number, row, column), with_more(pair.corrupted, restore))
                for pair, activations in zip(group, kept, strict=True)
                for row, site in enumerate(sites)
                if site in reached
                for column, restore in _patches(model, pair, site, activations[site], by_token)
            ]
            for start in range(0, len(jobs), _PATCHES_AT_ONCE):
                owners, cells, runs = zip(*jobs[start : start + _PATCHES_AT_ONCE], strict=True)
                measured = measure(model, last_states(model, runs), [pair.metric for pair in owners])
                values[tuple(torch.tensor(cells).T)] = measured
    return Patching(values, gap, over, [site.layer for site in sites], columns, by_token=by_token)


def _columns(model: Model, pairs: list[Pair], sites: list[Site], positions: str | None) -> tuple[list[str], bool]:
    if positions not in (None, "tokens", "parts"):
        raise unknown("value of positions", positions, ["tokens", "parts"])
    if sites[0].kind == HEADS:
        if positions:
            raise InputError("A head is restored at all positions at once. Leave `positions` out.")
        return [str(head) for head in range(model.stack.anatomy[sites[0].layer].heads)], False
    lengths = sorted({len(pair) for pair in pairs})
    if positions == "tokens" and len(lengths) > 1:
        raise InputError(
            f"Pairs of {lengths[0]} to {lengths[-1]} tokens have no common positions. Use positions='parts'."
        )
    if positions == "parts" or len(lengths) > 1:
        return PARTS, False
    # Where the pairs have different tokens, the first pair's stands for them, in brackets.
    same = [len(set(tokens)) == 1 for tokens in zip(*(pair.clean.tokens for pair in pairs), strict=True)]
    labels = token_labels(model, pairs[0].clean)
    return [label if shared else f"[{label}]" for label, shared in zip(labels, same, strict=True)], True


def _patches(model: Model, pair: Pair, site: Site, clean: Tensor, by_token: bool) -> Iterator[tuple[int, Overwrite]]:
    """Each column's patch, unless it can change nothing."""
    start = _first_effect(model, pair, site)
    heads: list[dict[Site, list[int]]]
    if site.kind == HEADS:
        heads = [{site: [head]} for head in range(clean.shape[1])]
        spans = [range(len(pair))] * len(heads)
    else:
        spans = [range(position, position + 1) for position in range(len(pair))] if by_token else _parts(pair)
        heads = [{}] * len(spans)
    for column, (span, chosen) in enumerate(zip(spans, heads, strict=True)):
        if max(span.start, start) < span.stop:
            yield column, Overwrite({site: clean}, chosen, pair.first_difference(), max(span.start, start), span.stop)


def _first_effect(model: Model, pair: Pair, site: Site) -> int:
    """A patch does nothing before the first difference, nor before the last token where no attention follows."""
    start = pair.first_difference(site.layer, inside=site.kind != OUTPUT)
    return max(start, len(pair) - 1) if site.layer == model.stack.top and site.kind != INPUT else start


def _parts(pair: Pair) -> list[range]:
    last = len(pair) - 1
    stop = min(max([*(p + 1 for p in pair.changed_tokens[-1:]), *(edit.stop for edit in pair.changed_edits)]), last)
    return [range(stop), range(stop, last), range(last, last + 1)]
