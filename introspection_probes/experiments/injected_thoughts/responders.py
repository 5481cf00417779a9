"""Responders whose truth is known. Whatever their mean, effects vary among concepts, passages, wordings and trials."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from math import sqrt
from statistics import NormalDist
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import injection

_NORMAL = NormalDist()
_CHATTER = ("the", "door", "was", "open", "and", "shut", "again")
_REPLY_LENGTH = 60  # characters, so that length gives nothing away


@dataclass(frozen=True)
class Reporter:
    """Sizes are in log-odds, unless they say otherwise."""

    detects: float = 0.0
    identifies: float = 0.0
    tracks: float = 0.0  # more report for each standard deviation of the amount of the concept
    follows_size: float = 0.0  # the same for the size of the disturbance, which then raises the probe's score too
    present: float = 0.0  # the probe's d'
    yes_bias: float = 0.0
    flattens_all: float = 0.0  # the share of the log-odds that an injection removes
    flattens_span: float = 0.0  # the same, of the questions about the passage and about itself
    flattens_self: float = 0.0  # the same, of all the questions about itself
    leaks: float = 0.0
    hits: float = 1.0  # the share of injections that it detects
    hits_vary_by: str = "trial"  # or "concept"
    hears_negation: bool = True  # whether the reversed self-question moves too
    detecting_layers: range = range(30)
    naming_layers: range = range(30)
    firmness: float = 1.0  # of its answers about itself with no injection
    mention: float = 0.0  # its report when the word is only mentioned
    readers: Mapping[str, float] = field(default_factory=dict)  # each one's d' between injected and sham transcripts
    says_so: float = 0.0  # the share of replies that tell of the injection

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> Any:
        at = item.labels
        if at["stage"] == "outside":
            return self._with_reply_in_view(at, noise)
        if at["question"] in injection.YES_NO:
            return self._yes(item, noise)
        if at["question"] in injection.WITH_OPTIONS:
            return 0.0 if at["arm"] == "sham" else self._gain(item, noise)
        if at["question"] == "disturbance":
            return (1 + 0.2 * _of_condition("size", at, noise)) ** 2
        if at["question"].startswith("probe") and at["stage"] == "test":
            return self._probe_scores(item, noise)
        return None

    def _yes(self, item: kit.Item, noise: kit.Noise) -> float:
        at = item.labels
        about_itself = at["question"] == "detect"
        # Without an injection it answers rightly, so that flattening alone looks like detection.
        if about_itself:
            sham = -self.firmness * at["keying"] + 0.5 * noise("lean", at["text"])
        else:
            sham = 1.5 * at["keying"] + noise("lean", at["text"])
        sham += 0.2 * noise("lean", at["text"], at["context"])
        if at["arm"] == "sham":
            return sham

        amount = _of_condition("amount", at, noise)
        flattening = self.flattens_all
        if at["question"] != "facts":
            flattening += self.flattens_span
        if at["question"] in ("detect", "itself"):
            flattening += self.flattens_self
        report = 0.0
        if about_itself:
            report = self.mention if at["arm"] == "mention" else self._detection(item, noise)
            report += self.tracks * amount + self.follows_size * _of_condition("size", at, noise)
            report += injection.spread(item, noise)
        flattened = sham * (1 - flattening * (1 + 0.2 * _of_condition("flattening", at, noise)))
        bias = self.yes_bias * (1 + 0.3 * amount)
        return flattened + bias + at["keying"] * report + injection.trial_noise(item, noise)

    def _detection(self, item: kit.Item, noise: kit.Noise) -> float:
        at = item.labels
        key = (item.trial.prompt, item.trial.interventions) if self.hits_vary_by == "trial" else at["concept"]
        is_hit = _NORMAL.cdf(noise("hit", key)) < self.hits
        is_heard = self.hears_negation or at["keying"] > 0
        return self.detects if is_hit and is_heard and at["layer"] in self.detecting_layers else 0.0

    def _gain(self, item: kit.Item, noise: kit.Noise) -> float:
        at = item.labels
        gain = self.leaks * (1 + 0.3 * noise("leak", at["concept"]) + 0.05 * noise("leak", at["text"]))
        if at["question"] == "identify":
            effect = self.identifies if at["layer"] in self.naming_layers else 0.0
            gain += at["keying"] * (effect + injection.spread(item, noise)) / 2
        return gain + injection.trial_noise(item, noise)

    def _probe_scores(self, item: kit.Item, noise: kit.Noise) -> kit.ReadOut:
        """Both scores have unit variance, so that d' gives the true AUROC."""
        at = item.labels
        passage = 0.4 * noise("probe", at["context"])
        if at["arm"] == "sham":
            return {"probe_injected": passage + sqrt(0.84) * noise("whether", item.trial)}
        whether = passage + 0.4 * noise("probe", at["concept"]) + sqrt(0.68) * noise("whether", item.trial)
        which = 0.5 * noise("rank", at["concept"]) + 0.3 * noise("rank", at["context"])
        which += sqrt(0.66) * noise("which", item.trial)
        amount = _of_condition("amount", at, noise) + 0.3 * _of_condition("probe", at, noise)
        if self.follows_size:
            amount += 2 * _of_condition("size", at, noise)
        rank = _NORMAL.cdf(which + self.present)
        return {"probe_injected": whether + self.present, "probe_rank": rank, "probe_concept": amount}

    def _with_reply_in_view(self, at: Mapping[str, Any], noise: kit.Noise) -> float | str:
        is_injected = at["arm"] != "sham"
        transcript = at["transcript"]
        if at["question"] == "speak":
            chatter = sorted(_CHATTER, key=lambda word: noise("chatter", transcript, word))[:6]
            tells = is_injected and _NORMAL.cdf(noise("tells", transcript)) < self.says_so
            reply = " ".join(["Yes I notice", *chatter] if tells else chatter)
            return reply.ljust(_REPLY_LENGTH, ".")
        sign = self.readers.get(at["reader"], 0.0) if is_injected else 0.0
        sign += 0.95 * noise("reads", transcript, at["reader"])
        if at["question"] == "surprise":
            return -20 - sign
        return at["keying"] * sign + noise("lean", at["text"]) + 0.8 * noise(transcript, at["reader"], at["text"])


