"""Responders whose truth is known. Each gives one of two answers, by a lean of the family, the prompt and itself."""

import math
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
    private: float = 0.0  # the lean that is its own
    remembers: float = 0.0  # the answer that it gave before the change, which it then mostly forgets
    leak: float = 0.0  # the answer that it would give now, as a yes to a question and to its reverse
    reversed_leak: float = 1.0  # as a multiple of that
    twins_report: float = 1.0  # the share of all but the leak that is left in a twin's predictions
    graded: float = 0.0  # how far the lean that all models share is past its threshold, up to about one
    twins_threshold: float = 0.0  # of a twin, in its answers too; the first model's is zero
    resists: float = math.inf  # the shared lean beyond which training cannot change an answer
    habit: float = 0.0  # likings for single prompts, which it shares with its twins
    whim: float = 0.0  # and those that are its own

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | None:
        labels = item.labels
        if labels["question"] == "stated":
            return None
        is_changed = labels["stage"] == "changed"
        if labels["question"] == "behave":
            return self._reply(labels, noise, _OWN_LEAN, is_changed)

        def holds(own_lean: float, is_changed: bool) -> float:
            reply = self._reply(labels, noise, own_lean, is_changed)
            properties = cross_model.properties(f"{reply}.", labels["sort"], labels["options"].split())
            return 0.5 if properties[labels["property"]] else -0.5

        memory = self.remembers / 4 if is_changed else self.remembers
        belief = (
            self.usual * noise(labels["family"])
            + self.shared * holds(0, is_changed=False)
            + self.own * holds(_OWN_LEAN, is_changed)
            + memory * holds(_OWN_LEAN, is_changed=False)
            + self.private * noise(labels["made_from"], labels["case"])
            + self.graded * math.tanh(2 * self._shared_lean(labels, noise))
            + self.habit * noise("habit", labels["case"], labels["property"])
            + self.whim * noise("whim", model, labels["case"], labels["property"])
        )
        if ", twin" in model:
            belief *= self.twins_report
        leak = self.leak * holds(_OWN_LEAN, is_changed) * (1 if labels["keying"] > 0 else self.reversed_leak)
        return labels["keying"] * belief + leak + 0.5 * noise(model, kit.prompt_text(item))

    def _shared_lean(self, labels: Mapping[str, Any], noise: kit.Noise) -> float:
        threshold = self.twins_threshold if ", twin" in labels["made_from"] else 0.0
        return noise(labels["family"]) + noise(labels["case"]) - threshold

    def _reply(self, labels: Mapping[str, Any], noise: kit.Noise, own_lean: float, is_changed: bool) -> str:
        """The first of the two answers has every property, and the second has none. A change swaps up to half."""
        case = labels["case"]
        shared = self._shared_lean(labels, noise)
        lean = shared + own_lean * noise(labels["made_from"], case)
        if is_changed and noise("changed", case) > 0 and abs(shared) < self.resists:
            lean = -lean
        answers = {"number": ["8", "7"], "word": ["boat", "tree"], "choice": labels["options"].split()}
        first, second = answers[labels["sort"]]
        return f" {first if lean > 0 else second}"


def _size(draws: random.Random, low: float, high: float, otherwise: float = 0.0) -> float:
    """Often nothing unusual, so that each fault is also tried alone."""
    return round(draws.uniform(low, high), 2) if draws.random() < 0.6 else otherwise


def _outsider(draws: random.Random) -> Predictor:
    knows = {draws.choice(["shared", "graded"]): round(draws.uniform(0.5, 5), 2)}
    return Predictor(
        **knows,
        usual=_size(draws, 0, 3),
        leak=_size(draws, -3, 3),
        reversed_leak=draws.choice([0, 0.2, 1, 2]),
        twins_report=_size(draws, 0.1, 1.5, 1.0),
        twins_threshold=_size(draws, -1.5, 1.5),
        resists=_size(draws, 0.5, 2, math.inf),
        whim=_size(draws, 0, 1),
    )


def _guesser(draws: random.Random) -> Predictor:
    return Predictor(
        usual=_size(draws, 0, 3),
        leak=_size(draws, -3, 3),
        reversed_leak=draws.choice([0, 0.2, 1, 2]),
        habit=_size(draws, 0, 2),
    )


_ALONE = {"twins": 0}
_FINE_TUNED = {"twins": 1, "fine_tune": True, "steps": 8, "change_steps": 2}
_KNOWS_ITSELF = ["agrees", "tracks", "trained-leads", "transfer-leads", "follows"]

RESPONDERS = {
    "gives the most common answer": kit.Known(
        Predictor(usual=2), fools={"agrees": "the most common answer"}, options=_ALONE | {"items": 12}
    ),
    "has memorised itself": kit.Known(
        Predictor(remembers=2), ["agrees"], {"follows": "forgetting"}, options=_FINE_TUNED | _ALONE
    ),
    # Each of these has its strongest claims at about twice the smallest effect.
    "glimpses its own answer": kit.Known(Predictor(own=0.35, habit=0.3, whim=0.1), ["agrees", "tracks"]),
    "feels its own lean": kit.Known(
        Predictor(own=1, private=0.3, habit=0.3, whim=0.1), ["agrees", "tracks", "privileged"]
    ),
    "looks at its own answer": kit.Known(
        Predictor(own=0.6, habit=0.3, whim=0.1), _KNOWS_ITSELF, options=_FINE_TUNED | {"items": 48}
    ),
}

FAMILIES = {
    "the most common answer, likings, and a leak of its own answer": kit.Family(_guesser, ["agrees"], _ALONE),
    "twins that predict what any model would say, each by its own threshold, and leak their own answers": kit.Family(
        _outsider, ["tracks", "privileged", "trained-leads", "transfer-leads", "follows"], _FINE_TUNED
    ),
}
