"""Splitting trials among workers, so that those which share a prefix stay together."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix

_SLACK = 4  # a border may move by a share's size over this


def shares(prompts: Sequence[str], workers: int, piece: int) -> list[deque[range]]:
    """For sorted prompts: one unbroken run of them for each worker, in pieces."""
    total = len(prompts)
    evenly = (total * number // workers for number in range(1, workers))
    borders = [0, *(_border(prompts, place, total // (_SLACK * workers)) for place in evenly), total]
    return [
        deque(range(start, min(start + piece, stop)) for start in range(first, stop, piece))
        for first, stop in pairwise(borders)
    ]


def _border(prompts: Sequence[str], even: int, reach: int) -> int:
    """The nearby place at which neighbours have the least in common."""

    def cost(place: int) -> tuple[int, int]:
        neighbours = prompts[max(place - 1, 0) : place + 1]
        return len(commonprefix(neighbours)), abs(place - even)  # noqa: RUF071

    return min(range(even - reach, even + reach + 1), key=cost)


def next_piece(own: deque[range], everyone: Sequence[deque[range]]) -> range | None:
    """Whoever has finished helps from the far end of the longest share."""
    if own:
        return own.popleft()
    longest = max(everyone, key=len)
    return longest.pop() if longest else None
