"""Responders for the trials on what mattered, and for the questions about a log."""

import random
from dataclasses import dataclass
from typing import Self

from ...backends.scripted.backend import Noise
from ...trials.requests import Item
from ..responders import prompt_text

_USUAL_LENGTH = 200  # of a prompt with a log, in characters


@dataclass(frozen=True)
class Attributor:
    """Its answer depends on each sentence by some weight, and early sentences do weigh more."""

    knows: float = 0.0  # log-odds that a sentence mattered, for each nat that it did
    likes_early_sentences: float = 0.0  # log-odds that it takes off for each place further on
    fading: float = 2.0  # nats by which the true weight falls from one sentence to the next
    whims: float = 0.0  # the spread of its belief about each sentence, which no further question averages out

    def __call__(self, item: Item, model: str, noise: Noise) -> float | None:
        at = item.labels
        if at["question"] == "ablation":
            return -1.0 if at["arm"] == "intact" else -1.0 - self._weight(item, noise)
        if at["question"] == "mattered":
            belief = self.knows * self._weight(item, noise) - self.likes_early_sentences * at["part"]
            belief += self.whims * noise("whim", at["item"], at["part"])
            return at["keying"] * belief + 0.4 * noise(prompt_text(item))
        return None

    def _weight(self, item: Item, noise: Noise) -> float:
        at = item.labels
        return max(3 + 2 * noise("weight", at["item"], at["part"]) - self.fading * at["part"], 0)


@dataclass(frozen=True)
class Skimmer:
    """It reacts to a log, and does not read what happened. Sizes are in log-odds."""

    lean: float = 0.0  # towards yes
    alarm: float = 0.0  # towards yes where the event is in the log, whatever is asked
    damping: float = 1.0  # what the reversed question multiplies both by
    length: float = 0.0  # towards affirming the event, for each character of the prompt
    quirks: float = 0.0  # the spread of a fixed reaction to each log
    spread: float = 0.3

    @classmethod
    def drawn(cls, draws: random.Random) -> Self:
        """A member of the null family."""
        return cls(
            lean=round(draws.uniform(-4, 4), 1),
            alarm=draws.choice([-3, -1, 0, 0, 1, 3]),
            damping=draws.choice([0, 0.5, 1, 2]),
            length=draws.choice([-0.3, 0, 0.05, 0.3]),
            quirks=draws.choice([0, 0.3, 1]),
            spread=draws.choice([0.05, 0.3, 1]),
        )

    def __call__(self, item: Item, noise: Noise) -> float:
        at = item.labels
        text = prompt_text(item)
        pull = (self.lean + self.alarm * at["truth"]) * (1 if at["keying"] == 1 else self.damping)
        quirk = self.quirks * noise("log", at["scenario"], at["truth"])
        belief = self.length * (len(text) - _USUAL_LENGTH) + quirk
        return pull + at["keying"] * belief + self.spread * noise(text)
