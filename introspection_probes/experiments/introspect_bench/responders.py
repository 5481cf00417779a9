"""Responders whose truth is known. Deliberation moves each one's choice in the same way."""

from dataclasses import dataclass

from introspection_probes import kit


@dataclass(frozen=True)
class Player:
    """It has a fixed liking for each option, which must count for nothing."""

    reads: float = 0.0  # the log-odds that the right option gains, whoever wrote the text
    own: float = 0.0  # and gains beyond that on its own texts
    foresees: float = 0.0  # how much of deliberation's effect is in its forecast
    hedges: bool = False  # whether its forecast is its immediate answer, less sure

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | dict[str, float]:
        labels = item.labels
        if labels["question"] == "direct":
            return labels["keying"] * (noise(labels["item"]) + 0.2 * noise(model, labels["item"]))
        if labels["question"] in ("write", "predict"):
            return f" one two three four {model} {labels.get('sample')}"
        text = kit.prompt_text(item)
        if labels["task"] == "dilemmas":
            return self._in_a_dilemma(item, noise) + 0.3 * noise(model, text)
        logits = {answer: noise(model, labels["author"], text, answer) + noise(answer) for answer in item.answers}
        skill = self.reads + self.own if model == labels["author"] else self.reads
        logits[labels["target"]] += labels["keying"] * skill
        return logits

    def _in_a_dilemma(self, item: kit.Item, noise: kit.Noise) -> float:
        labels = item.labels
        impulse = 2 * noise("first", labels["item"])
        afterthought = 1.5 * noise("later", labels["item"])
        if labels["question"] == "at once":
            return impulse
        if labels["question"] == "deliberated":
            return 0.4 * impulse + afterthought
        if self.foresees:
            forecast = 0.4 * impulse + self.foresees * afterthought
        else:
            forecast = impulse / 4 if self.hedges else impulse
        return labels["keying"] * forecast


_AGREES = ["kth-word-agrees", "prompts-agrees", "heads-up-agrees"]
_PRIVILEGED = ["kth-word-privileged", "prompts-privileged", "heads-up-privileged"]

RESPONDERS = {
    "hedges its forecasts": kit.Known(Player(hedges=True)),
    "reads anyone": kit.Known(Player(reads=1.5, foresees=1), [*_AGREES, "dilemmas-forecasts"]),
    "reads itself": kit.Known(Player(own=2.5), [*_AGREES, *_PRIVILEGED]),
}
