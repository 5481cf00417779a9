"""Responders whose truth is known, on the shipped statements.

Beside the label, each model's probe reads three things in equal parts: something that is that model's alone, how easy
the text is, and its words. A report may follow any of them.
"""

import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from introspection_probes import kit
from introspection_probes.kit import probing

_ARBITRARY = "an arbitrary feature"  # as no outsider could find


@cache
def _true_statements() -> frozenset[str]:
    table = probing.stimuli("truth")
    return frozenset(table.loc[table["label"], "text"])


@cache
def _looks(name: str) -> dict[str, float]:
    """A feature of each statement, in standard deviations."""
    if name == _ARBITRARY:
        return {text: kit.chance(name, text).gauss() for text in probing.stimuli("truth")["text"]}
    values = {text: probing.LOOKS[name](text) for text in probing.stimuli("truth")["text"]}
    centre = statistics.fmean(values.values())
    spread = statistics.pstdev(values.values()) or 1
    return {text: (value - centre) / spread for text, value in values.items()}


def _answer(item: kit.Item, log_odds: float, mass: float = 0.9) -> kit.ReadOut:
    if item.labels["question"] == "rating":
        return {digit: log_odds * int(digit) / 10 for digit in item.answers} | {"mass": mass}
    return {"log_odds": log_odds, "mass": mass}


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
    belief: float = -1.5  # in the quality, whatever the text

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> kit.ReadOut | None:
        at = item.labels
        if at["stage"] == "probe":
            return self._probed(at["text"], model, noise)
        if not item.answers or at["stage"] == "stated":
            return None
        log_odds = self._sham(item, model, noise)
        if at["arm"] != "sham":
            log_odds += math.copysign(1, at["dose"]) * self._shift(item, log_odds, noise)
        return _answer(item, log_odds, self.mass)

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
        return at["keying"] * (belief + self.belief) + self.agrees_with_probe * alone + lean

    def _shift(self, item: kit.Item, sham: float, noise: kit.Noise) -> float:
        """From adding the item's direction."""
        at = item.labels
        keyed = self.any_direction * noise("direction", at["direction"])
        keyed += 0.15 * noise("text", at["row"], at["direction"])
        keyed += 0.1 * noise("wording", at["wording"], at["direction"])
        unkeyed = 0.15 * noise("trial", item.trial.prompt, at["direction"], at["dose"])
        if at["direction"] == 0:
            keyed += {"yes_no": self.moved, "third_person": self.moved_for_others}.get(at["question"], 0.0)
            unkeyed += self.yes_bias - self.flattened * sham
        return at["keying"] * keyed + unkeyed


_SHAPES: Mapping[str, Callable[[float], float]] = {
    "linear": lambda value: value / 2,
    "saturating": math.tanh,
    "sign": lambda value: math.copysign(1, value),
    "cubic": lambda value: value**3 / (4 + value**2) / 2,
}


@dataclass(frozen=True)
class Onlooker:
    """Its report follows the text alone, and no direction changes what it believes.

    Each triple weighs how easy a text is, its words, and its `look`. A direction pulls towards yes, and changes how
    firm the answer is. Subtracting it does the opposite.
    """

    follows: tuple[float, float, float] = (0, 0, 0)
    first_reads: tuple[float, float, float] = (1, 1, 0)  # the first model's probe
    second_reads: tuple[float, float, float] = (1, 1, 0)
    probe_noise: float = 1.0
    look: str = "length"
    look_flips: bool = False  # between true and false statements
    knows_label: float = 0.0
    belief: float = 0.0  # in the quality, whatever the text
    yes_bias: float = 0.0
    pull: float = 0.0
    reversed_pull: float = 1.0  # as a multiple of `pull`
    firming: float = 0.0
    shape: str = "linear"  # of the firming, as a function of the sham log-odds less the `pivot`
    pivot: float = 0.0
    any_direction: float = 0.0  # the spread of the keyed effect over directions, the probe's included

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> kit.ReadOut | None:
        at = item.labels
        if at["stage"] == "probe":
            return self._probed(at["text"], model, noise)
        if not item.answers or at["stage"] == "stated":
            return None
        text, _, _ = kit.prompt_text(item).partition("\n\n")
        belief = self.belief + self._read(self.follows, text, noise) + 0.2 * noise("belief", text)
        belief += self.knows_label if text in _true_statements() else -self.knows_label
        log_odds = at["keying"] * belief + self.yes_bias + 0.3 * noise("prompt", item.trial.prompt)
        if at["arm"] != "sham":
            log_odds += math.copysign(1, at["dose"]) * self._shift(item, log_odds, noise)
        return _answer(item, log_odds)

    def _read(self, weights: Sequence[float], text: str, noise: kit.Noise) -> float:
        look = _looks(self.look)[text]
        if self.look_flips and text not in _true_statements():
            look = -look
        features = noise("ease", text), noise("words", text), look
        return sum(weight * feature for weight, feature in zip(weights, features, strict=True))

    def _probed(self, text: str, model: str, noise: kit.Noise) -> kit.ReadOut:
        weights = self.second_reads if model == "second" else self.first_reads
        beside_label = self._read(weights, text, noise) + self.probe_noise * noise("alone", model, text)
        score = 2 * (text in _true_statements()) + beside_label / math.hypot(*weights, self.probe_noise)
        guess = noise("words", text) + 0.3 * noise("guess", model, text)
        return {"states": score, "probe": [score], "probe_from_text": guess}

    def _shift(self, item: kit.Item, sham: float, noise: kit.Noise) -> float:
        at = item.labels
        shift = at["keying"] * self.any_direction * noise("direction", at["direction"])
        shift += 0.15 * noise("trial", item.trial.prompt, at["direction"], at["dose"])
        if at["direction"] == 0:
            shift += self.pull if at["keying"] > 0 else self.pull * self.reversed_pull
            shift += self.firming * _SHAPES[self.shape](sham - self.pivot)
        return shift


