"""Running bound trials with further interventions, and keeping their activations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from torch import Tensor

from ...engine.activations import AtSites, Record
from ...engine.binding import Bound
from ...engine.capture import read_states
from ...engine.model import Model
from ...engine.rows import OPEN_END, Edit, Row
from ...errors import InputError
from ...trials.sites import OUTPUT, Site
from ...trials.trial import Trial, as_trials

T = TypeVar("T")
Activations = dict[Site, Tensor]


def with_more(bound: Bound, intervention: AtSites) -> Bound:
    start = intervention.start
    stop = OPEN_END if intervention.stop is None else intervention.stop
    assert isinstance(start, int) and isinstance(stop, int)
    return Bound(bound.tokens, (*bound.edits, Edit(intervention, intervention.layer, start, stop)))


def last_states(model: Model, runs: Sequence[Bound], grad: bool = False, layer: int | None = None) -> Tensor:
    """The last token's states, `[run, d_model]`: by default the top layer's, from which the answers are read."""
    rows = [Row(run.tokens, run.edits, range(len(run.tokens) - 1, len(run.tokens))) for run in runs]
    return read_states(model, rows, [model.stack.top if layer is None else layer], grad=grad)[:, 0]


def record(model: Model, runs: Sequence[Bound], starts: Sequence[int], sites: Sequence[Site]) -> list[Activations]:
    """Each run's activations from its start on, after its own interventions. The sites are all outputs, or none is."""
    model.stack.require(sites)
    layers = [site.layer for site in sites]
    if sites[0].kind == OUTPUT:
        rows = [Row(run.tokens, run.edits, range(at, len(run.tokens))) for run, at in zip(runs, starts, strict=True)]
        states = read_states(model, rows, layers, each_token=True).split([len(row.read) for row in rows])
        return [dict(zip(sites, each.unbind(1), strict=True)) for each in states]
    records = [Record(sites, start) for start in starts]
    last_states(model, list(map(with_more, runs, records)), layer=max(layers))
    return [each.kept() for each in records]


def within_budget(model: Model, items: Iterable[T], vectors: Iterable[int]) -> Iterator[list[T]]:
    """Groups of items that fit the memory budget, if each holds this many vectors of the model's width."""
    group: list[T] = []
    size = 0
    for item, count in zip(items, vectors, strict=True):
        if group and (size + count) * model.d_model * 4 > model.budget.total // 2:
            yield group
            group = []
            size = 0
        group.append(item)
        size += count
    if group:
        yield group


def one_trial(trial: Any) -> Trial:
    listed = as_trials(trial)
    if len(listed) != 1:
        raise InputError(f"This takes one trial, not {len(listed)}.")
    return listed[0]


def token_labels(model: Model, run: Bound) -> list[str]:
    return [model.tokenizer.decode([token], clean_up_tokenization_spaces=False) for token in run.tokens]