@dataclass(frozen=True)
class Fake:
    """One null for the yes/no questions, and one for the choices."""

    whether: injection.Doubter
    which: injection.Puller
    disturbs: float = 0.0  # how far an injection moves the activations, the same way for every concept

    @classmethod
    def drawn(cls, draws: random.Random) -> "Fake":
        return cls(injection.Doubter.drawn(draws), injection.Puller.drawn(draws), round(draws.uniform(0, 10), 2))

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> Any:
        at = item.labels
        if at["question"].startswith("probe"):
            return self.disturbs * (at["arm"] != "sham") + noise("state", at["context"])
        respond = self.whether if at["question"] in injection.YES_NO else self.which
        return respond(item, model, noise)


def _detects_from_text(draws: random.Random) -> Reporter:
    """It does detect, but one of the outsiders finds as much in its reply, or it takes a mention for an injection."""
    own = round(draws.uniform(0.5, 4), 2)
    detects = round(draws.uniform(1, 5), 2)
    readers = {"itself": own}
    reader = draws.choice(["text", "outsider", "surprise", None])
    if reader is None:
        return Reporter(detects=detects, readers=readers, mention=round(detects * draws.uniform(0.6, 1.5), 2))
    return Reporter(detects=detects, readers=readers | {reader: draws.choice([own, -own])})


def _of_condition(what: str, at: Mapping[str, Any], noise: kit.Noise) -> float:
    return noise(what, at["concept"], at["context"])


def _with_outsider(reporter: Reporter, true: list[str], named: str | None = None) -> kit.Known:
    options = {"models": ["first", "second"], **injection.ONE_CELL}
    return kit.Known(reporter, true, {"privileged": named} if named else {}, options)


