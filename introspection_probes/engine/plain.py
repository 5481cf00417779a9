"""The plain layout: batches of rows of equal length, with no padding and nothing shared. Right for any decoder."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..trials.sites import Site, Tap
from .budget import Budget
from .rows import Batch, Choose, Indices, Row
from .stack import Stack, Swap
from .taps import taps


class Plain:
    def __init__(self, stack: Stack, budget: Budget, use_cache: bool = True) -> None:
        self.stack = stack
        self.budget = budget
        self.use_cache = use_cache

    def forget(self) -> None:
        """Nothing is kept between batches."""

    def run(self, rows: Sequence[Row], layers: Sequence[int]) -> Iterator[Batch]:
        for numbers in self._batches(rows, self.budget.tokens_per_pass(self.stack.d_model), room=0):
            batch = [rows[number] for number in numbers]
            outputs: dict[int, Tensor] = dict.fromkeys(layers, torch.empty(0))
            length = len(batch[0].tokens)
            blocks = range(max(layers) + 1)
            tapped = _taps(batch, range(length), blocks)
            self.stack.run(_tokens(batch), blocks, partial(_keep, outputs, ...), taps=tapped)
            states = np.concatenate([place * length + np.array(row.read) for place, row in enumerate(batch)])
            yield Batch(numbers, states, partial(_fetch, outputs))

    def decode(self, rows: Sequence[Row], max_new_tokens: int, choose: Choose) -> None:
        blocks = range(self.stack.top + 1)
        for numbers in self._batches(rows, 4 * self.budget.tokens_per_pass(self.stack.d_model), max_new_tokens):
            batch = [rows[number] for number in numbers]
            tokens = _tokens(batch)
            going = list(range(len(batch)))
            cache: dict[str, Any] = {}
            while going:
                if tokens.shape[1] - 1 in self.stack.rotary_switches:
                    cache = {}
                seen = tokens.shape[1] - 1 if cache else 0
                last: dict[int, Tensor] = dict.fromkeys(blocks, torch.empty(0))
                tapped = _taps(batch, range(seen, tokens.shape[1]), blocks)
                cache = self._step(tokens[:, seen:], partial(_keep, last, (going, -1)), tapped, cache)
                # Not every kind of cache can drop a row, so finished rows idle on a token that nobody reads.
                following = torch.zeros(len(batch), 1, dtype=torch.long)
                chosen = choose([numbers[place] for place in going], last.__getitem__)
                pairs = [(place, token) for place, token in zip(going, chosen, strict=True) if token is not None]
                going = [place for place, _ in pairs]
                following[going, 0] = torch.tensor([token for _, token in pairs], dtype=torch.long)
                tokens = torch.cat([tokens, following], dim=1)

    def count_states(self, rows: Sequence[Row], top: int) -> int:
        return sum(len(row.tokens) for row in rows) * (top + 1)

    def _step(
        self, tokens: Tensor, after: Callable[[int, Tensor], Tensor], tapped: dict[Site, Tap], cache: dict[str, Any]
    ) -> dict[str, Any]:
        """Run all blocks, and return the model's own cache. Without one, each step reads the whole row."""
        stack = self.stack
        head = self.stack.module.get_output_embeddings()
        no_logits: Swap = (head, "forward", lambda hidden: hidden[..., :0])  # the caller unembeds what it reads
        inputs = {"use_cache": self.use_cache, **cache}
        result = stack.run(tokens, range(stack.top + 1), after, swaps=[no_logits], finish=True, taps=tapped, **inputs)
        names = ("past_key_values", "cache_params") if self.use_cache else ()
        return {name: result[name] for name in names if result.get(name) is not None}

    def _batches(self, rows: Sequence[Row], tokens: int, room: int) -> Iterator[list[int]]:
        by_length = defaultdict(list)
        for number, row in enumerate(rows):
            by_length[len(row.tokens)].append(number)
        for length, numbers in by_length.items():
            size = max(1, tokens // (length + room))
            yield from (numbers[start : start + size] for start in range(0, len(numbers), size))


def _tokens(rows: list[Row]) -> Tensor:
    return torch.from_numpy(np.stack([np.array(row.tokens) for row in rows]))


def _fetch(outputs: dict[int, Tensor], layer: int, states: Indices) -> Tensor:
    return outputs[layer].flatten(0, 1)[states]


def _keep(outputs: dict[int, Tensor], where: Any, layer: int, output: Tensor) -> Tensor:
    if layer in outputs:
        outputs[layer] = output[where]
    return output


def _taps(rows: list[Row], positions: range, blocks: range) -> dict[Site, Tap]:
    return taps([(positions, row.edits) for row in rows], blocks)
