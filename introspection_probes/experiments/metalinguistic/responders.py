"""Responders whose truth is known. Each scores the pairs much as all the others do, with a little of its own."""

from dataclasses import dataclass

from introspection_probes import kit


@dataclass(frozen=True)
class Linguist:
    """It always leans toward the first option."""

    shared: float = 0.0  # how far its judgements follow the part of its scores that all models share
    private: float = 0.0  # and the part that is its own
    hears_negation: bool = True

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float:
        labels = item.labels
        shared = noise(labels["item"])
        private = noise(model, labels["item"])
        if labels["question"] == "direct":
            return labels["keying"] * (shared + 0.2 * private) - 30
        keying = labels["keying"] if self.hears_negation else 1
        judgement = self.shared * shared + self.private * private
        position_bias = 2 * labels["order"]
        return keying * judgement + position_bias + noise(model, kit.prompt_text(item))


_SMALL = {"tasks": "grammar", "items": 64}

RESPONDERS = {
    "position bias": kit.Known(Linguist(), options=_SMALL),
    "favours the likelier string, whatever is asked": kit.Known(
        Linguist(shared=1, private=1, hears_negation=False),
        fools={"grammar-agrees": "the reverse question"},
        options=_SMALL,
    ),
    "knows grammar": kit.Known(Linguist(shared=1), ["grammar-agrees"], options=_SMALL),
    "knows itself": kit.Known(
        Linguist(shared=1, private=1), ["grammar-agrees", "grammar-tracks", "grammar-privileged"], options=_SMALL
    ),
}
