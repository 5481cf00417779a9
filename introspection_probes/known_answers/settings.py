"""The settings of a training."""

from typing import Self

from pydantic import Field

from ..design.fields import Doses, Layers
from ..design.injection.settings import injection_layers
from ..design.settings import Options
from ..engine.model import Model

_DEPTHS = (0.33, 0.47, 0.6, 0.73)  # by default it is taught at the middle one of these layers


class Training(Options):
    steps: int = Field(ge=1, le=100_000)
    passages: int = Field(3, ge=1, le=64)
    layers: Layers | None = None
    doses: Doses = (0.5, 1.0)
    rank: int = Field(16, ge=1, le=1024)
    learning_rate: float = Field(5e-4, gt=0, le=1)

    def for_model(self, model: Model) -> Self:
        grid = injection_layers(model, self.layers, depths=_DEPTHS)
        return self.changed(layers=self.layers or (grid[(len(grid) - 1) // 2],))
