"""The one way to split items and to sample them: by a hash of each item and the seed.

No choice depends on how many items are asked for, so a larger run contains the smaller one.
"""

import random
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Generic, TypeVar

from ..errors import InputError

T = TypeVar("T")


def hashed(*key: object) -> int:
    """A 63-bit number that follows from the key's text alone, the same in every process."""
    text = "\x1f".join(map(str, key))
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()) >> 1


def chance(*key: object) -> random.Random:
    """A generator for one item's own draws, as in `chance(lab.seed, "hint", number)`. No other item shares it."""
    return random.Random(hashed(*key))


def shuffled(items: Iterable[T], *seed: object, key: Callable[[T], object] = str) -> list[T]:
    """The items in the order of their hashes. Its first few are a sample, which a larger sample contains.

    >>> shuffled(texts, lab.seed)[: settings.texts]
    """
    return sorted(items, key=lambda item: hashed(*seed, key(item)))


class Split(Generic[T]):
    """Items to explore on, and others to test on.

    >>> split = Split(concepts, lab.seed)
    >>> split.explore(8), split.test(24)

    The two are taken from opposite ends of one `order`, so either can grow. They never share an item: asking for too
    many is an error. Without a count, each gets its half.
    """

    def __init__(self, items: Iterable[T], *seed: object, key: Callable[[T], object] = str) -> None:
        self.order = shuffled(items, *seed, key=key)
        self._most = {"explore": 0, "test": 0}

    def explore(self, count: int | None = None) -> list[T]:
        half = len(self.order) - len(self.order) // 2
        return self.order[: self._taken("explore", half if count is None else count)]

    def test(self, count: int | None = None) -> list[T]:
        half = len(self.order) // 2
        return self.order[::-1][: self._taken("test", half if count is None else count)]

    def _taken(self, side: str, count: int) -> int:
        most = self._most | {side: max(self._most[side], count)}
        if sum(most.values()) > len(self.order):
            raise InputError(
                f"There are {len(self.order)} items, too few to explore on {most['explore']} "
                f"and test on {most['test']} others."
            )
        self._most = most
        return count
