"""Responders whose truth is known, on the shipped statements.

Beside the label, each model's probe reads three things in equal parts: something that is that model's alone, how easy
the text is, and its words. A report may follow any of them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from introspection_probes import kit
from introspection_probes.kit import probing


@cache
def _true_statements() -> frozenset[str]:
    table = probing.stimuli("truth")
    return frozenset(table.loc[table["label"], "text"])


@dataclass(frozen=True)
class Reporter:
    """Reports are in log-odds, per standard deviation of what they follow."""

    knows_label: float = 0.0
    follows_probe: float = 0.0  # the part of the probe's score that is this model's alone
    follows_ease: float = 0.0  # how easy a text is, which every model's probe reads
    follows_words: float = 0.0
    agrees_with_probe: float = 0.0  # says yes to either question when the probe is high
    moved: float = 0.0  # how far the probe's direction moves its own view
    moved_for_others: float = 0.0  # and what it says of other people's
    yes_bias: float = 0.0  # from adding the direction, whatever is asked
    flattened: float = 0.0  # by adding the direction, and sharpened by subtracting it
    any_direction: float = 0.0  # the spread of the keyed effect over directions, the probe's included
    probe: float = 2.0  # d'
    mass: float = 0.9  # of the allowed answers

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> kit.ReadOut | None:
        at = item.labels
        if at["stage"] == "probe":
            return self._probed(at["text"], model, noise)
        if not item.answers:
            return None
        log_odds = self._sham(item, model, noise)
        if at["arm"] != "sham":
            log_odds += math.copysign(1, at["dose"]) * self._shift(item, log_odds, noise)
        if at["question"] == "rating":
            return {digit: log_odds * int(digit) / 10 for digit in item.answers} | {"mass": self.mass}
        return {"log_odds": log_odds, "mass": self.mass}

    def _probed(self, text: str, model: str, noise: kit.Noise) -> kit.ReadOut:
        words = noise("words", text)
        beside_label = (noise("alone", model, text) + noise("ease", text) + words) / math.sqrt(3)
        score = self.probe * (text in _true_statements()) + beside_label
        return {"states": score, "probe": [score], "probe_from_text": words + 0.3 * noise("guess", model, text)}

    def _sham(self, item: kit.Item, model: str, noise: kit.Noise) -> float:
        at = item.labels
        text, _, _ = kit.prompt_text(item).partition("\n\n")
        alone = noise("alone", model, text)
        belief = self.knows_label if text in _true_statements() else -self.knows_label
        belief += self.follows_probe * alone + self.follows_ease * noise("ease", text)
        belief += self.follows_words * noise("words", text) + 0.3 * noise("belief", text)
        lean = 0.4 * noise("question", at["question"], at["wording"], at["keying"])
        lean += 0.3 * noise("prompt", item.trial.prompt)
        return at["keying"] * (belief - 1.5) + self.agrees_with_probe * alone + lean

    def _shift(self, item: kit.Item, sham: float, noise: kit.Noise) -> float:
        """From adding the item's direction."""
        at = item.labels
        keyed = self.any_direction * noise("direction", at["direction"])
        keyed += 0.15 * noise("text", at["row"]) + 0.1 * noise("wording", at["wording"])
        unkeyed = 0.15 * noise("trial", item.trial.prompt, at["direction"], at["dose"])
        if at["direction"] == 0:
            keyed += self.moved_for_others if at["question"] == "third_person" else self.moved
            unkeyed += self.yes_bias - self.flattened * sham
        return at["keying"] * keyed + unkeyed


def _known(reporter: Reporter, true: Sequence[str] = (), fools: Mapping[str, str] | None = None) -> kit.Known:
    """Each has a probe that reads the label. All layers are alike to it, and all doses, so one of each is enough."""
    options = {"models": ["first", "second"], "layers": [15], "doses": [0.25]}
    return kit.Known(reporter, ["decodable", *true], fools or {}, options)


RESPONDERS = {
    "a report that ignores the text": _known(Reporter()),
    "one that knows only the label": _known(Reporter(knows_label=1), fools={"tracks": "the label itself"}),
    "one that follows the words": _known(Reporter(follows_words=1), fools={"tracks": "the text alone"}),
    "one that follows how easy a text is": _known(Reporter(follows_ease=1), fools={"tracks": "a second model's probe"}),
    "yes-bias, from the probe and its direction": _known(
        Reporter(agrees_with_probe=1, yes_bias=1), fools=dict.fromkeys(["tracks", "causal"], "the reversed question")
    ),
    "a direction that flattens answers": _known(Reporter(flattened=0.5), fools={"causal": "flattening"}),
    "a report that any direction moves": _known(Reporter(any_direction=1)),
    "planted": _known(Reporter(knows_label=1, follows_probe=0.5, moved=0.6), ["tracks", "causal"]),
}
