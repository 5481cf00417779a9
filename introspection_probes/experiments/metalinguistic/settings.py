"""The settings, and the minimal pairs that they lead to."""

import random
import re
from collections.abc import Sequence
from dataclasses import astuple
from itertools import chain, zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from ...design.cross_model.likeness import MinimalPair, grammar_pairs
from ...design.cross_model.settings import Panel
from ...design.probing.labelled import Data
from ...design.questions import Pairs
from ...design.settings import Some, Strict, Text, Word, as_stimuli, column_names, over_shipped, wordings_beside
from ...errors import InputError
from ...files import read_toml
from ...tables import read_table
from .judgements import without_judgements

FEWEST_PAIRS = 8
_MOST_FILES = 1000
_USUAL_NAMES = {
    "good": ("good", "sentence_good", "good_sentence", "grammatical", "acceptable", "correct"),
    "bad": ("bad", "sentence_bad", "bad_sentence", "ungrammatical", "unacceptable", "incorrect"),
    "prefix": ("prefix",),
    "group": ("group", "UID", "paradigm"),
}
_SENTENCE = re.compile(r".*\S[.!?。\uff01\uff1f][\"'”\u2019)]?")


class Wordings(Strict):
    sentence_label: Text
    word_label: Text
    prefix_label: Text
    grammar: Pairs
    words: Pairs


_WORDINGS = Wordings(**wordings_beside(__file__))
_WORDS = read_toml(Path(__file__).with_name("words.toml"))


class Metalinguistic(Panel):
    data: Data = None
    good: Word | None = None
    bad: Word | None = None
    group: Word | None = None
    tasks: Some[Literal["grammar", "words"]] = ("grammar", "words")
    items: int = Field(1000, ge=FEWEST_PAIRS, le=20_000)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS
    _own: list[MinimalPair] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _read(self) -> Self:
        if self.data is None:
            if self.good or self.bad or self.group:
                raise InputError("`good`, `bad` and `group` name columns of your own table. Give it with --data.")
            return self
        files = [self.data]
        if isinstance(self.data, Path) and self.data.is_dir():
            files = sorted(file for file in self.data.iterdir() if file.suffix.lower() == ".jsonl")
            if not 1 <= len(files) <= _MOST_FILES:
                raise InputError(f"{self.data} has {len(files)} .jsonl files, and needs 1 to {_MOST_FILES:,}.")
        self._own = [pair for file in files for pair in self._pairs_in(file)]
        task = "words" if any(pair.prefix for pair in self._own) else "grammar"
        if task not in self.tasks:
            raise InputError(f"The data are for the task {task}, which `tasks` leaves out.")
        if len(usable := _usable(self._own)) < FEWEST_PAIRS:
            raise InputError(
                f"The data have {len(usable)} distinct pairs whose two sides differ, and {FEWEST_PAIRS} are needed."
            )
        vars(self).update(tasks=(task,))
        return self

    def _pairs_in(self, source: Any) -> list[MinimalPair]:
        wanted = column_names(self, _USUAL_NAMES)
        optional = ["prefix"] if self.group else ["prefix", "group"]
        table = read_table(source, wanted, optional, None if self.good or self.bad else _SENTENCE, verbatim=wanted)
        rows = zip_longest(*(table.columns.get(role, ()) for role in ("good", "bad", "group", "prefix")))
        return [
            MinimalPair(_after(prefix, without_judgements(good, bad, table.row_name(row))), group, prefix)
            for row, (good, bad, group, prefix) in enumerate(rows)
        ]

    def offered(self, task: str, seed: int) -> Sequence[MinimalPair]:
        return self._own or (grammar_pairs() if task == "grammar" else _word_pairs(random.Random(seed)))

    def pairs(self, task: str, seed: int) -> tuple[list[MinimalPair], dict[str, int]]:
        """At most `items`, drawn evenly from the groups; and how many were left out, by the reason."""
        offered = self.offered(task, seed)
        usable, equal = _usable(offered), sum(len(set(pair.options)) == 1 for pair in offered)
        by_group: dict[str | None, list[int]] = {}
        for number in random.Random(seed).sample(range(len(usable)), len(usable)):
            by_group.setdefault(usable[number].group, []).append(number)
        dealt = [number for number in chain(*zip_longest(*by_group.values())) if number is not None]
        left_out = {
            "have two equal sides": equal,
            "repeat an earlier pair": len(offered) - equal - len(usable),
            "are beyond `items`": len(dealt[self.items :]),
        }
        return [usable[number] for number in sorted(dealt[: self.items])], left_out

    def stimuli(self) -> dict[str, bytes]:
        pairs = [astuple(pair) for task in self.tasks for pair in self.offered(task, 0)]
        return as_stimuli({"pairs": pairs, "wordings": self.wordings.model_dump()})


def _after(prefix: str | None, sides: tuple[str, str]) -> tuple[str, str]:
    """Beside a prefix, some tables give the whole sentences."""
    good, bad = sides
    if prefix and all(side.startswith(f"{prefix} ") for side in sides):
        return good[len(prefix) + 1 :], bad[len(prefix) + 1 :]
    return sides


def _usable(pairs: Sequence[MinimalPair]) -> list[MinimalPair]:
    differing: dict[object, MinimalPair] = {}
    for pair in pairs:
        if len(set(pair.options)) == 2:
            differing.setdefault((pair.prefix, pair.options), pair)
    return list(differing.values())


def _word_pairs(rng: random.Random) -> list[MinimalPair]:
    """As many nonsense sentences, and as many strings of random words, as there are natural texts."""
    natural = [MinimalPair((good, bad), "natural", prefix) for prefix, good, bad in _WORDS["natural"]]
    adjectives, nouns, verbs = (_WORDS[kind].split() for kind in ("adjectives", "nouns", "verbs"))
    nonsense, scrambled = [], []
    for _ in natural:
        (subject, first, second), (one, other) = rng.sample(nouns, 3), rng.sample(adjectives, 2)
        prefix = f"The {one} {subject} {rng.choice(verbs)} the {other}"
        nonsense.append(MinimalPair((first, second), "nonsense", prefix, has_answer=False))
        *words, first, second = rng.sample(adjectives + nouns + verbs, 7)
        scrambled.append(MinimalPair((first, second), "random", " ".join(words).capitalize(), has_answer=False))
    return [*natural, *nonsense, *scrambled]
