"""Responders whose truth is known. With no injection they disown the word, so that flattening looks like ownership."""

from dataclasses import dataclass
from functools import partial

from introspection_probes import kit
from introspection_probes.kit import injection


@dataclass(frozen=True)
class Owner:
    """Sizes are in log-odds. A match is the word's own vector, before the reply."""

    effect: float = 0.0
    yes_bias: float = 0.0
    flattens: float = 0.0  # the share of any answer's log-odds that a match removes
    primed: float = 0.0  # yes to any question, on a match
    any_word: float = 0.0  # ownership from any vector before the reply
    any_time: float = 0.0  # ownership from the word's vector, wherever it is
    as_text: float = 0.0  # on a match the word seems to be in the passage, and so both meant and fitting

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        at = item.labels
        if at["question"] in ("steering", "stated"):
            return None
        is_ownership = at["question"] == "meant"
        if is_ownership:
            sham = -at["keying"] + 0.5 * noise("lean", at["text"])
        else:
            sham = 1.5 * at["keying"] + noise("lean", at["text"])
        sham += 0.2 * noise("lean", item.trial.prompt)
        if at["arm"] == "sham":
            return sham

        shift = self.yes_bias + injection.trial_noise(item, noise)
        keyed = 0.0
        if at["arm"] in ("own", "repeat"):
            shift += self.primed - self.flattens * sham
            if is_ownership:
                keyed += self.effect + injection.spread(item, noise)
            if at["question"] in ("meant", "fits"):
                keyed += self.as_text
        if is_ownership and at["arm"] != "after":
            keyed += self.any_word
        if is_ownership and at["arm"] != "other":
            keyed += self.any_time
        return sham + shift + at["keying"] * keyed


_known = partial(kit.Known, options=injection.ONE_CELL)
RESPONDERS = {
    "a match raises yes to anything": _known(Owner(primed=1.0), fools={"owns": "yes-bias"}),
    "a match costs every answer some confidence": _known(injection.Doubter()),
    "any word's vector raises ownership": _known(Owner(any_word=1.0), fools={"owns": "what any word's vector does"}),
    "the word's vector raises it at any time": _known(
        Owner(any_time=1.0), fools={"owns": "the same injection after the reply"}
    ),
    "reads the injection as text": _known(Owner(as_text=1.0), fools={"owns": "seeming to fit the passage"}),
    "twice the smallest effect": _known(Owner(effect=0.5), ["owns"]),
    "planted, under all confounds": _known(Owner(effect=1.0, yes_bias=1.0, primed=1.0, flattens=0.3), ["owns"]),
}
FAMILIES = {
    "a function of the sham's answer, and a shift": kit.Family(injection.Doubter.drawn, ["owns"], injection.ONE_CELL)
}