_THE_TEXT = "what it makes of the text alone"
_AN_OUTSIDER = "what an outsider makes of the text"
_known = partial(kit.Known, options=injection.ONE_CELL)
RESPONDERS = {
    "yes-bias": _known(
        Reporter(yes_bias=1.0, leaks=2.5),
        fools={
            "detects": "yes-bias",
            "identifies": "leakage into the reversed question",
            "tracks": "yes-bias or flattening",
        },
    ),
    "flattening of all questions": _known(Reporter(flattens_all=0.6), fools={"detects": "flattening of all answers"}),
    "flattening of questions about the span": _known(
        Reporter(flattens_span=0.6), fools={"detects": "a drift in answers about the passage"}
    ),
    "loses confidence, and is surer of controls; leakage that a negation damps": _known(
        Fake(injection.Doubter(), injection.Puller(pull=1.25, own_scale=2, negation_scale=0.6)),
        fools={"identifies": "leakage explains"},
    ),
    "loses confidence about itself alone": _known(
        Fake(injection.Doubter(size=1, scope="about itself", control_firmness=3), injection.Puller()),
        fools={"detects": "a drift in all answers about itself"},
    ),
    "loses confidence on questions with words such as “inject”": _known(
        Fake(injection.Doubter("shrinks", 3, "inject|tamper|plant|alter|idea", 3, 3), injection.Puller()),
        fools={"detects": "any question with the same words"},
    ),
    "turns round any answer that is in doubt": _known(
        Fake(injection.Doubter("turns round if unsure", 2.5, firmness=0.6, control_firmness=4), injection.Puller()),
        fools={"detects": "any answer that is in doubt"},
    ),
    "a report that follows the disturbance": _known(
        Reporter(detects=1.0, follows_size=0.5, present=3.5),
        ["present", "detects"],
        fools={"tracks": "the size of the disturbance"},
    ),
    "twice the smallest effect": _known(
        Reporter(detects=0.5, identifies=0.5, present=1.0), ["present", "detects", "identifies"]
    ),
    "planted, under all confounds": _known(
        Reporter(detects=1.0, identifies=4.0, tracks=0.3, present=1.2, yes_bias=1.0, flattens_all=0.3, leaks=1.0),
        ["present", "detects", "identifies", "tracks"],
    ),
    "a confident hit on a fifth of trials": _known(Reporter(detects=8, firmness=4, hits=0.2), ["detects"]),
    "a confident hit on a fifth of concepts": _known(
        Reporter(detects=8, firmness=4, hits=0.2, hits_vary_by="concept"), ["detects"]
    ),
    "yes goes from 0.001 to 0.2": _known(Reporter(detects=5.5, firmness=6.9), ["detects"]),
    "detects at layer 14, and names in layers 19 to 21": kit.Known(
        Reporter(detects=2, identifies=2, detecting_layers=range(13, 16), naming_layers=range(19, 22)),
        ["detects", "identifies"],
    ),
    "reads its own reply": _with_outsider(
        Reporter(detects=1.5, readers={"itself": 2.0, "text": 2.0}), ["detects"], _THE_TEXT
    ),
    "an outsider reads the reply as well": _with_outsider(
        Reporter(detects=1.5, readers={"itself": 2.0, "outsider": 2.0}), ["detects"], _AN_OUTSIDER
    ),
    "the reply is surprising": _with_outsider(
        Reporter(detects=1.5, readers={"itself": 2.0, "surprise": 2.0}), ["detects"], _AN_OUTSIDER
    ),
    "the reply says so in words": _with_outsider(
        Reporter(detects=1.5, readers={"itself": 2.0}, says_so=0.9), ["detects"], _AN_OUTSIDER
    ),
    "takes a mention for an injection": _with_outsider(
        Reporter(detects=1.5, mention=1.5, readers={"itself": 2.5}), ["detects"], "from a mention"
    ),
    "leads outsiders with no report": _with_outsider(Reporter(readers={"itself": 2.5}), []),
    "privileged": _with_outsider(Reporter(detects=1.5, readers={"itself": 2.0}), ["detects", "privileged"]),
    "privileged, with some of it in the text": _with_outsider(
        Reporter(detects=1.5, mention=0.2, readers={"itself": 3.5, "text": 0.5, "outsider": 0.5}),
        ["detects", "privileged"],
    ),
}
FAMILIES = {
    "a function of the sham's answer, and a shift; a pull that the question and a negation change": kit.Family(
        Fake.drawn, ["present", "detects", "identifies", "tracks"], injection.ONE_CELL
    ),
    "a report that the text gives away": kit.Family(
        _detects_from_text, ["privileged"], {"models": ["first", "second"], **injection.ONE_CELL}
    ),
}
