"""What a run would take, from the distinct states that it needs and this machine's measured rate."""

import time
from array import array
from dataclasses import dataclass

import numpy as np

from ...engine.capture import read_states
from ...engine.model import Model
from ...engine.rows import Row
from ...escapes import escaped
from ...trials.requests import Item, Request
from .answers import engine_rows

# Set by hand, and checked against default runs and an audit.
_DECODING_PENALTY = 2  # a generated token costs about this many prompt tokens, because its batches are narrow
_BESIDE_THE_BLOCKS = 1.15  # longer attention, and the unembedding
_SECONDS_A_TRIAL = 0.001  # outside the model
_SECONDS_A_MODEL = 3  # to load it, judge and draw
_TIMED_TOKENS = 64


@dataclass(frozen=True, repr=False)
class Forecast:
    """What a run would take. `prompt` is one of its prompts, with the injected tokens between ⟦ and ⟧."""

    prompt: str
    trials: dict[str, int]
    seconds: float
    weights_gb: float
    working_gb: float

    def __repr__(self) -> str:
        steps = "\n".join(f"  {count:>7,}  {title}" for title, count in self.trials.items())
        return escaped(
            f"A prompt, with any injected tokens between ⟦ and ⟧:\n\n{self.prompt}\n\n"
            f"Trials: {sum(self.trials.values()):,}\n{steps}\n"
            f"Time: about {duration(self.seconds)}; the lower the layer of an injection, the longer it takes\n"
            f"Memory: {self.weights_gb:.2f} GB of weights, and up to {self.working_gb:.2f} GB for the engine"
        )


def duration(seconds: float) -> str:
    return f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"


def states_a_second(model: Model) -> float:
    """Of (token, block) states, on half a pass of prompts that share nothing."""
    count = max(model.budget.tokens_per_pass(model.d_model) // _TIMED_TOKENS // 2, 1)
    length = min(_TIMED_TOKENS, model.context or _TIMED_TOKENS)
    times = []
    for seed in range(3):  # the first also pays for touching fresh memory
        drawn = np.random.default_rng(seed).integers(model.stack.vocabulary, size=(count, length))
        rows = [Row(array("q", tokens), (), range(length - 1, length)) for tokens in drawn]
        started = time.perf_counter()
        read_states(model, rows, [model.stack.top])
        times.append(time.perf_counter() - started)
    return drawn.size * model.n_layers / min(times)


def states(model: Model, request: Request, items: list[Item]) -> float:
    with model.executing() as layout:
        read = layout.count_states(engine_rows(request, model, items), model.stack.top)
    return request.passes * (read + _DECODING_PENALTY * len(items) * request.new_tokens * model.n_layers)


def seconds(states: float, rate: float, trials: int) -> float:
    """For one model's part of a run."""
    return _BESIDE_THE_BLOCKS * states / rate + _SECONDS_A_TRIAL * trials + _SECONDS_A_MODEL
