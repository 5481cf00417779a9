"""Which cells of a grid to try: all of a small one; of a large one a coarse sample, and then those around the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeVar

T = TypeVar("T")
Place = tuple[int, float]  # a layer and a dose
_COARSE_LAYERS = 10
_COARSE_DOSES = 4


@dataclass(frozen=True)
class Search:
    layers: Sequence[int]
    doses: Sequence[float]
    most_cells: int

    def coarse(self) -> list[Place]:
        layer_step, dose_step = self._steps
        return list(product(_every(self.layers, layer_step), _every(self.doses, dose_step)))

    def around(self, layer: int, dose: float) -> list[Place]:
        """The cells that the coarse sample left out between this one and halfway to its neighbours."""
        layer_step, dose_step = self._steps
        near = product(_near(self.layers, layer, layer_step // 2), _near(self.doses, dose, dose_step // 2))
        return [cell for cell in near if cell != (layer, dose)]

    @property
    def _steps(self) -> tuple[int, int]:
        if len(self.layers) * len(self.doses) <= self.most_cells:
            return 1, 1
        return math.ceil(len(self.layers) / _COARSE_LAYERS), math.ceil(len(self.doses) / _COARSE_DOSES)


def _every(values: Sequence[T], step: int) -> Sequence[T]:
    """One in each `step`, with as few left over at either end as can be."""
    left_over = (len(values) - 1) % step
    return values[(left_over + 1) // 2 :: step]


def _near(values: Sequence[T], value: T, reach: int) -> Sequence[T]:
    place = values.index(value)
    return values[max(place - reach, 0) : place + reach + 1]
