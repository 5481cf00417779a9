"""What a back end can do, and so what a claim can need."""

from collections.abc import Collection
from typing import Literal, cast, get_args

from ..errors import unknown
from ..listing import listed

Ability = Literal["choose", "generate", "score", "capture", "intervene", "train"]
ALL_ABILITIES: frozenset[Ability] = frozenset(get_args(Ability))

# Each as the end of "The model's back end cannot ...".
IN_WORDS: dict[Ability, str] = {
    "choose": "give the probabilities of answers",
    "generate": "sample replies",
    "score": "score a given text",
    "capture": "read activations",
    "intervene": "change activations",
    "train": "fine-tune the model",
}


def checked_abilities(given: Collection[str]) -> tuple[Ability, ...]:
    names = listed(given, "abilities", ordered=False)
    for name in names:
        if name not in ALL_ABILITIES:
            raise unknown("ability", name, sorted(ALL_ABILITIES))
    return cast(tuple[Ability, ...], tuple(names))
