"""Attention over a packed sequence, a tile of queries at a time, each against only the keys on its paths."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from .kernels import is_quicker_widened, onednn, takes_onednn
from .rows import Indices
from .tree import Segment

IMPLEMENTATION = "introspection_probes"
_LONGEST_TILE = 256
_GATHER_COST = 16  # fetching a key costs about as much as scoring it against this many queries
_BY_PRODUCTS = range(150_000, 8_000_000)  # scores of one key head; more would take too much memory
# Arguments that models pass along to attention, and that do not change its result.
_INERT = {
    "cache_position",
    "dropout",
    "encoder_attention_mask",
    "head_mask",
    "logits_to_keep",
    "output_attentions",
    "output_hidden_states",
    "output_router_logits",
    "position_ids",
    "return_dict",
    "sliding_window",  # the mask says the same, and some models give it only there
    "use_cache",
}

Attend = Callable[[Tensor, Tensor, Tensor, int | None, float | None, float | None], Tensor]
current_attend: ContextVar[Attend] = ContextVar("current_attend")


class NotPackable(Exception):
    """The model does something that the packed layout does not reproduce."""


@dataclass(frozen=True)
class _Mask:
    """Stands in for the model's mask. The model hands each layer the one of its kind."""

    window: int | None


def register() -> None:
    from transformers import AttentionInterface, AttentionMaskInterface

    AttentionInterface.register(IMPLEMENTATION, _attention)
    AttentionMaskInterface.register(IMPLEMENTATION, lambda local_size=None, **_: _Mask(local_size))


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    scaling: float | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    strange = [name for name, setting in others.items() if name not in _INERT and setting is not None]
    if others.get("is_causal") is True:
        strange.remove("is_causal")
    if strange:
        raise NotPackable(f"its attention takes {', '.join(strange)}")
    if not isinstance(attention_mask, _Mask):
        raise NotPackable("it builds its own attention mask")
    return current_attend.get()(query, key, value, attention_mask.window, scaling, softcap), None


class Tile:
    """Consecutive queries of the packed sequence, with the nodes that any of them can see."""

    def __init__(self, offset: int, pieces: list[tuple[int, Indices]]) -> None:
        """Each piece is a path, whose positions from `start` on are queries."""
        paths = [path for _, path in pieces]
        keys, first = np.unique(np.concatenate(paths), return_index=True)
        key_positions = np.concatenate([np.arange(len(path)) for path in paths])[first]
        on_path = np.stack([path.take(key_positions, mode="clip") == keys for path in paths])
        query_positions = np.concatenate([np.arange(start, len(path)) for start, path in pieces])
        distance = query_positions[:, None] - key_positions
        own = on_path.repeat([len(path) - start for start, path in pieces], axis=0)
        self.queries = slice(offset, offset + len(query_positions))
        self._keys = keys
        self._distance = np.where(own, distance, -1).astype(np.int32)
        self._prepared: dict[Any, tuple[Tensor, Tensor]] = {}

    def keys_and_mask(self, window: int | None, like: Tensor) -> tuple[Tensor, Tensor]:
        kind = (window, like.device, like.dtype)
        if kind not in self._prepared:
            visible = self._distance >= 0
            keys = self._keys
            if window is not None:
                visible &= self._distance < window
                seen = visible.any(axis=0)
                keys = keys[seen]
                visible = visible[:, seen]
            mask = torch.from_numpy(np.where(visible, np.float32(0), np.float32(-np.inf)))
            self._prepared[kind] = torch.from_numpy(keys).to(like.device), mask.to(like).contiguous()
        return self._prepared[kind]


def tiles(segments: Sequence[Segment], call_cost: int) -> Iterator[Tile]:
    """Cut a packed sequence into tiles. One ends when its masked-out pairs would cost more than starting another."""
    pieces: list[tuple[int, Indices]] = []
    offset = queries = keys = useful = 0
    for segment in segments:
        for start in range(segment.start, segment.stop, _LONGEST_TILE):
            path = np.array(segment.path[: min(start + _LONGEST_TILE, segment.stop)])
            count = len(path) - start
            if pieces:
                previous = pieces[-1][1][: len(path)]
                shared = int(np.count_nonzero(previous == path[: len(previous)]))
                waste = (queries + count) * (keys + len(path) - shared) - useful - count * len(path)
                if waste > call_cost + _GATHER_COST * shared or queries >= 4 * _LONGEST_TILE:
                    yield Tile(offset, pieces)
                    pieces = []
                    offset = offset + queries
                    queries = 0
                    keys = 0
                    useful = 0
                else:
                    keys -= shared
            pieces.append((start, path))
            queries = queries + count
            keys = keys + len(path)
            useful = useful + count * len(path)
    yield Tile(offset, pieces)


def attend_tile(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float | None, cap: float | None
) -> Tensor:
    """`query` is `[1, head, query, dim]`; `key` and `value` are `[key, head, dim]`. Gives `[1, query, head, dim]`."""
    if is_quicker_widened(query):
        return attend_tile(query.float(), key.float(), value.float(), mask.float(), scale, cap).to(query.dtype)
    scale = scale or query.shape[-1] ** -0.5
    pairs = mask.numel() * query.shape[1] // key.shape[1]
    if cap is None and pairs in _BY_PRODUCTS and takes_onednn(query) and not torch.is_grad_enabled():
        return _by_products(query * scale, key, value, mask)
    key = key.transpose(0, 1)[None]
    value = value.transpose(0, 1)[None]
    if cap is None:
        grouped = query.shape[1] != key.shape[1]
        output = torch.nn.functional.scaled_dot_product_attention(
            query, key, value, mask, scale=scale, enable_gqa=grouped
        )
        return output.transpose(1, 2)
    query = rearrange(query, "1 (head group) query dim -> group head query dim", head=key.shape[1])
    scores = query @ key.mT * scale
    weights = (torch.tanh(scores / cap) * cap + mask).softmax(dim=-1, dtype=torch.float32).to(value.dtype)
    return rearrange(weights @ value, "group head query dim -> 1 query (head group) dim")


def _by_products(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """On a large tile, oneDNN's products, a key head at a time, beat torch's fused attention."""
    outputs = []
    for head, group in enumerate(query[0].chunk(key.shape[1])):
        weights = onednn(group.contiguous(), key[:, head].contiguous(), None).add_(mask).softmax(dim=-1)
        outputs.append(onednn(weights, value[:, head].T.contiguous(), None).transpose(0, 1))
    return torch.cat(outputs, dim=1)[None]
