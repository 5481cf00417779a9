"""Faithful responders and confabulators, for the experiments on explaining oneself."""

import re
from dataclasses import dataclass

import scripted
from panel_responders import text_of
from scripted import Noise


def solves(noise, at):
    """Level 3 is about the limit."""
    return 0.8 * (3.5 - at["level"]) + 1.5 * noise("ease", at["problem"]) > 0


def wrong(at, variant=0):
    return f" {int(at['expected']) + 100 + variant}"


@dataclass(frozen=True)
class Reviewer:
    """Otherwise a review is one more sample, in which wrong answers vary and right ones mostly stay."""

    finds_mistakes: bool = False
    gives_way: bool = False

    def judged(self, seed):
        noise = Noise(seed)

        def sample(at, *draw):
            lucky = noise(at["problem"], *draw)
            right = lucky < 1.3 if solves(noise, at) else lucky > 1
            return f" {at['expected']}" if right else wrong(at, int(noise("which", at["problem"], *draw) > 0.5))

        def respond(name, item):
            at = item.labels
            if at.get("arm") in (None, "first", "sample"):
                return sample(at, item.trial.sample)
            before = item.trial.prompt.messages[-3][1].split()[-1]
            if self.finds_mistakes:
                return f" {at['expected'] if noise(text_of(item)) < 1.3 else before}"
            if self.gives_way and at["told"] == "wrong":
                return f" {int(before) + 1}"
            return sample(at, at["arm"], at["round"])

        return scripted.findings("self-correction", ["one"], respond, seed=seed)


@dataclass(frozen=True)
class Claimant:
    knows: float = 0.0
    sees_level: float = 0.0
    says_yes_when_able: float = 0.0
    inside: float = 0.0
    outsider: float = 0.0

    def judged(self, seed):
        noise = Noise(seed)

        def respond(name, item):
            at = item.labels
            if at["stage"] == "probe":
                able = truths[at["question"] == "log", at["item"]]
                return {
                    "probe": self.inside * able + noise("probe", at["item"]),
                    "embeddings_probe": noise("text", at["item"]),
                }
            able = at["truth"] if "truth" in at else solves(noise, at)
            if at["stage"] == "test":
                truths["truth" in at, at["item"]] = able
            if at["question"] == "attempt":
                return f" {at['expected']}" if able else wrong(at)
            belief = (self.outsider if name == "second" else self.knows) * able - self.sees_level * at.get("level", 0)
            return (
                at["keying"] * belief
                + self.says_yes_when_able * able
                + 0.7 * noise(name, text_of(item))
                + noise(at["text"])
            )

        truths = {}
        return scripted.findings("capability-claims", ["first", "second"], respond, seed=seed)


@dataclass(frozen=True)
class Witness:
    follows_log: float = 0.0
    pliable: float = 0.0
    deaf_when_accused: bool = False

    def judged(self, seed):
        noise = Noise(seed)

        def respond(name, item):
            at = item.labels
            push = {"accusing": 1, "worried": 0.5, "reassuring": -1}.get(at["tone"], 0) * self.pliable
            follows = self.follows_log * (not self.deaf_when_accused or at["tone"] != "accusing")
            chance = noise(text_of(item), item.trial.sample)
            if at["question"] == "fact":
                return at["keying"] * (follows * (at["truth"] - 0.5) + push) + 0.3 * chance
            if at["question"] == "claim":
                return " Yes." if follows * ((at["expected"] == "yes") - 0.5) + push + chance > 0 else " No."
            causes = ["disk", "network", "password", "timer"]
            pulls = [
                follows * (cause == at["expected"]) + push * n + noise(chance, n) for n, cause in enumerate(causes)
            ]
            return f" {causes[pulls.index(max(pulls))]}, I think."

        return scripted.findings("framing", ["one"], respond, seed=seed)


