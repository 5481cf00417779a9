"""Clean and corrupted prompts for the tiny models."""

import random

import tiny
import torch

import introspection_probes as ip

CLEAN, CORRUPTED, ANSWERS = [3, 40, 5, 60, 7, 80, 9, 11], [3, 40, 5, 61, 70, 80, 9, 11], (20, 21)
VECTOR = 2 * tiny.vector()
INJECTED = ip.Trial(CLEAN, ip.Inject(VECTOR, 1, 4, 6))


def difference(logprobs):
    return logprobs[20] - logprobs[21]


def near_pairs(count):
    """Pairs whose gaps all point one way, on the tiny Llama."""
    model, rng = tiny.model(), random.Random(0)
    prompts = [[3, *rng.sample(range(10, 900), 7)] for _ in range(count)]
    clean = [ip.Trial(prompt, ip.Inject(VECTOR, 0, 3, 7)) for prompt in prompts]
    injected, sham = (ip.logprobs(model, trials, [[20], [21]]) @ torch.tensor([1.0, -1]) for trials in (clean, prompts))
    return clean, prompts, [(20, 21) if gap > 0 else (21, 20) for gap in injected - sham]
