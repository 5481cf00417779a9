"""The packed layout: the tree's distinct nodes run as one sequence, with position ids and no padding."""

import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..trials.sites import OUTPUT, Site
from .attention import IMPLEMENTATION, NotPackable, attend_tile, current_attend, tiles
from .budget import Budget
from .rows import Batch, Choose, Indices, Row
from .stack import Stack, Swap
from .store import Store
from .taps import taps
from .tree import Fork, Schedule, Segment, Track, Tree


class Packed:
    def __init__(self, stack: Stack, budget: Budget, capacity: int) -> None:
        self.stack = stack
        self.budget = budget
        self.resize(capacity)

    def resize(self, capacity: int) -> None:
        self.capacity = capacity
        self.tree = Tree()
        self.store = Store(capacity)

    def forget(self) -> None:
        self.tree = Tree()

    def run(self, rows: Sequence[Row], layers: Sequence[int]) -> Iterator[Batch]:
        # A node on the highest branch stands for its whole history, and so for its state at every layer.
        for numbers, tracks in self._prefill(rows, max(layers), room=0):
            reads = [(track, p) for number, track in zip(numbers, tracks, strict=True) for p in rows[number].read]
            highest = np.array([track.branches[-1].path[position] for track, position in reads])
            _, first, states = np.unique(highest, return_index=True, return_inverse=True)
            yield Batch(numbers, states, partial(self._fetch, [reads[n] for n in first]))

    def decode(self, rows: Sequence[Row], max_new_tokens: int, choose: Choose) -> None:
        top = self.stack.top
        for numbers, tracks in self._prefill(rows, top, room=max_new_tokens - 1):
            going = dict(zip(numbers, tracks, strict=True))
            while going:
                chosen = choose(list(going), partial(self._last_states, list(going.values())))
                schedule = Schedule()
                for number, token in zip(list(going), chosen, strict=True):
                    if token is None:
                        del going[number]
                    else:
                        self.tree.extend(going[number], [token], schedule)
                self._execute(schedule)

    def _last_states(self, tracks: list[Track], layer: int) -> Tensor:
        return self.store.read("output", layer, torch.tensor([track.node(layer, -1) for track in tracks]))

    def count_states(self, rows: Sequence[Row], top: int) -> int:
        schedules = (schedule for _, _, schedule in self._plan(Tree(), rows, top, room=0))
        return sum((s.stop - s.start) * (s.last - s.first + 1) for schedule in schedules for s in schedule.segments)

    def _fetch(self, reads: list[tuple[Track, int]], layer: int, states: Indices) -> Tensor:
        nodes = [track.node(layer, position) for track, position in map(reads.__getitem__, states.tolist())]
        return self.store.read("output", layer, torch.tensor(nodes))

    def _prefill(self, rows: Sequence[Row], top: int, room: int) -> Iterator[tuple[list[int], list[Track]]]:
        for numbers, tracks, schedule in self._plan(self.tree, rows, top, room):
            self._execute(schedule)
            yield numbers, tracks

    def _plan(
        self, tree: Tree, rows: Sequence[Row], top: int, room: int
    ) -> Iterator[tuple[list[int], list[Track], Schedule]]:
        """Batches that fit the store, with `room` for more tokens on each row. Sorting puts shared work together."""
        waiting = sorted(range(len(rows)), key=lambda n: (rows[n].tokens, [e.layer for e in rows[n].edits]))[::-1]
        at_once = len(tree) > 0 and self._make_room_for_all(tree, [rows[n] for n in reversed(waiting)], top, room)
        while waiting:
            # A row that nearly fills the store gets more than the budget: otherwise nothing could share its prefix.
            capacity = max(self.capacity, (len(rows[waiting[-1]].tokens) + room) * 3 // 2)
            if not at_once:
                tree.shrink(capacity // (4 if room else 2))
            numbers: list[int] = []
            tracks: list[Track] = []
            schedule = Schedule()
            reserved = 0
            while waiting and len(numbers) < capacity:
                row = rows[waiting[-1]]
                track = Track(row.edits, top)
                ahead = len(track.branches) * room
                new = track.most_new_nodes(row.tokens, tracks[-1].tokens, 0) if tracks else 0
                if tracks and not at_once and len(tree) + reserved + ahead + new > capacity:
                    break
                tree.extend(track, row.tokens, schedule)
                reserved += ahead
                numbers.append(waiting.pop())
                tracks.append(track)
            yield numbers, tracks, schedule

    def _make_room_for_all(self, tree: Tree, rows: Sequence[Row], top: int, room: int) -> bool:
        """If the sorted rows fit in one batch, forget only what they do not need: a conversation keeps its past."""
        needed = set[int]()
        new = 0
        previous = array("q")
        for row in rows:
            track = Track(row.edits, top)
            held = tree.held(row.tokens)
            needed.update(held)
            new += track.most_new_nodes(row.tokens, previous, len(held)) + len(track.branches) * room
            if len(needed) + new > self.capacity or len(rows) > self.capacity:
                return False
            previous = row.tokens
        tree.touch(needed)
        tree.shrink(self.capacity - new)
        return True

    def _execute(self, schedule: Schedule) -> None:
        """Go up through the blocks in stages. Within a stage, the same nodes run in every block."""
        self.store.needed = self.tree.slots
        edges = {edge for s in schedule.segments for edge in (s.first, s.last + 1)} | {
            layer + 1 for layer in schedule.forks
        }
        for first, stop in pairwise([*sorted(edges), self.stack.top + 2]):
            if first - 1 in schedule.forks:
                self._fork(first - 1, list(schedule.forks[first - 1].values()))
            stage = [segment for segment in schedule.segments if segment.first <= first <= segment.last]
            for segments in _passes(stage, self.budget.tokens_per_pass(self.stack.d_model)):
                self._forward(segments, range(first, stop))

    def _fork(self, layer: int, forks: list[Fork]) -> None:
        sources = self.store.read("output", layer, torch.tensor([node for fork in forks for node in fork.sources]))
        states = []
        for fork, state in zip(forks, sources.split([len(fork.nodes) for fork in forks]), strict=True):
            for edit in fork.edits:
                state = edit.apply(Site(layer, OUTPUT), state, fork.positions)
            states.append(state)
        nodes = torch.tensor([node for fork in forks for node in fork.nodes])
        self.store.write("output", layer, nodes, torch.cat(states))

    def _forward(self, segments: list[Segment], blocks: range) -> None:
        stack = self.stack
        store = self.store
        nodes = torch.from_numpy(np.concatenate([s.path[s.start : s.stop] for s in segments])).to(stack.device)
        tokens = torch.from_numpy(np.concatenate([s.tokens[s.start : s.stop] for s in segments]))[None]
        positions = torch.tensor([[p for s in segments for p in range(s.start, s.stop)]], device=stack.device)
        tiling = list(tiles(segments, self.budget.attention_call_cost))
        attended: list[int] = []

        def attend(
            query: Tensor, key: Tensor, value: Tensor, window: int | None, scale: float | None, cap: float | None
        ) -> Tensor:
            layer = stack.current_block
            attended.append(layer)
            store.write("key", layer, nodes, key[0].transpose(0, 1))
            store.write("value", layer, nodes, value[0].transpose(0, 1))
            outputs = []
            for tile in tiling:
                seen, mask = tile.keys_and_mask(window, query)
                keys = store.read("key", layer, seen)
                values = store.read("value", layer, seen)
                outputs.append(attend_tile(query[:, :, tile.queries], keys, values, mask, scale, cap))
            return torch.cat(outputs, dim=1)

        def keep(layer: int, output: Tensor) -> Tensor:
            store.write("output", layer, nodes, output[0])
            return output

        hidden = store.read("output", blocks.start - 1, nodes)[None] if blocks.start else None
        swaps: list[Swap] = [(config, "_attn_implementation_internal", IMPLEMENTATION) for config in stack.configs]
        tapped = taps([(range(s.start, s.stop), s.inside) for s in segments], blocks)
        previous = current_attend.set(attend)
        try:
            # With a mask of ones, transformers does not look for separate texts in the position ids.
            ones = torch.ones_like(positions)
            stack.run(tokens, blocks, keep, hidden, swaps, taps=tapped, position_ids=positions, attention_mask=ones)
        finally:
            current_attend.reset(previous)
        if attended != list(blocks):
            raise NotPackable("its blocks do not each call transformers' attention interface once")


def _passes(segments: list[Segment], most: int) -> Iterator[list[Segment]]:
    """Split a stage into forward passes of nearly equal width, at most `most` tokens each."""
    total = sum(segment.stop - segment.start for segment in segments)
    if not total:
        return
    width = math.ceil(total / math.ceil(total / most))
    current = []
    space = width
    for segment in segments:
        while segment.stop - segment.start > space:
            if space:
                current.append(replace(segment, stop=segment.start + space))
                segment = replace(segment, start=segment.start + space)
            yield current
            current = []
            space = width
        current.append(segment)
        space -= segment.stop - segment.start
    yield current
