"""Each block's keys, values and outputs, by node."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor

Part = Literal["key", "value", "output"]


class Store:
    """Pools are made on first use, on the device where their contents were computed."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.needed = 0  # slots; above the capacity only for rows that are nearly as long
        self._pools: dict[tuple[Part, int], Tensor] = {}

    @property
    def bytes_per_node(self) -> int:
        return sum(pool[0].nbytes for pool in self._pools.values())

    def clear(self) -> None:
        self._pools.clear()

    def write(self, part: Part, layer: int, nodes: Tensor, values: Tensor) -> None:
        pool = self._pools.get((part, layer))
        if pool is None or len(pool) < self.needed:
            old = pool
            pool = self._new_pool(values)
            if old is not None:
                pool[: len(old)] = old
            self._pools[part, layer] = pool
        pool.index_copy_(0, nodes.to(pool.device), values)

    def read(self, part: Part, layer: int, nodes: Tensor) -> Tensor:
        pool = self._pools[part, layer]
        return pool.index_select(0, nodes.to(pool.device))

    def _new_pool(self, like: Tensor) -> Tensor:
        room = self.capacity if self.needed <= self.capacity else math.ceil(1.25 * self.needed)
        if like.is_cpu and not torch.is_grad_enabled():
            # Untouched pages cost nothing, so take the whole capacity. Numpy asks for huge pages, which fill faster.
            memory = torch.from_numpy(np.empty(room * like[0].nbytes, dtype=np.uint8))
            return memory.view(like.dtype).view(room, *like.shape[1:])
        return like.new_empty((min(2 * self.needed, room), *like.shape[1:]))
