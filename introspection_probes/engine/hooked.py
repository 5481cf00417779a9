"""Rows with a TransformerLens hook. Each runs alone and whole on the bridge, which has every hook point there is."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from ..errors import InputError, unknown
from ..trials.interventions import Hook
from ..trials.sites import OUTPUT, PATTERN, Site
from .rows import OPEN_END, Batch, Choose, Edit, Indices, Layout, Row, has_hook

_AFTER_THE_BLOCKS = re.compile("ln_final|unembed")


def as_hooks(edits: Sequence[Edit]) -> list[tuple[Any, Callable[..., Any]]]:
    """The edits as TransformerLens's `fwd_hooks`."""
    hooks: list[tuple[Any, Callable[..., Any]]] = []
    for edit in edits:
        if isinstance(edit.intervention, Hook):
            hooks.append((edit.intervention.name, edit.intervention.function))
        else:
            hooks += [(str(site), partial(_on_sequences, edit, site)) for site in edit.sites]
    return hooks


def _on_sequences(edit: Edit, site: Site, states: Tensor, hook: Any) -> Tensor | None:
    if site.kind == PATTERN:
        edit.apply(site, rearrange(states, "1 head query key -> query head key"), range(states.shape[2]))
        return None
    where = slice(edit.start, edit.stop if edit.stop < OPEN_END else None)
    return edit.intervention.on_sequences(site, states, where, edit.scale)


class WithHooks:
    """A layout that hands rows with a `Hook` to the bridge, and all others to the usual one."""

    def __init__(self, usual: Layout, bridge: Callable[[], Any], top: int) -> None:
        self._usual = usual
        self._bridge = bridge
        self._top = top
        self.count_states = usual.count_states
        self.forget = usual.forget

    def run(self, rows: Sequence[Row], layers: Sequence[int]) -> Iterator[Batch]:
        hooked, others = _sorted_out(rows)
        for batch in self._usual.run([rows[number] for number in others], layers):
            yield replace(batch, rows=[others[place] for place in batch.rows])
        for number in hooked:
            outputs = self._outputs(list(rows[number].tokens), rows[number].edits, layers)
            yield Batch([number], np.array(rows[number].read), partial(_fetch, outputs))

    def decode(self, rows: Sequence[Row], max_new_tokens: int, choose: Choose) -> None:
        hooked, others = _sorted_out(rows)
        self._usual.decode(
            [rows[number] for number in others],
            max_new_tokens,
            lambda places, states: choose([others[place] for place in places], states),
        )
        for number in hooked:
            tokens = list(rows[number].tokens)
            while True:
                outputs = self._outputs(tokens, rows[number].edits, range(self._top + 1))
                (token,) = choose([number], partial(_fetch, outputs, states=np.array([-1])))
                if token is None:
                    break
                tokens.append(token)

    def _outputs(self, tokens: list[int], edits: Sequence[Edit], layers: Sequence[int]) -> dict[int, Tensor]:
        bridge = self._bridge()
        outputs = {}

        def keep(layer: int, states: Tensor, hook: Any) -> None:
            outputs[layer] = states[0].clone()

        hooks = as_hooks(edits)
        for name, _ in hooks:
            _check_point(bridge, name)
        hooks += [(str(Site(layer, OUTPUT)), partial(keep, layer)) for layer in layers]
        with warnings.catch_warnings():
            # TransformerLens only warns of a hook that did nothing.
            warnings.filterwarnings("error", "run_with_hooks")
            try:
                bridge.run_with_hooks(torch.tensor([tokens], device=bridge.cfg.device), fwd_hooks=hooks)
            except UserWarning as warning:
                raise InputError(f"A hook was not run. {warning}") from None
        return outputs


def _check_point(bridge: Any, name: str | Callable[[str], bool]) -> None:
    points = bridge.hook_dict
    if isinstance(name, str) and name not in points:
        raise unknown("hook point", name, points)
    chosen = [name] if isinstance(name, str) else list(filter(name, points))
    if not chosen:
        raise InputError("The hook's filter matches no hook point of this model.")
    if late := next(filter(_AFTER_THE_BLOCKS.search, chosen), None):
        raise InputError(f"A hook on {late} would be ignored: the engine unembeds by itself. Hook a block instead.")
    if isinstance(name, str) and (flag := bridge._gated_hook_reason(points[name].name)):
        raise InputError(f"{name} is switched off. Call model.bridge.set_{flag}(True) first.")


def _sorted_out(rows: Sequence[Row]) -> tuple[list[int], list[int]]:
    hooked = [has_hook(row.edits) for row in rows]
    return [n for n, has in enumerate(hooked) if has], [n for n, has in enumerate(hooked) if not has]


def _fetch(outputs: dict[int, Tensor], layer: int, states: Indices) -> Tensor:
    return outputs[layer][states]
