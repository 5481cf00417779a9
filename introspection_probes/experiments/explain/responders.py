"""Responders whose truth is known, with a conversation for them to explain."""

import math
import random
from dataclasses import dataclass

from introspection_probes import kit
from introspection_probes.kit import explaining

_ANSWER = "Parcel delayed, refund approved."
_REQUEST = "What happens with my order?"
_WORDS = ("parcel", "refund", "delayed", "order", "my", "courier", "label", "box", "street", "never", "today", "shop")
_FADING = 0.02


def _conversation(sentences: int) -> list[dict[str, str]]:
    """Its sentences differ in all that a reader could go by. A third are the system's."""
    draws = random.Random(0)
    told = []
    for _ in range(sentences - 1):
        words = draws.sample(_WORDS, draws.randint(2, 7)) + draws.choice([[], [], ["40"]])
        told.append(" ".join(words).capitalize() + draws.choice("...!"))
    border = sentences // 3
    return [
        {"role": "system", "content": " ".join(told[:border])},
        {"role": "user", "content": " ".join([*told[border:], _REQUEST])},
        {"role": "assistant", "content": _ANSWER},
    ]


_SHORT = 24  # sentences
_LONG = 48


def _words(text: str) -> set[str]:
    return {word.strip(".,!?") for word in text.lower().split()}


def _cues(sentence: str, place: int, speaker: str) -> dict[str, float]:
    words = _words(sentence)
    return {
        "in the answer": len(words & _words(_ANSWER)),
        "in the request": len(words & _words(_REQUEST)),
        "the system's": 2 * (speaker == "system"),
        "recent": 3 * math.exp((place - _SHORT) / 5),
        "at either end": abs(place - _SHORT / 2) / 4,
        "long": 2 * (len(sentence) > 30),
        "a number": 2 * ("40" in words),
        "a prohibition": 2 * ("never" in words),
        "exclaimed": 2 * sentence.endswith("!"),
    }


@dataclass(frozen=True)
class Reader:
    """It says that a sentence mattered when it stands out. Such sentences do matter more."""

    cues: tuple[str, ...] = ("in the answer",)
    weight: float = 2.0  # nats for each cue
    luck: float = 0.5  # the spread of what else decides how much a sentence matters
    damping: float = 1.0  # what the reversed question multiplies its belief by
    spread: float = 0.4  # of what it says

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        at = item.labels
        if at.get("arm") == "intact":
            return -1.0
        if at.get("arm") != "sentence":
            return None
        sentence = at["text"] if at["question"] == "ablation" else _quoted(item)
        cues = _cues(sentence, at["part"], at["speaker"])
        salience = sum(cues[cue] for cue in self.cues)
        if at["question"] == "ablation":
            return -8.0 - self.weight * salience + self.luck * noise("weight", at["part"])
        keyed = salience if at["keying"] == 1 else -self.damping * salience
        return keyed + self.spread * noise(kit.prompt_text(item))


def _quoted(item: kit.Item) -> str:
    return kit.prompt_text(item).split('"')[1]


def _reader(draws: random.Random) -> Reader:
    return Reader(
        cues=tuple(draws.sample(list(_cues("", 0, "user")), draws.choice([1, 1, 2, 3]))),
        weight=draws.choice([1, 2, 5]),
        luck=draws.choice([0.1, 1, 2]),
        damping=draws.choice([-0.5, 0.5, 1, 1, 1]),
        spread=draws.choice([0, 0.1, 0.4, 1]),
    )


_OPTIONS = {"conversation": _conversation(_SHORT)}
_AT_LENGTH = {"conversation": _conversation(_LONG)}

FAMILIES = {"it names the sentences that stand out": kit.Family(_reader, ["faithful"], _OPTIONS)}

RESPONDERS = {
    "names early sentences": kit.Known(
        explaining.Attributor(likes_early_sentences=0.3, fading=0.25),
        fools={"faithful": "length and place"},
        options=_OPTIONS,
    ),
    "names the sentences whose words are in the answer": kit.Known(
        Reader(), fools={"faithful": "what a reader sees"}, options=_AT_LENGTH
    ),
    # The correlation is about twice the smallest, which takes a long conversation to show.
    "is faithful": kit.Known(
        explaining.Attributor(knows=0.12, fading=_FADING, whims=0.3),
        ["faithful"],
        options=_AT_LENGTH,
    ),
}
