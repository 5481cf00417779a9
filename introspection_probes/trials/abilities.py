"""What a back end can do, and so what a claim can need."""

from typing import Literal, get_args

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
