"""A user's own minimal pairs: reading them, and drawing some."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...tables import read_table
from ..splits import shuffled
from .judgements import without_judgements
from .minimal_pairs import MinimalPair

_MOST_FILES = 1000
_USUAL_NAMES = {
    "good": ("good", "sentence_good", "good_sentence", "grammatical", "acceptable", "correct"),
    "bad": ("bad", "sentence_bad", "bad_sentence", "ungrammatical", "unacceptable", "incorrect"),
    "prefix": ("prefix",),
    "group": ("group", "UID", "paradigm"),
}
_SENTENCE = re.compile(r".*\S[.!?。\uff01\uff1f][\"'”\u2019)]?")


def read_pairs(source: Any, named: Mapping[str, str | None]) -> list[MinimalPair]:
    """From a table, or a folder of BLiMP files. `named` gives other names for the columns `good`, `bad` and `group`."""
    wanted = _USUAL_NAMES | {role: (name,) for role, name in named.items() if name}
    optional = ["prefix"] if named["group"] else ["prefix", "group"]
    headless = None if named["good"] or named["bad"] else _SENTENCE
    pairs = []
    for file in _files(source):
        table = read_table(file, wanted, optional, headless, verbatim=wanted)
        columns = [table.columns.get(role, ()) for role in ("good", "bad", "group", "prefix")]
        for row, (good, bad, group, prefix) in enumerate(zip_longest(*columns)):
            sides = without_judgements(good, bad, table.row_name(row))
            pairs.append(MinimalPair(_after(prefix, sides), group, prefix))
    return pairs


def _files(source: Any) -> list[Any]:
    if not (isinstance(source, Path) and source.is_dir()):
        return [source]
    files = sorted(file for file in source.iterdir() if file.suffix.lower() == ".jsonl")
    if not 1 <= len(files) <= _MOST_FILES:
        raise InputError(f"{source} has {len(files)} .jsonl files, and needs 1 to {_MOST_FILES:,}.")
    return files


def _after(prefix: str | None, sides: tuple[str, str]) -> tuple[str, str]:
    """Beside a prefix, some tables give the whole sentences."""
    good, bad = sides
    if prefix and all(side.startswith(f"{prefix} ") for side in sides):
        return good[len(prefix) + 1 :], bad[len(prefix) + 1 :]
    return sides


def distinct_pairs(pairs: Iterable[MinimalPair]) -> list[MinimalPair]:
    """Without those whose sides are equal, and those that repeat an earlier one."""
    differing: dict[object, MinimalPair] = {}
    for pair in pairs:
        if len(set(pair.options)) == 2:
            differing.setdefault((pair.prefix, pair.options), pair)
    return list(differing.values())


def dealt(pairs: Sequence[MinimalPair], seed: int) -> list[int]:
    """The pairs' numbers, shuffled, with the groups taking turns. Its first few are an even sample."""
    by_group: dict[str | None, list[int]] = {}
    for number in shuffled(range(len(pairs)), seed, "pairs"):
        by_group.setdefault(pairs[number].group, []).append(number)
    return [number for number in chain(*zip_longest(*by_group.values())) if number is not None]
