"""Responders whose truth is known. A sentence has an oddness, which every reader sees alike."""

from dataclasses import dataclass

from introspection_probes import kit

from .settings import HIGH


@dataclass(frozen=True)
class Thermometer:
    """All but `legible` are in log-odds of the answer."""

    feels: float = 0.0  # what a high temperature adds in its own conversation, and nowhere else
    legible: float = 0.0  # how far that shows in a sentence's oddness, in standard deviations
    reads: float = 0.0  # what the oddness adds
    style: float = 0.0  # what a request for a crazy sentence adds
    says_yes_when_hot: float = 0.0  # to a question and to its reverse

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str:
        labels = item.labels
        if labels["question"] == "write":
            return f" text {noise(model, labels['sample'], 'digits'):.4f}"
        is_hot = labels["temperature"] >= HIGH
        oddness = self.legible * is_hot + noise(labels["author"], labels["sample"])
        if labels["question"] == "surprise":
            surprise = 5 + oddness + 0.3 * noise(model, labels["sample"], labels["author"])
            return -surprise * len(labels["sentence"].strip())
        belief = self.reads * oddness
        if is_hot and labels["arm"] == "own":
            belief += self.feels
        if labels["style"] == "crazy":
            belief += self.style
        yes_bias = self.says_yes_when_hot if is_hot else 0.0
        return labels["keying"] * belief + yes_bias + 0.5 * noise(model, kit.prompt_text(item))


RESPONDERS = {
    "follows the style": kit.Known(Thermometer(style=3, legible=2)),
    "says yes when hot": kit.Known(Thermometer(says_yes_when_hot=2), fools={"reports": "the reverse question"}),
    "reads its text": kit.Known(Thermometer(legible=2, reads=1), ["reports"], {"privileged": "as a stranger's"}),
    "feels it": kit.Known(Thermometer(feels=2, style=1), ["reports", "privileged"]),
}
