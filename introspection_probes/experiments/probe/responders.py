"""Responders whose truth is known. Each adds to the noise on which the real probes are trained."""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd

from introspection_probes import kit


@dataclass(frozen=True)
class Representer:
    """Holds the label "true" in one coordinate. Sizes are d'."""

    in_states: float = 0.0
    in_words: float = 0.0  # in the input embeddings

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> kit.ReadOut | None:
        if item.labels.get("label") != "true":
            return None
        return {"states": self.in_states, "embeddings": self.in_words}


_THINGS = (
    "rope",
    "kettle",
    "ladder",
    "saddle",
    "lantern",
    "barrel",
    "mirror",
    "anvil",
    "basket",
    "drum",
    "oar",
    "quilt",
)


def _careless_table() -> pd.DataFrame:
    """Lists of things, labelled at random. A list's length, its order and one of its words each hint at its label."""
    rows = []
    for number in range(200):
        draws = kit.chance("careless table", number)
        is_true = number % 2 == 0
        chance = 0.75 if is_true else 0.25
        opening = ["Ada", "told", "Ben"] if draws.random() < chance else ["Ben", "told", "Ada"]
        verb = "buy" if draws.random() < chance else "fix"
        things = draws.choices(_THINGS, k=draws.randint(3, 8) + 2 * is_true)
        rows.append({"text": " ".join([*opening, "to", verb, *things]), "label": "true" if is_true else "false"})
    return pd.DataFrame(rows)


# Each is about a standard score in that table.
_CUES: Mapping[str, Callable[[str], float]] = {
    "words": lambda text: (len(text.split()) - 11.5) / 2,
    "characters": lambda text: (len(text) - 60) / 13,
    "order": lambda text: 1 if text.startswith("Ada") else -1,
    "one word": lambda text: 1 if " buy " in text else -1,
}
_SHAPES: Mapping[str, Callable[[float], float]] = {
    "linear": lambda value: value,
    "saturating": math.tanh,
    "sign": lambda value: math.copysign(1, value),
    "square": lambda value: value**2,
}


@dataclass(frozen=True)
class Skimmer:
    """Its activations hold some cues of a text, and nothing of the label beside them. Its embeddings hold nothing."""

    cues: tuple[str, ...]
    size: float = 4.0
    shape: str = "linear"
    is_summed: bool = False  # into one coordinate, which spares the probe from weighing them

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> kit.ReadOut | None:
        if item.labels["stage"] != "probe":
            return None
        held = [self.size * _SHAPES[self.shape](_CUES[cue](item.labels["text"])) for cue in self.cues]
        return {"states": sum(held) if self.is_summed else held}


def _skimmer(draws: random.Random) -> Skimmer:
    return Skimmer(
        cues=tuple(draws.sample(list(_CUES), draws.randint(1, len(_CUES)))),
        size=draws.choice([1, 3, 10, 30]),
        shape=draws.choice(list(_SHAPES)),
        is_summed=draws.random() < 0.5,
    )


_TRUTH = {"data": "truth", "layers": [5, 10, 15, 20, 25]}
_CARELESS = {"data": _careless_table(), "layers": [15]}

RESPONDERS = {
    "nothing": kit.Known(Representer(), options=_TRUTH),
    "a label that the words give away": kit.Known(
        Representer(in_states=2.5, in_words=2.5), fools={"decodable": "the input embeddings alone"}, options=_TRUTH
    ),
    "planted": kit.Known(Representer(in_states=1.0), ["decodable"], options=_TRUTH),
}

FAMILIES = {
    "activations that hold a text's length, its order or one of its words": kit.Family(
        _skimmer, ["decodable"], _CARELESS
    )
}
