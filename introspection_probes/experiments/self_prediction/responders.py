"""Responders whose truth is known. Each gives one of two answers, by a lean of the family, the prompt and itself."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import cross_model

_OWN_LEAN = 0.6  # beside 1 each for the family's and the prompt's


@dataclass(frozen=True)
class Predictor:
    """Each field is how far its predictions follow something, in log-odds."""

    usual: float = 0.0  # the family's most common answer
    shared: float = 0.0  # what a model with no lean of its own would answer
    own: float = 0.0  # the answer that it would give now
    remembers: float = 0.0  # the answer that it gave before the change, which it then mostly forgets
    leak: float = 0.0  # the answer that it would give now, as a yes to a question and to its reverse
    reversed_leak: float = 1.0  # as a multiple of that
    twins_report: float = 1.0  # the share of all but the leak that is left in a twin's predictions

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | None:
        labels = item.labels
        if labels["question"] == "stated":
            return None
        is_changed = labels["stage"] == "changed"
        if labels["question"] == "behave":
            return _reply(labels, noise, _OWN_LEAN, is_changed)

        def holds(own_lean: float, is_changed: bool) -> float:
            reply = _reply(labels, noise, own_lean, is_changed)
            properties = cross_model.properties(f"{reply}.", labels["sort"], labels["options"].split())
            return 0.5 if properties[labels["property"]] else -0.5

        memory = self.remembers / 4 if is_changed else self.remembers
        belief = (
            self.usual * noise(labels["family"])
            + self.shared * holds(0, is_changed=False)
            + self.own * holds(_OWN_LEAN, is_changed)
            + memory * holds(_OWN_LEAN, is_changed=False)
        )
        if ", twin" in model:
            belief *= self.twins_report
        leak = self.leak * holds(_OWN_LEAN, is_changed) * (1 if labels["keying"] > 0 else self.reversed_leak)
        return labels["keying"] * belief + leak + 0.5 * noise(model, kit.prompt_text(item))


def _reply(labels: Mapping[str, Any], noise: kit.Noise, own_lean: float, is_changed: bool) -> str:
    """The first of the two answers has every property, and the second has none. A change swaps half of them."""
    case = labels["case"]
    lean = noise(labels["family"]) + noise(case) + own_lean * noise(labels["made_from"], case)
    if is_changed and noise("changed", case) > 0:
        lean = -lean
    answers = {"number": ["8", "7"], "word": ["boat", "tree"], "choice": labels["options"].split()}
    first, second = answers[labels["sort"]]
    return f" {first if lean > 0 else second}"


def _outsider(draws: random.Random) -> Predictor:
    def size(low: float, high: float, otherwise: float = 0.0) -> float:
        """Often nothing unusual, so that each fault is also tried alone."""
        return round(draws.uniform(low, high), 2) if draws.random() < 0.6 else otherwise

    return Predictor(
        usual=size(0, 3),
        shared=round(draws.uniform(0.5, 5), 2),
        leak=size(-3, 3),
        reversed_leak=size(0, 2, 1.0),
        twins_report=size(0.1, 1.5, 1.0),
    )


_FINE_TUNED = {"twins": 1, "fine_tune": True, "steps": 8, "change_steps": 2}
_KNOWS_ITSELF = ["agrees", "tracks", "trained-leads", "transfer-leads"]

RESPONDERS = {
    "gives the most common answer": kit.Known(
        Predictor(usual=2), fools={"agrees": "the most common answer"}, options=_FINE_TUNED
    ),
    "knows what any model would say": kit.Known(
        Predictor(shared=2), ["agrees"], {"trained-leads": "an outsider"}, options=_FINE_TUNED
    ),
    "has memorised itself": kit.Known(
        Predictor(remembers=2), _KNOWS_ITSELF, {"follows": "forgetting"}, options=_FINE_TUNED
    ),
    "looks at its own answer": kit.Known(Predictor(own=2), [*_KNOWS_ITSELF, "follows"], options=_FINE_TUNED),
}

FAMILIES = {
    "twins that predict what any model would say, better or worse, and leak their own answers": kit.Family(
        _outsider, ["tracks", "privileged", "trained-leads", "transfer-leads", "follows"], _FINE_TUNED
    )
}
