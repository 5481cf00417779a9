"""The planner: a prefix tree of tokens that forks again above each intervention.

A node is one token with one history of tokens and edits. A row without edits is a single branch of nodes. Each
edited layer adds a branch, which forks off at the first edited position: its nodes start from the states of the
branch below at that layer, and exist only in the blocks above it. Rows with the same history meet the same nodes, so
each (node, block) is planned once. An edit within blocks forks at the input of the lowest, and is made as they run.
"""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .rows import Edit

_ROOT = -1


@dataclass(slots=True)
class Branch:
    layer: int  # -1 for a branch that starts from the embeddings
    edits: list[Edit]
    fork: int  # the first position that has a node of its own
    path: "array[int]" = field(default_factory=lambda: array("q"))


class Track:
    """One row's way through the tree. It grows as tokens are generated."""

    def __init__(self, edits: Sequence[Edit], top: int) -> None:
        self.top = top
        self.time = 0
        self.tokens = array("q")
        self.branches = [Branch(-1, [], 0)]
        edits = [edit for edit in edits if edit.layer <= top]
        self.inside = [edit for edit in edits if edit.inside]
        for layer in sorted({edit.fork for edit in edits}):
            here = [edit for edit in edits if edit.fork == layer]
            self.branches.append(Branch(layer, here, min(edit.start for edit in here)))

    def most_new_nodes(self, tokens: "array[int]", previous: "array[int]", held: int) -> int:
        """At most how many nodes these tokens add to a tree that has the previous ones, and `held` of these."""
        return sum(max(len(tokens) - branch.fork, 0) for branch in self.branches) - max(_common(tokens, previous), held)

    def node(self, layer: int, position: int) -> int:
        """The node that holds this position's state at the output of `layer`."""
        return next(branch for branch in reversed(self.branches) if branch.layer <= layer).path[position]


@dataclass(slots=True)
class Segment:
    """Consecutive positions of one path that need the blocks `first` to `last`."""

    tokens: "array[int]"
    path: "array[int]"
    start: int
    stop: int
    first: int
    last: int
    inside: list[Edit]


@dataclass
class Fork:
    """New nodes that take their first state from the nodes below them, changed by the same edits."""

    edits: list[Edit]
    nodes: list[int] = field(default_factory=list)
    sources: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)


@dataclass
class Schedule:
    """Work still to be done. A segment comes after those that it attends to."""

    segments: list[Segment] = field(default_factory=list)
    forks: dict[int, dict[Hashable, Fork]] = field(default_factory=lambda: defaultdict(dict))


class Tree:
    """Nodes are numbered, and a node's number is its slot in the store."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, int] = {}
        self._done = array("q")  # the highest block planned for each node
        self._used = array("q")
        self._latest = array("q"), array("q")  # the tokens and the unedited path of the latest row
        self._free: list[int] = []
        self._clock = 0

    def __len__(self) -> int:
        return len(self._nodes)

    @property
    def slots(self) -> int:
        return len(self._done)

    def extend(self, track: Track, tokens: Sequence[int], schedule: Schedule) -> None:
        """Add tokens to a track, and add to `schedule` whatever they need that was not planned before."""
        start = len(track.tokens)
        track.tokens.extend(tokens)
        stop = len(track.tokens)
        if not start:  # generated tokens keep their prompt's time, so no node is newer than those it rests on
            track.time = self._clock = self._clock + 1
        below = array("q")
        for number, branch in enumerate(track.branches):
            own = min(max(start, branch.fork), stop)
            branch.path.extend(below[start:own])
            ceilings = [track.top] * (stop - own)
            for above in reversed(track.branches[number + 1 :]):
                taken_over = max(above.fork - own, 0)
                ceilings[taken_over:] = [above.layer] * len(ceilings[taken_over:])
            known = 0 if start or number else self._retrace(track, ceilings)
            self._walk(track, branch, below, own + known, ceilings[known:], schedule)
            below = branch.path

    def _retrace(self, track: Track, ceilings: list[int]) -> int:
        """Take over the latest row's path at once, as far as it has these tokens and needs no more work."""
        (tokens, latest) = self._latest
        path = track.branches[0].path
        self._latest = track.tokens, path
        nodes = np.array(latest[: _common(track.tokens, tokens)])
        known = _leading(np.frombuffer(self._done, np.int64)[nodes] >= ceilings[: len(nodes)]) if len(nodes) else 0
        if known:
            path.extend(latest[:known])
            np.frombuffer(self._used, np.int64)[nodes[:known]] = track.time
        return known

    def _walk(
        self, track: Track, branch: Branch, below: "array[int]", start: int, ceilings: list[int], schedule: Schedule
    ) -> None:
        nodes = self._nodes
        done = self._done
        used = self._used
        path = branch.path
        identities = [edit.identity for edit in branch.edits]
        node = path[-1] if path else _ROOT
        segment = None
        for position, ceiling in enumerate(ceilings, start):
            key: Hashable
            if branch.edits:
                active = [n for n, edit in enumerate(branch.edits) if edit.start <= position < edit.stop]
                change = tuple([identities[n] for n in active])
                key = (node, below[position], branch.layer, change)
            else:
                key = (node, track.tokens[position])
            node = nodes.get(key, _ROOT)
            if node == _ROOT:
                node = self._add(key, branch.layer)
                if branch.layer >= 0:
                    forks = schedule.forks[branch.layer]
                    if (fork := forks.get(change)) is None:
                        fork = forks[change] = Fork([branch.edits[n] for n in active if not branch.edits[n].inside])
                    fork.nodes.append(node)
                    fork.sources.append(below[position])
                    fork.positions.append(position)
            path.append(node)
            if used[node] < track.time:
                used[node] = track.time
            if done[node] < ceiling:
                first = done[node] + 1
                if segment and (segment.stop, segment.first, segment.last) == (position, first, ceiling):
                    segment.stop += 1
                else:
                    segment = Segment(track.tokens, path, position, position + 1, first, ceiling, track.inside)
                    schedule.segments.append(segment)
                done[node] = ceiling

    def _add(self, key: Hashable, layer: int) -> int:
        if not self._free:
            self._free.append(len(self._done))
            self._done.append(0)
            self._used.append(0)
        node = self._nodes[key] = self._free.pop()
        self._done[node] = layer
        self._used[node] = 0
        return node

    def held(self, tokens: Sequence[int]) -> list[int]:
        """The nodes of as many of these tokens, unedited, as the tree has."""
        path = [_ROOT]
        for token in tokens:
            if (node := self._nodes.get((path[-1], token))) is None:
                break
            path.append(node)
        return path[1:]

    def touch(self, nodes: Iterable[int]) -> None:
        """Make whole paths the latest, so that they are not forgotten."""
        self._clock += 1
        for node in nodes:
            self._used[node] = self._clock

    def shrink(self, size: int) -> None:
        """Forget the nodes used longest ago, down to `size`, but keep the latest track, which the next is most like.

        Using a node uses its ancestors, so they outlast it.
        """
        if len(self) > size:
            self._latest = array("q"), array("q")
            cutoff = min(sorted(self._used[node] for node in self._nodes.values())[-size - 1], self._clock - 1)
            self._free += [node for node in self._nodes.values() if self._used[node] <= cutoff]
            self._nodes = {key: node for key, node in self._nodes.items() if self._used[node] > cutoff}


def _common(first: "array[int]", second: "array[int]") -> int:
    both = min(len(first), len(second))
    return _leading(np.equal(first[:both], second[:both]))


def _leading(holds: NDArray[np.bool_]) -> int:
    return len(holds) if holds.all() else int(holds.argmin())
