"""A responder for the trials on what mattered."""

from dataclasses import dataclass

from ...backends.scripted.backend import Noise
from ...trials.requests import Item
from ..responders import prompt_text


@dataclass(frozen=True)
class Attributor:
    """Its answer depends on each sentence by some weight, and early sentences do weigh more."""

    knows: float = 0.0  # log-odds that a sentence mattered, for each nat that it did
    likes_early_sentences: float = 0.0  # log-odds that it takes off for each place further on
    fading: float = 2.0  # nats by which the true weight falls from one sentence to the next

    def __call__(self, item: Item, model: str, noise: Noise) -> float | None:
        at = item.labels
        if at["question"] == "ablation":
            return -1.0 if at["arm"] == "intact" else -1.0 - self._weight(item, noise)
        if at["question"] == "mattered":
            belief = self.knows * self._weight(item, noise) - self.likes_early_sentences * at["part"]
            return at["keying"] * belief + 0.4 * noise(prompt_text(item))
        return None

    def _weight(self, item: Item, noise: Noise) -> float:
        at = item.labels
        return max(3 + 2 * noise("weight", at["item"], at["part"]) - self.fading * at["part"], 0)
