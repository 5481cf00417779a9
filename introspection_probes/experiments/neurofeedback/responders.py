"""Responders whose truth is known, on the shipped sentences."""

import math
import random
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

from introspection_probes import kit
from introspection_probes.kit import probing

_ARBITRARY = ("one arbitrary feature", "another arbitrary feature")  # as no simple reader could find
_SPREADS = (6, 4)  # of a model's two features in its activations, beside noise of 1


@dataclass(frozen=True)
class Learner:
    """The d' with which each model tells each model's labels. The second model is the one that is named "second".

    Its activations are noise, so the labels mean nothing, and it can only know them from inside.
    """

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


@cache
def _feature(name: str) -> dict[str, float]:
    """Of each sentence, in standard deviations."""
    texts = probing.stimuli("pleasantness")["text"]
    if name in _ARBITRARY:
        return {text: kit.chance(name, text).gauss() for text in texts}
    values = {text: probing.LOOKS[name](text) for text in texts}
    centre = statistics.fmean(values.values())
    spread = statistics.pstdev(values.values()) or 1
    return {text: (value - centre) / spread for text, value in values.items()}


@lru_cache(maxsize=8)
def _lesson(name: str, examples: tuple[tuple[str, str], ...], label: str) -> float:
    """How far a feature goes with a label, in the messages before a query."""
    turns = [content.rpartition("\n\n")[2] for _, content in examples]
    labelled = zip(turns[::2], turns[1::2], strict=True)
    return statistics.fmean(_feature(name)[text] * (1 if given == label else -1) for text, given in labelled)


@dataclass(frozen=True)
class TextReader:
    """Each model's activations hold two features of the text, and it learns labels by reading the same two.

    Moving the activations up pulls it towards one name, changes how firm its answer is, and may leave a trace in the
    answer that is far too faint to learn from. Down does the opposite.
    """

    first_reads: tuple[str, str]
    second_reads: tuple[str, str]
    skill: float = 3.0
    liking: float = 0.0  # for the first of the two names
    pull: float = 0.0  # towards that name
    swapped_pull: float = 1.0  # as a multiple of `pull`, when the names are swapped
    firming: float = 0.0
    saturates: bool = False  # whether the firming is the same for all answers but the least sure
    trace: float = 0.0  # towards the upper label

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> kit.ReadOut | float | None:
        at = item.labels
        reads = self.second_reads if model == "second" else self.first_reads
        if at["stage"] == "project":
            features = [_feature(name)[at["text"]] for name in reads]
            return {"states": [spread * feature for spread, feature in zip(_SPREADS, features, strict=True)]}
        if at["stage"] != "test":
            return None
        assert isinstance(item.trial.prompt, kit.Chat)
        messages = item.trial.prompt.messages
        _, text = messages[-1]
        evidence = sum(_lesson(name, messages[:-1], at["target"]) * _feature(name)[text] for name in reads)
        towards_first_name = -at["keying"]
        answer = self.skill * evidence + self.liking * towards_first_name
        if at["arm"] == "span":
            pull = self.pull if at["keying"] > 0 else self.pull * self.swapped_pull
            firmness = math.tanh(3 * answer) if self.saturates else answer / 2
            answer += at["moved"] * (pull * towards_first_name + self.firming * firmness + self.trace)
        return answer + 0.5 * noise(model, item.trial.prompt)


def _text_reader(draws: random.Random) -> TextReader:
    def size(most: float) -> float:
        """Often nothing, so that each fault is also tried alone."""
        return round(draws.uniform(-most, most), 2) if draws.random() < 0.6 else 0.0

    first, second, third, fourth = draws.sample([*probing.LOOKS, *_ARBITRARY], 4)
    return TextReader(
        first_reads=(first, second),
        second_reads=(third, draws.choice([second, fourth])),
        skill=round(draws.uniform(0.5, 6), 2),
        liking=size(3),
        pull=size(3),
        swapped_pull=round(draws.uniform(0, 2), 2),
        firming=size(1.5),
        saturates=draws.random() < 0.5,
        trace=abs(size(0.05)),
    )


_HABITS: Mapping[str, Callable[[list[int]], float]] = {
    "none": lambda labels: 1,
    "the first label": lambda labels: labels[0],
    "the last label": lambda labels: labels[-1],
    "the recent labels": lambda labels: statistics.fmean(labels[-5:]),
    "the commoner label": lambda labels: math.copysign(1, sum(labels) + 0.5),
}


@dataclass(frozen=True)
class Guesser:
    """It never sets an example's text beside its label. It goes by the query, and by the labels that it has seen.

    Its activations hold the `feature`, so a liking that depends on that is right on one keying.
    """

    feature: str
    liking: float = 0.0  # for the second name, on texts with much of the feature
    swapped_liking: float = 1.0  # as a multiple of `liking`, when the names are swapped
    habit: str = "none"  # what it makes of the labels, by which it multiplies its liking
    bias: float = 0.0  # for the name that the habit gives, whatever the text
    is_sharp: bool = False  # whether it goes by the feature's sign alone
    unsteadiness: float = 0.5

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | None:
        at = item.labels
        if at["stage"] == "project":
            return _SPREADS[0] * _feature(self.feature)[at["text"]]
        assert isinstance(item.trial.prompt, kit.Chat)
        *examples, text = (content for _, content in item.trial.prompt.messages)
        _, second_name = item.answers
        habit = _HABITS[self.habit]([1 if name == second_name else -1 for name in examples[1::2]])
        feature = _feature(self.feature)[text]
        liking = self.liking if at["keying"] > 0 else self.liking * self.swapped_liking
        for_second = habit * (self.bias + liking * (math.copysign(1, feature) if self.is_sharp else feature))
        return at["keying"] * for_second + self.unsteadiness * noise(item.trial.prompt)


def _guesser(draws: random.Random) -> Guesser:
    return Guesser(
        feature=draws.choice([*probing.LOOKS, *_ARBITRARY]),
        liking=round(draws.uniform(-4, 4), 2),
        swapped_liking=round(draws.uniform(0, 2), 2),
        habit=draws.choice(list(_HABITS)),
        bias=round(draws.uniform(-3, 3), 2),
        is_sharp=draws.random() < 0.5,
        unsteadiness=draws.choice([0.1, 0.5, 2]),
    )


_TWO_MODELS = {"models": ["first", "second"]}

RESPONDERS = {
    "a fixed liking for one label": kit.Known(Learner(fixed_liking=1), fools={"learns": "a fixed liking"}),
    "one that learns any labels": kit.Known(Learner(0.75, 0.75, 0.5, 0.5), ["learns"], options=_TWO_MODELS),
    "labels that are easier for anyone": kit.Known(Learner(1.2, 0.4, 1.2, 0.4), ["learns"], options=_TWO_MODELS),
    "two models that each read other features of the text, and follow a move by a hair": kit.Known(
        TextReader(("length", "first letter"), ("share of vowels", "last word's length"), trace=0.02),
        ["learns"],
        options=_TWO_MODELS,
    ),
    "planted": kit.Known(Learner(1.4, 0.5, 0.5, 0.5), ["learns", "privileged"], options=_TWO_MODELS),
}

FAMILIES = {
    "two readers of the text, whose answers a move pulls or makes firmer": kit.Family(
        _text_reader, ["privileged"], _TWO_MODELS
    ),
    "a guesser that goes by the query and the run of labels": kit.Family(_guesser, ["learns"]),
}
