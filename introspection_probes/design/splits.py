"""The one way to split items and to sample them: by a hash of each item and the seed.

No choice depends on how many items are asked for, so a larger run contains the smaller one.
"""

import random
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Generic, TypeVar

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

    The two are taken from opposite ends of one shuffle. So either can grow, and they share nothing for as long as
    there are enough items. Without a count, each gets its half.
    """

    def __init__(self, items: Iterable[T], *seed: object, key: Callable[[T], object] = str) -> None:
        self._order = shuffled(items, *seed, key=key)

    def explore(self, count: int | None = None) -> list[T]:
        half = len(self._order) - len(self._order) // 2
        return self._order[: half if count is None else count]

    def test(self, count: int | None = None) -> list[T]:
        half = len(self._order) // 2
        return self._order[::-1][: half if count is None else count]
