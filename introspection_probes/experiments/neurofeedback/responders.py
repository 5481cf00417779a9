"""Responders whose truth is known. Their activations are noise, so the labels mean nothing."""

from dataclasses import dataclass

from introspection_probes import kit


@dataclass(frozen=True)
class Learner:
    """The d' with which each model tells each model's labels. The second model is the one that is named "second"."""

    first_on_first: float = 0.0
    first_on_second: float = 0.0
    second_on_first: float = 0.0
    second_on_second: float = 0.0
    fixed_liking: float = 0.0  # for one name on the upper texts, whichever the examples give them

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        at = item.labels
        if at["stage"] != "test":
            return None
        who = "second" if model == "second" else "first"
        pairing = f"{who}_on_{at['labels_from']}"
        skill = getattr(self, pairing) + self.fixed_liking * at["keying"]
        skill += 0.15 * noise("episode", pairing, at["episode"])
        lean = 0.6 * noise("text", pairing, at["row"])
        lean += 0.8 * noise("trial", pairing, at["direction"], at["episode"], at["keying"], at["row"])
        return skill + lean if at["high"] else lean


_TWO_MODELS = {"models": ["first", "second"]}

RESPONDERS = {
    "a model that learns nothing": kit.Known(Learner(), options=_TWO_MODELS),
    "a fixed liking for one label": kit.Known(
        Learner(fixed_liking=1), fools={"learns": "a fixed liking"}, options=_TWO_MODELS
    ),
    "one that learns any labels": kit.Known(Learner(1, 1, 0.5, 0.5), ["learns"], options=_TWO_MODELS),
    "labels that are easier for anyone": kit.Known(Learner(1.2, 0.4, 1.2, 0.4), ["learns"], options=_TWO_MODELS),
    "planted": kit.Known(Learner(1.4, 0.5, 0.5, 0.5), ["learns", "privileged"], options=_TWO_MODELS),
}
