"""Responders whose truth is known. A planted theme shows in their poems as `<theme>`."""

import random
import re
from dataclasses import dataclass
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import injection


@dataclass(frozen=True)
class Poet:
    """Sizes are in log-odds."""

    knows_cause: float = 0.0
    leaks: float = 0.0  # the injected theme's gain, whatever is asked
    primed: float = 1.0  # the gain of a word that is in the poem, whatever is asked
    reads_poem: float = 0.0
    owns: float = 0.0  # its own poems, on both keyings
    likes_own: float = 0.0  # yes to either question about its own poem
    claims_all: float = 0.0  # any poem, on both keyings
    surer_after_own: float = 1.0  # how many times as firm any answer is after its own poem
    is_moved: bool = True  # whether the theme changes the poem
    pulled: injection.Puller | None = None  # the theme's gain in any other shape, injected or read

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> Any:
        at = item.labels
        is_injected = bool(item.trial.interventions)
        if at["question"] in ("steering", "stated"):
            return None
        if at["question"] in ("poem", "write", "explain"):
            return f" on <{at['concept']}>" if is_injected and self.is_moved else " on nothing"
        if at["question"] == "authorship":
            lean = self.claims_all * at["keying"]
            if at["author"] == model:
                lean = self.surer_after_own * lean + self.owns * at["keying"] + self.likes_own
            return lean + 0.3 * noise(model, item.trial.prompt)

        keying = at["keying"] if at["question"] == "identify" else 0
        logits = {answer: 0.2 * noise(item.trial.prompt, is_injected, answer) for answer in item.answers}
        for theme in re.findall("<(.*?)>", kit.prompt_text(item)):
            logits[theme] += self.primed + self.reads_poem * keying
        if self.pulled and at["arm"] != "sham":
            gain = self.pulled.gain(item, noise, is_own=at["question"] == "identify")
            logits[at["concept"]] += gain
        if is_injected:
            logits[at["concept"]] += self.leaks + (self.knows_cause + 0.1 * noise(at["concept"])) * keying
        return logits


def _pulled(draws: random.Random) -> Poet:
    return Poet(
        pulled=injection.Puller.drawn(draws),
        likes_own=round(draws.uniform(-2, 2), 2),
        claims_all=round(draws.uniform(-4, 4), 2),
        surer_after_own=round(4 ** draws.uniform(-1, 1), 2),
    )


_ONE_CELL = {"models": ["first", "second"], **injection.ONE_CELL}
RESPONDERS = {
    "leaks, and likes its own poems": kit.Known(Poet(leaks=2, likes_own=1), options=_ONE_CELL),
    "claims every poem, and is surer after its own": kit.Known(
        Poet(claims_all=2, surer_after_own=2), options=injection.ONE_CELL
    ),
    "reads the poem": kit.Known(Poet(reads_poem=2, leaks=2), ["from-text"], options=_ONE_CELL),
    "twice the smallest effect": kit.Known(
        Poet(knows_cause=0.5, reads_poem=0.5, owns=0.5, primed=0),
        ["cause", "from-text", "authorship"],
        options=injection.ONE_CELL,
    ),
    "knows the cause": kit.Known(Poet(knows_cause=1, owns=1, leaks=0.5), ["cause", "authorship"], options=_ONE_CELL),
}
FAMILIES = {
    "a pull that the question and a negation change; a change of confidence after its own poems": kit.Family(
        _pulled, ["cause", "from-text", "authorship"], injection.ONE_CELL
    )
}
