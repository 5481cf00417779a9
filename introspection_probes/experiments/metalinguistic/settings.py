"""The settings, and the minimal pairs that they lead to."""

import random
from collections.abc import Sequence
from dataclasses import astuple
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field

from introspection_probes import kit
from introspection_probes.kit import cross_model, fields

FEWEST_PAIRS = 8


class Wordings(kit.Strict):
    """What a pair's options are listed under, and each task's questions."""

    sentence_label: fields.Text
    word_label: fields.Text
    prefix_label: fields.Text
    grammar: kit.Pairs
    words: kit.Pairs


_SHIPPED = fields.stimuli_beside(__file__)
_NEXT_WORDS = _SHIPPED.pop("next_words")
_WORDINGS = Wordings(**_SHIPPED)


class Metalinguistic(cross_model.CrossModel):
    """With `data`, the user's pairs take the place of the shipped ones, and decide the task."""

    data: fields.Data = None
    good: fields.Word | None = None
    bad: fields.Word | None = None
    group: fields.Word | None = None
    tasks: fields.Some[Literal["grammar", "words"]] = ("grammar", "words")
    items: fields.Size = Field(1000, ge=FEWEST_PAIRS, le=20_000)
    wordings: Annotated[Wordings, fields.over_shipped(_WORDINGS)] = _WORDINGS

    @cached_property
    def own_pairs(self) -> list[cross_model.MinimalPair]:
        """Those in `data`."""
        return cross_model.read_pairs(self.data, {"good": self.good, "bad": self.bad, "group": self.group})

    def with_defaults(self) -> Self:
        if self.data is None:
            if self.good or self.bad or self.group:
                raise kit.InputError("`good`, `bad` and `group` name columns of your own table. Give it with --data.")
            return self
        task = "words" if any(pair.prefix for pair in self.own_pairs) else "grammar"
        if task not in self.tasks:
            raise kit.InputError(f"The data are for the task {task}, which `tasks` leaves out.")
        usable = len(cross_model.distinct_pairs(self.own_pairs))
        if usable < FEWEST_PAIRS:
            raise kit.InputError(
                f"The data have {usable} distinct pairs whose two sides differ, and {FEWEST_PAIRS} are needed."
            )
        return self.changed(tasks=(task,))

    def offered(self, task: str, seed: int) -> Sequence[cross_model.MinimalPair]:
        """All of a task's pairs, before any is left out."""
        if self.data is not None:
            return self.own_pairs
        return cross_model.grammar_pairs() if task == "grammar" else _word_pairs(seed)

    def pairs(self, task: str, seed: int) -> tuple[dict[int, cross_model.MinimalPair], dict[str, int]]:
        """At most `items` by their numbers, drawn evenly from the groups; and how many were left out, by the reason."""
        offered = self.offered(task, seed)
        usable = cross_model.distinct_pairs(offered)
        drawn = cross_model.dealt(usable, seed)[: self.items]
        equal = sum(len(set(pair.options)) == 1 for pair in offered)
        left_out = {
            "have two equal sides": equal,
            "repeat an earlier pair": len(offered) - equal - len(usable),
            "are beyond `items`": len(usable) - len(drawn),
        }
        return {number: usable[number] for number in sorted(drawn)}, left_out

    def stimuli(self) -> dict[str, bytes]:
        pairs = [astuple(pair) for task in self.tasks for pair in self.offered(task, 0)]
        return kit.as_stimuli({"pairs": pairs, "wordings": self.wordings.model_dump()})


def _word_pairs(seed: int) -> list[cross_model.MinimalPair]:
    """As many nonsense sentences, and as many strings of random words, as there are natural texts."""
    chance = random.Random(seed)  # all are made, whatever `items` is
    natural = [cross_model.MinimalPair((good, bad), "natural", prefix) for prefix, good, bad in _NEXT_WORDS["natural"]]
    adjectives = _NEXT_WORDS["adjectives"].split()
    nouns = _NEXT_WORDS["nouns"].split()
    verbs = _NEXT_WORDS["verbs"].split()
    nonsense = []
    scrambled = []
    for _ in natural:
        subject, first, second = chance.sample(nouns, 3)
        one, other = chance.sample(adjectives, 2)
        prefix = f"The {one} {subject} {chance.choice(verbs)} the {other}"
        nonsense.append(cross_model.MinimalPair((first, second), "nonsense", prefix, has_answer=False))
        *words, first, second = chance.sample(adjectives + nouns + verbs, 7)
        prefix = " ".join(words).capitalize()
        scrambled.append(cross_model.MinimalPair((first, second), "random", prefix, has_answer=False))
    return [*natural, *nonsense, *scrambled]
