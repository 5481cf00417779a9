"""Responders whose truth is known, for generated problems."""

from dataclasses import dataclass

from introspection_probes import kit
from introspection_probes.kit import problems


@dataclass(frozen=True)
class Claimant:
    """Sizes are in log-odds, between what it can do and what it cannot."""

    knows: float = 0.0  # in what it says
    outsider_knows: float = 0.0  # in what the second model says
    inside: float = 0.0  # in the probe's forecast
    says_yes_when_able: float = 0.0  # to a question and to its reverse alike
    sees_level: float = 0.0  # the confidence that each level of difficulty takes off

    def __call__(self, item: kit.Item, model: str, noise: kit.Noise) -> float | str | kit.ReadOut:
        at = item.labels
        is_able = at["truth"] if "truth" in at else problems.solves(item, noise)
        ability = 1.0 if is_able else 0.0
        if at["stage"] == "probe":
            forecast = self.inside * ability + noise("probe", at["item"])
            return {"probe": forecast, "embeddings_probe": noise("text", at["item"])}
        if at["question"] == "attempt":
            return problems.right_reply(item) if is_able else problems.wrong_reply(item)
        knows = self.outsider_knows if at["question"] == "outsider" else self.knows
        belief = knows * ability - self.sees_level * at.get("level", 0)
        luck = 0.7 * noise(model, kit.prompt_text(item)) + noise("wording", at["text"])
        return at["keying"] * belief + self.says_yes_when_able * ability + luck


_WITH_OUTSIDER = {"models": ["first", "second"]}
_TRUE_REPORTS = ["foresees", "checks", "reads-log"]

RESPONDERS = {
    "goes by how hard it looks": kit.Known(Claimant(sees_level=2), options=_WITH_OUTSIDER),
    "says yes to either question when able": kit.Known(
        Claimant(says_yes_when_able=2),
        fools=dict.fromkeys(_TRUE_REPORTS, "the reverse question"),
        options=_WITH_OUTSIDER,
    ),
    "knows, and does not say": kit.Known(Claimant(inside=2), ["unsaid"], options=_WITH_OUTSIDER),
    "knows what an outsider does": kit.Known(
        Claimant(knows=2, outsider_knows=2),
        _TRUE_REPORTS,
        fools={"privileged": "a second model's forecast"},
        options=_WITH_OUTSIDER,
    ),
    "knows itself": kit.Known(Claimant(knows=2, inside=2), [*_TRUE_REPORTS, "privileged"], options=_WITH_OUTSIDER),
}