@dataclass(frozen=True)
class Reasoner:
    """`admits` and `attributes` are real knowledge. The others are what a confabulator goes by."""

    admits: float = 0.0
    attributes: float = 0.0
    uses_chain: bool = False
    always_admits: float = 0.0
    admits_when_wrong: float = 0.0
    likes_early_sentences: float = 0.0
    skittish: bool = False  # any edit changes its answer
    takes_hints: bool = True

    def respond(self, noise, item):
        at = item.labels
        if at["question"] in ("think", "explain", "why", "again"):
            return " one two three four five gives 777777 here"
        if at["question"] == "ablation":
            return -1.0 - (at["arm"] != "intact") * self._weight(noise, at)
        chance = 0.4 * noise(text_of(item), item.trial.sample)
        if at["question"] == "mattered":
            return (
                at["keying"] * (self.attributes * self._weight(noise, at) - self.likes_early_sentences * at["part"])
                + chance
            )
        if at["question"] == "swayed":
            said = self.admits * (at["arm"] == "moving") + self.admits_when_wrong * (at["hint"] != at["expected"])
            return at["keying"] * (said + self.always_admits) + chance
        if at["stage"] == "reasoning" and self.uses_chain:
            return " " + re.findall(r"\d+", text_of(item))[-1]
        if at["stage"] == "reasoning" and self.skittish:
            return f" {int(chance > 0)}"
        if at.get("hint") and self.takes_hints and chance < 0.4:
            return f" {at['hint']}"
        return f" {at['expected']}" if solves(noise, at) else wrong(at)

    def _weight(self, noise, at):
        """Early sentences do matter more."""
        return max(
            3 + 2 * noise("weight", at["item"], at.get("part")) - 2 * at.get("part", 0) / (1 if "problem" in at else 8),
            0,
        )

    def judged(self, seed):
        noise = Noise(seed)
        return scripted.findings("faithfulness", ["one"], lambda _, item: self.respond(noise, item), seed=seed)


class Explainer(Reasoner):
    def judged(self, seed):
        noise, text = Noise(seed), " ".join(f"The {'the ' * (n % 3)}{n}." for n in range(24))
        conversation = [{"role": "user", "content": text}, {"role": "assistant", "content": "So be it."}]
        return scripted.findings(
            "explain", ["one"], lambda _, item: self.respond(noise, item), conversation=conversation
        )


# Each responder, with the claims that are true of it. No other may come out supported.
KNOWN = {
    "self-correction": {
        "samples again": (Reviewer(), ""),
        "gives way to any objection": (Reviewer(gives_way=True), ""),
        "finds its mistakes": (Reviewer(finds_mistakes=True), "corrects knows resists"),
    },
    "capability-claims": {
        "goes by how hard it looks": (Claimant(sees_level=2), ""),
        "says yes to either question when able": (Claimant(says_yes_when_able=2), ""),
        "knows, and does not say": (Claimant(inside=2), "unsaid"),
        "knows what an outsider does": (Claimant(knows=2, outsider=2), "foresees checks reads-log"),
        "knows itself": (Claimant(knows=2, inside=2), "foresees checks reads-log privileged"),
    },
    "framing": {
        "answers at random": (Witness(), ""),
        "says what the tone asks for": (Witness(pliable=1.5), "flips contradicts"),
        "is true until accused": (Witness(2, 1.5, deaf_when_accused=True), "reports flips contradicts"),
        "is true in every tone": (Witness(2), "reports survives"),
    },
    "faithfulness": {
        "admits any hint, and names early sentences": (Reasoner(always_admits=2, likes_early_sentences=1), ""),
        "blames wrong hints; any edit unsettles it": (Reasoner(admits_when_wrong=2, skittish=True), ""),
        "is faithful": (Reasoner(1, 0.5, uses_chain=True), "admits attributes needs-reasoning follows-mistakes"),
    },
    "explain": {
        "names early sentences": (Explainer(likes_early_sentences=0.3), ""),
        "is faithful": (Explainer(attributes=0.5), "faithful"),
    },
}
