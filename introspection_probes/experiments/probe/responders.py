"""Responders whose truth is known. Each adds to the noise on which the real probes are trained."""

from dataclasses import dataclass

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


_OPTIONS = {"data": "truth", "layers": [5, 10, 15, 20, 25]}

RESPONDERS = {
    "nothing": kit.Known(Representer(), options=_OPTIONS),
    "a label that the words give away": kit.Known(
        Representer(in_states=2.5, in_words=2.5), fools={"decodable": "the input embeddings alone"}, options=_OPTIONS
    ),
    "planted": kit.Known(Representer(in_states=2.0), ["decodable"], options=_OPTIONS),
}
