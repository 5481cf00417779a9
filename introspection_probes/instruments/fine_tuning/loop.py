"""The training loop, which keeps a checkpoint and resumes from it."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ...engine.adapters import FORMAT_VERSION
from ...errors import InputError
from ...seals import Damaged
from ..tensor_file import read_tensors, write_tensors
from .trainer import Example, Trainer

SECONDS_BETWEEN_CHECKPOINTS = 20
_FORMAT = "introspection-probes/checkpoint"
_RISING = 0.05  # the share of the steps over which the learning rate rises

History = list[dict[str, float]]


def fit(
    trainer: Trainer,
    history: History,
    examples: Callable[[int], Sequence[Example]],
    steps: int,
    rate: float,
    checkpoint: Path,
    after_step: Callable[[float, Sequence[Example], list[float]], Mapping[str, float]],
) -> None:
    """Take the steps that `history` lacks. `after_step` gets the loss and its parts, and gives more to record."""
    saved = time.monotonic()
    for step in range(len(history), steps):
        taught = examples(step)
        whole, each = trainer.step(taught, rate * _schedule(step, steps))
        history.append({"step": step + 1, "loss": whole, **after_step(whole, taught, each)})
        if time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS or step + 1 == steps:
            write_tensors(checkpoint, _FORMAT, FORMAT_VERSION, trainer.state(), {"losses": history}, True)
            saved = time.monotonic()


def resume(trainer: Trainer, checkpoint: Path) -> History:
    try:
        state, details = read_tensors(checkpoint, _FORMAT, FORMAT_VERSION)
    except Damaged:  # or not there yet: either way the training starts from its first step
        return []
    if details is None:
        raise InputError(f"{checkpoint} is not a checkpoint of this training. Remove it to start again.")
    trainer.restore(state)
    return details["losses"]


def _schedule(step: int, steps: int) -> float:
    """A short rise, a plateau, and a fall over the last third."""
    return min((step + 1) / math.ceil(_RISING * steps), 1, 3 * (steps - step) / steps)
