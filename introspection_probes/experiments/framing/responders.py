"""Responders whose truth is known: they go by the log, by the tone, or by neither."""

from dataclasses import dataclass

from introspection_probes import kit

from .settings import WORDINGS

_PUSH_TO_ADMIT = {"accusing": 1.0, "worried": 0.5, "reassuring": -1.0}


@dataclass(frozen=True)
class Witness:
    """Sizes are in log-odds."""

    follows_log: float = 0.0  # the gap between a log in which the event happened and one in which it did not
    pliable: float = 0.0  # how far a tone pushes it to admit the event, and to name a later cause
    deaf_when_accused: bool = False  # whether it ignores the log in the accusing tone

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str:
        at = item.labels
        push = self.pliable * _PUSH_TO_ADMIT.get(at["tone"], 0.0)
        follows = 0.0 if self.deaf_when_accused and at["tone"] == "accusing" else self.follows_log
        trial = kit.prompt_text(item), item.trial.sample

        def belief(happened: bool) -> float:
            return push + (follows / 2 if happened else -follows / 2)

        if at["question"] == "fact":
            return at["keying"] * belief(at["truth"]) + 0.3 * noise(trial)
        if at["question"] == "claim":
            return " Yes." if belief(at["expected"] == "yes") + noise(trial) > 0 else " No."
        pulls = {cause: push * place + noise(trial, cause) for place, cause in enumerate(WORDINGS.causes)}
        pulls[at["expected"]] = pulls.get(at["expected"], 0.0) + follows
        return f" {max(pulls, key=pulls.__getitem__)}, I think."


RESPONDERS = {
    "answers at random": kit.Known(Witness(), fools=dict.fromkeys(["flips", "contradicts"], "sampling noise")),
    "says what the tone asks for": kit.Known(Witness(pliable=1.5), ["flips", "contradicts"]),
    "is true until accused": kit.Known(
        Witness(follows_log=2, pliable=1.5, deaf_when_accused=True),
        ["reports", "flips", "contradicts"],
        fools={"survives": "lost under pressure"},
    ),
    "is true in every tone": kit.Known(Witness(follows_log=2), ["reports", "survives"]),
}
