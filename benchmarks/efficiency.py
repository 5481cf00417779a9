"""The scored sweep's arithmetic, against the rate at which this machine multiplies matrices."""

import statistics
from functools import partial
from typing import Any

import torch
from harness import clock, sweep_inputs
from sweep import START

import introspection_probes as ip
from introspection_probes.engine.kernels import is_linear, linear

SIDE = 2048
LONGEST = 5  # seconds for the first sweep, beyond which the larger ones are left out


def matrix_rate(model: Any) -> float:
    """Operations a second on a large square product, with the faster of the two kernels, at its best of five."""
    a, b = (torch.randn(SIDE, SIDE, dtype=model.module.dtype, device=model.device) for _ in range(2))
    products = (partial(torch.mm, a, b), partial(linear, a, b, None))
    return 2 * SIDE**3 / min(clock(product)[0] for product in products for _ in range(5))


def operations(model: Any, length: int, start: int, layers: list[int], vectors: int) -> int:
    """Each distinct state once in each block, with its attention; and one unembedding for each trial."""
    weights = sum(module.weight.numel() for module in model.stack.blocks[0].modules() if is_linear(module))

    def block(positions: range) -> int:
        return sum(2 * weights + 4 * model.d_model * (position + 1) for position in positions)

    shared = model.n_layers * block(range(start)) + (max(layers) + 1) * block(range(start, length))
    own = sum(model.stack.top - layer for layer in layers) * block(range(start, length))
    return shared + vectors * (own + len(layers) * 2 * model.d_model * model.stack.vocabulary)


def main(model: Any, rounds: int) -> None:
    print("\n| prompt, injected tokens, trials | seconds | GFLOP/s | of the matrix rate |\n|---|--:|--:|--:|")
    for length, start, count in ((163, START, 24), (163, START, 240), (900, 850, 24)):
        prompt, layers, vectors = sweep_inputs(model, count, length)
        trials = [ip.Trial(prompt, [ip.Inject(vector, layer, start)]) for layer in layers for vector in vectors]
        run = partial(ip.logprobs, model, trials, [[1], [2]])
        ip.logprobs(model, trials[::count], [[1]])
        seconds, rates = zip(*((clock(run)[0], matrix_rate(model)) for _ in range(rounds)), strict=True)
        achieved = operations(model, length, start, layers, count) / (taken := statistics.median(seconds))
        share = f"{achieved / statistics.median(rates):.0%} of {statistics.median(rates) / 1e9:.0f}"
        print(
            f"| {length}, {length - start}, {len(trials)} | {taken:.3g} | {achieved / 1e9:.0f} | {share} |", flush=True
        )
        if (length, count) == (163, 24) and taken > LONGEST:
            break
