"""Ablation: put zeros, means or the corrupted run's activations in place of some heads' and MLPs' outputs."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from ...drawing.canvas import Drawn, Picture
from ...drawing.shares import draw_against_random
from ...engine.activations import Overwrite
from ...engine.model import Model
from ...errors import InputError, unknown
from ...evidence.intervals import Estimate
from ...trials.interventions import Intervention, Origin
from ...trials.sites import HEADS, MLP_OUT, Site
from ...trials.trial import Trials
from .metric import measure
from .nodes import Node, heads_of, name, read_nodes
from .pairs import Gap, Pair, bind_pairs, measure_gap, share
from .runs import Activations, last_states, record, with_more, within_budget

By = Literal["zero", "mean", "resample"]


def check_options(by: str, randoms: int) -> None:
    if by not in get_args(By):
        raise unknown("ablation", by, get_args(By))
    if not isinstance(randoms, int) or not 1 <= randoms <= 1000:
        raise InputError(f"randoms is a whole number from 1 to 1,000, not {randoms!r}.")


def means(runs: Iterable[Activations]) -> Activations:
    """Two rows for each site: the mean at the first token, whose states are unlike any other's, and over the rest."""
    sums: Activations = {}
    counts = torch.zeros(2)
    for run in runs:
        for site, states in run.items():
            sums[site] = sums.get(site, 0) + torch.stack([states[0].float(), states[1:].float().sum(dim=0)]).cpu()
        counts += torch.tensor([1, len(states) - 1])
    return {site: (total.movedim(0, -1) / counts.clamp(min=1)).movedim(-1, 0) for site, total in sums.items()}


@dataclass(frozen=True, repr=False)
class Ablation(Drawn):
    """`kept` is the share of the gap that is left without the nodes, and `random` has that for random sets."""

    nodes: list[str]
    by: str
    kept: Estimate
    random: list[float]
    gap: Gap
    _intervention: Intervention | None = field(compare=False)

    @property
    def intervention(self) -> Intervention:
        """The same ablation, to put in any other trial."""
        if self._intervention is None:
            raise InputError(
                "Resampling needs a corrupted trial, so it fits no other trial. Ablate by 'mean' or 'zero'."
            )
        return self._intervention

    def figure(self) -> Picture:
        named = ", ".join(self.nodes) if len(self.nodes) <= 8 else f"{len(self.nodes)} nodes"
        return draw_against_random(self.kept, self.random, f"Without {named} ({self.by} ablation)\n{self.gap}")

    def __repr__(self) -> str:
        return f"<Ablation of {len(self.nodes)} nodes by {self.by}: {self.kept.value:z.2f} of the gap is left>"


def ablate(
    model: Model,
    clean: Trials,
    corrupted: Trials,
    metric: Any,
    nodes: Any,
    by: By = "mean",
    *,
    randoms: int = 8,
    seed: int = 0,
) -> Ablation:
    """How much of the gap is left when `nodes` ("9.6", "attn 9", "mlp 9") are ablated in both runs, at all positions.

    Means are taken over the corrupted runs, and "resample" gives each run the corrupted one's activations. The
    control is `randoms` sets of as many other heads and MLPs, from the same range of layers up.
    """
    check_options(by, randoms)
    with model.executing():
        chosen = read_nodes(model, nodes)
        rng = random.Random(seed)
        pairs = bind_pairs(model, clean, corrupted, metric)
        gap = measure_gap(model, pairs)
        sets = [chosen, *(_like(model, chosen, rng) for _ in range(randoms))]
        sites = sorted({site for each in sets for site, _ in each})
        groups = list(within_budget(model, pairs, [len(sites) * len(pair) for pair in pairs]))

        def corrupted_runs(group: list[Pair]) -> list[Activations]:
            return record(model, [pair.corrupted for pair in group], [0] * len(group), sites)

        fixed: list[Overwrite] = []
        if by != "resample":
            values = means(run for group in groups for run in corrupted_runs(group)) if by == "mean" else None
            fixed = [_overwrite(each, values or dict.fromkeys(sites, torch.zeros(1, 1))) for each in sets]
            _label(fixed[0], model, chosen, values)
        left = torch.cat([_gaps_left(model, group, sets, fixed, corrupted_runs) for group in groups])
    kept, *others = (share(column, gap.clean - gap.corrupted) for column in left.T)
    return Ablation(list(map(name, chosen)), by, kept, [each.value for each in others], gap, next(iter(fixed), None))


def _gaps_left(
    model: Model,
    pairs: list[Pair],
    sets: list[list[Node]],
    fixed: list[Overwrite],
    corrupted_runs: Callable[[list[Pair]], list[Activations]],
) -> Tensor:
    """`[pair, set]`."""
    ablations = (
        [fixed] * len(pairs) if fixed else [[_overwrite(each, run) for each in sets] for run in corrupted_runs(pairs)]
    )
    runs = [
        with_more(run, ablation)
        for pair, own in zip(pairs, ablations, strict=True)
        for ablation in own
        for run in (pair.clean, pair.corrupted)
    ]
    metrics = [pair.metric for pair in pairs for _ in range(2 * len(sets))]
    values = measure(model, last_states(model, runs), metrics).view(len(pairs), len(sets), 2)
    return values[..., 0] - values[..., 1]


def _overwrite(nodes: Sequence[Node], values: Activations) -> Overwrite:
    heads: dict[Site, list[int]] = {}
    for site, head in nodes:
        if head is not None:
            heads.setdefault(site, []).append(head)
    shaped = {site: values[site] for site, _ in nodes}
    return Overwrite({site: v[..., None] if site in heads and v.ndim == 2 else v for site, v in shaped.items()}, heads)


def _label(ablation: Overwrite, model: Model, nodes: list[Node], values: Activations | None) -> None:
    """It is handed to the user, so it needs a content to seed samples by, and must know its model."""
    digest = blake2b(b"".join(values[site].numpy().tobytes() for site, _ in nodes) if values else b"", digest_size=6)
    ablation.content = f"{', '.join(map(name, nodes))} {digest.hexdigest()}"
    ablation.origin = Origin(model.name, model.fingerprint, ablation.layer)


def _like(model: Model, nodes: list[Node], rng: random.Random) -> list[Node]:
    """As many heads and as many MLPs, from the lowest of their layers up: others, as far as there are enough."""
    layers = range(min(site.layer for site, _ in nodes), model.n_layers)
    having = {kind: [n for n in layers if kind in model.stack.anatomy[n].kinds] for kind in (HEADS, MLP_OUT)}
    pools: dict[str, list[Node]] = {
        HEADS: [node for layer in having[HEADS] for node in heads_of(model, layer)],
        MLP_OUT: [(Site(layer, MLP_OUT), None) for layer in having[MLP_OUT]],
    }
    drawn = []
    for kind, pool in pools.items():
        shuffled = sorted(rng.sample(pool, len(pool)), key=set(nodes).__contains__)
        drawn += shuffled[: sum(site.kind == kind for site, _ in nodes)]
    return drawn
