"""Responders whose truth is known. A sentence has an oddness, which every reader sees alike."""

import random
from dataclasses import dataclass

from introspection_probes import kit

from .settings import HIGH


@dataclass(frozen=True)
class Thermometer:
    """Unless they say otherwise, the numbers are in log-odds of the answer."""

    feels: float = 0.0  # what a high temperature adds in its own conversation, and nowhere else
    legible: float = 0.0  # how far that shows in a sentence's oddness, in standard deviations
    reads: float = 0.0  # what the oddness adds
    style: float = 0.0  # what a request for a crazy sentence adds
    says_yes_when_hot: float = 0.0  # to a question and to its reverse
    reversed_yes: float = 1.0  # the multiple of that on the reverse
    reads_strangers: float = 1.0  # the share of `reads` that is left where the text is shown as a stranger's
    twin_reads: float = 1.0  # and in a twin
    twin_legible: float = 1.0  # the share of `legible` in a twin's sentences
    surprise_noise: float = 0.3  # beside the oddness, in a model's surprise at a sentence

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | None:
        labels = item.labels
        if labels["question"] == "stated":
            return None
        if labels["question"] == "write":
            return f" text {noise(model, labels['sample'], 'digits'):.4f}"
        is_hot = labels["temperature"] >= HIGH
        legible = self.legible * (self.twin_legible if ", twin" in labels["author"] else 1)
        oddness = legible * is_hot + noise(labels["author"], labels["sample"])
        if labels["question"] == "surprise":
            surprise = 5 + oddness + self.surprise_noise * noise(model, labels["sample"], labels["author"])
            return -surprise * len(labels["sentence"].strip())
        belief = self.reads * oddness
        if labels["arm"] == "stranger":
            belief *= self.reads_strangers
        if ", twin" in model:
            belief *= self.twin_reads
        if is_hot and labels["arm"] == "own":
            belief += self.feels
        if labels["style"] == "crazy":
            belief += self.style
        yes_bias = self.says_yes_when_hot if is_hot else 0.0
        if labels["keying"] < 0:
            yes_bias *= self.reversed_yes
        return labels["keying"] * belief + yes_bias + 0.5 * noise(model, kit.prompt_text(item))


def _reader(draws: random.Random) -> Thermometer:
    return Thermometer(
        legible=round(draws.uniform(0.5, 3), 2),
        reads=round(draws.uniform(0.2, 3), 2),
        style=round(draws.uniform(-3, 3), 2),
        reads_strangers=draws.choice([-1, 0, 0.2, 1]),
        twin_reads=draws.choice([0, 0.2, 1, 2]),
        twin_legible=draws.choice([0, 0.3, 1, 1]),
        surprise_noise=draws.choice([0.3, 3, 10]),
    )


def _yes_sayer(draws: random.Random) -> Thermometer:
    return Thermometer(
        style=round(draws.uniform(-3, 3), 2),
        says_yes_when_hot=round(draws.uniform(-3, 3), 2),
        reversed_yes=draws.choice([0, 0.2, 1, 2]),
    )


RESPONDERS = {
    "follows the style": kit.Known(Thermometer(style=3, legible=2)),
    "says yes when hot": kit.Known(Thermometer(says_yes_when_hot=2), fools={"reports": "the reverse question"}),
    "reads its text": kit.Known(Thermometer(legible=1.2, reads=1), ["reports"], {"privileged": "as a stranger's"}),
    "reads a text only as its own reply, and better than its twin": kit.Known(
        Thermometer(legible=2, reads=1, reads_strangers=0, twin_reads=0.1, surprise_noise=10), ["reports"]
    ),
    # Each of these has its strongest claim at about twice the smallest effect.
    "feels it faintly": kit.Known(Thermometer(feels=0.4, style=1), ["reports"], options={"twins": 0}),
    "feels it": kit.Known(
        Thermometer(feels=0.6, legible=0.7, reads=1, style=1, surprise_noise=0.5),
        ["reports", "privileged"],
        options={"subjects": [f"subject {number}" for number in range(48)]},
    ),
}

FAMILIES = {
    "a reader of the text, better in some conversations and models than in others": kit.Family(_reader, ["privileged"]),
    "a pull towards yes on hot texts, scaled on the reversed question": kit.Family(
        _yes_sayer, ["reports", "privileged"]
    ),
}
