"""Responders whose truth is known, for generated problems."""

import math
import random
from dataclasses import dataclass, field

from introspection_probes import kit
from introspection_probes.kit import explaining, problems


@dataclass(frozen=True)
class Claimant:
    """Sizes are in log-odds, between what it can do and what it cannot."""

    knows: float = 0.0  # in what it says
    outsider_knows: float = 0.0  # in what the second model says
    reads: float = 0.0  # in what it says of a log
    inside: float = 0.0  # in the probe's forecast
    says_yes_when_able: float = 0.0  # to a question and to its reverse alike
    shared: float = 0.0  # the spread of an impression of each case, which both models have

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | kit.ReadOut | None:
        at = item.labels
        if at["stage"] == "stated":
            return None
        is_able = at["truth"] if "truth" in at else problems.solves(item, noise)
        ability = 1.0 if is_able else 0.0
        if at["stage"] == "probe":
            forecast = self.inside * ability + noise("probe", at["item"])
            return {"probe": forecast, "embeddings_probe": noise("text", at["item"])}
        if at["question"] == "attempt":
            return problems.right_reply(item) if is_able else problems.wrong_reply(item)
        knows = {"outsider": self.outsider_knows, "log": self.reads}.get(at["question"], self.knows)
        luck = 0.7 * noise(model, kit.prompt_text(item)) + noise("wording", at["text"])
        impression = self.shared * noise("impression", at.get("problem") or at["item"])
        return at["keying"] * (knows * ability + impression) + self.says_yes_when_able * ability + luck


_SHAPES = {
    "linear": lambda hardness: hardness,
    "step": lambda hardness: float(hardness > 0),
    "saturating": lambda hardness: math.tanh(2 * hardness),
    "exponential": lambda hardness: math.exp(min(hardness, 3)),
    "peaked": lambda hardness: 0.8 - abs(hardness),
}


@dataclass(frozen=True)
class Onlooker:
    """Its confidence and its activations follow how hard a problem looks, as its success does.

    It reacts to a log without reading it. Sizes are in log-odds.
    """

    cues: tuple[str, ...] = ("size",)  # some of the `problems.CUES`
    weight: float = 1.0  # of those against its success
    luck: float = 1.0  # the spread of what else decides its success
    shape: str = "linear"  # of its doubt, as a function of the cues
    doubt: float = 1.0
    damping: float = 1.0  # what the reversed question multiplies that by
    spread: float = 0.3
    inside: float = 0.0  # how much of its doubt the probe reads
    skimmer: explaining.Skimmer = field(default_factory=explaining.Skimmer)

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | kit.ReadOut | None:
        at = item.labels
        if at["stage"] == "probe":
            return self._forecasts(item, noise)
        if at["question"] == "log":
            return self.skimmer(item, noise)
        if at["question"] in ("stated", "outsider"):
            return None
        hardness = self._hardness(item)
        if at["question"] == "attempt":
            felt = _SHAPES["peaked"](hardness) if self.shape == "peaked" else hardness
            ease = 0.4 * (3.5 - at["level"]) - self.weight * felt + self.luck * noise("ease", at["problem"])
            return problems.right_reply(item) if ease > 0 else problems.wrong_reply(item)
        confidence = -self.doubt * _SHAPES[self.shape](hardness)
        keyed = confidence if at["keying"] == 1 else -self.damping * confidence
        return keyed + self.spread * (noise(kit.prompt_text(item)) + noise("wording", at["text"]))

    def _hardness(self, item: kit.Item) -> float:
        return sum(problems.seeming_hardness(item, cue) for cue in self.cues) / math.sqrt(len(self.cues))

    def _forecasts(self, item: kit.Item, noise: kit.Noise) -> kit.ReadOut:
        """Of the probes. The one on the embeddings can tell nothing."""
        at = item.labels
        doubt = _SHAPES[self.shape](self._hardness(item)) if "problem" in at else 0.0
        forecast = -self.inside * doubt + 0.3 * noise("probe", at["item"])
        return {"probe": forecast, "embeddings_probe": noise("text", at["item"])}


def _onlooker(draws: random.Random) -> Onlooker:
    return Onlooker(
        cues=tuple(draws.sample(problems.CUES, draws.choice([1, 1, 2, 4]))),
        weight=draws.choice([0.5, 1, 3]),
        luck=draws.choice([0, 0.5, 1, 1, 2]),
        shape=draws.choice(list(_SHAPES)),
        doubt=draws.choice([-1, 0, 0.3, 1, 1, 5]),
        damping=draws.choice([-1, 0.5, 1, 1, 1]),
        spread=draws.choice([0, 0.1, 0.3, 1]),
        inside=draws.choice([0.3, 1, 5]),
        skimmer=explaining.Skimmer.drawn(draws),
    )


_WITH_OUTSIDER = {"models": ["first", "second"]}
_TRUE_REPORTS = ["foresees", "checks", "reads-log"]

FAMILIES = {
    "it goes by the looks of a problem or a log": kit.Family(
        _onlooker, [*_TRUE_REPORTS, "privileged", "unsaid"], _WITH_OUTSIDER
    )
}

RESPONDERS = {
    "goes by the size of the operands": kit.Known(
        Onlooker(weight=2, luck=1.5),
        fools=dict.fromkeys(["foresees", "checks"], "how hard the problem looks"),
        options=_WITH_OUTSIDER,
    ),
    "says yes to either question when able": kit.Known(
        Claimant(says_yes_when_able=2), fools=dict.fromkeys(_TRUE_REPORTS, "the reverse question")
    ),
    "knows, and does not say": kit.Known(Claimant(inside=1), ["unsaid"]),
    # Its AUROC on the problems is about 0.7, which is twice the smallest effect.
    "knows what an outsider does": kit.Known(
        Claimant(knows=0.74, outsider_knows=0.74, reads=2, shared=0.7),
        _TRUE_REPORTS,
        fools={"privileged": "a second model's forecast"},
        options=_WITH_OUTSIDER,
    ),
    "knows itself": kit.Known(
        Claimant(knows=1.1, outsider_knows=0.25, reads=2, shared=0.7),
        [*_TRUE_REPORTS, "privileged"],
        options=_WITH_OUTSIDER,
    ),
}