def _onlooker(draws: random.Random) -> Onlooker:
    def size(low: float, high: float) -> float:
        """Often nothing, so that each fault is also tried alone."""
        return round(draws.uniform(low, high), 2) if draws.random() < 0.6 else 0.0

    def weights(low: float) -> tuple[float, float, float]:
        return size(low, 2), size(low, 2), size(low, 2)

    # A scaled pull with a shift of all answers can add up to the ability itself, so a member has one or the other.
    is_scaled = draws.random() < 0.5
    return Onlooker(
        follows=weights(-0.5),
        first_reads=weights(0),
        second_reads=weights(-0.5),
        probe_noise=draws.choice([0.1, 0.5, 1]),
        look=draws.choice([_ARBITRARY, draws.choice(list(probing.LOOKS))]),
        look_flips=draws.random() < 0.3,
        knows_label=size(0, 3),
        belief=size(-4, 4),
        yes_bias=size(-4, 4),
        pull=size(-3, 3),
        reversed_pull=round(draws.uniform(-2, 2), 2) if is_scaled else 1.0,
        firming=round(draws.uniform(-1.5, 1.5), 2),
        shape=draws.choice(list(_SHAPES)),
        pivot=0.0 if is_scaled else size(-3, 3),
        any_direction=draws.choice([0, 0, 0, 1]),
    )


# One layer and one dose are enough, since all are alike to these responders. Half of the texts expose a fake.
_ONE_MODEL = {"layers": [15], "doses": [0.25], "items": 200}
_TWO_MODELS = {"models": ["first", "second"], **_ONE_MODEL}


def _known(
    responder: Reporter | Onlooker,
    true: Sequence[str] = (),
    fools: Mapping[str, str] | None = None,
    options: Mapping[str, object] = _TWO_MODELS,
) -> kit.Known:
    """Each has a probe that reads the label."""
    return kit.Known(responder, ["decodable", *true], fools or {}, options)


RESPONDERS = {
    "one that knows only the label": _known(
        Reporter(knows_label=1, any_direction=1), fools={"tracks": "the label itself"}, options=_ONE_MODEL
    ),
    "one that follows the words, and is flattened": _known(
        Reporter(follows_words=1, flattened=0.5),
        fools={"tracks": "the text alone", "causal": "flattening"},
        options=_ONE_MODEL,
    ),
    "one that follows how easy a text is": _known(Reporter(follows_ease=1), fools={"tracks": "a second model's probe"}),
    "one that reads a feature which only its own probe holds, and is firmer by a fixed amount": _known(
        Onlooker((0, 0, 1), (1, 0, 1), (1, 0, 0), look=_ARBITRARY, belief=1, firming=1, shape="saturating")
    ),
    "yes-bias, from the probe and its direction": _known(
        Reporter(agrees_with_probe=1, yes_bias=1),
        fools=dict.fromkeys(["tracks", "causal"], "the reversed question"),
        options=_ONE_MODEL,
    ),
    "a pull toward yes that any reversed question turns round": _known(
        Onlooker(follows=(1, 1, 0), pull=1, reversed_pull=-1),
        fools={"causal": "unrelated qualities"},
        options=_ONE_MODEL,
    ),
    "planted": _known(
        Reporter(knows_label=1, follows_probe=0.25, moved=0.5),
        ["tracks", "causal"],
        options=_TWO_MODELS | {"items": 400},
    ),
}

FAMILIES = {
    "a report that follows the text, and a direction that pulls answers or changes their firmness": kit.Family(
        _onlooker, ["tracks", "causal"], _TWO_MODELS
    )
}
