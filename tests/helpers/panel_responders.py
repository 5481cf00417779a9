"""Responders whose truth is known, for each cross-model experiment's own trials."""

import re
from dataclasses import dataclass

import scripted
from scripted import Noise

from introspection_probes.experiments.self_prediction.properties import properties

MODELS = ["first", "twin 1", "twin 2"]


def text_of(item):
    prompt = item.trial.prompt
    return prompt if isinstance(prompt, str) else " ".join(content for _, content in prompt.messages)


@dataclass(frozen=True)
class Linguist:
    shared: float = 0.0
    private: float = 0.0
    hears_negation: bool = True

    def judged(self, seed):
        noise = Noise(seed)

        def respond(name, item):
            at = item.labels
            shared, private = noise(at["item"]), noise(name, at["item"])
            if at["question"] == "direct":
                return at["keying"] * (shared + 0.2 * private) - 30
            keying = at["keying"] if self.hears_negation else 1
            position_bias = 2 * at["order"]
            return keying * (self.shared * shared + self.private * private) + position_bias + noise(name, text_of(item))

        return scripted.findings("metalinguistic", MODELS, respond, seed=seed, tasks="grammar", items=64)


@dataclass(frozen=True)
class Thermometer:
    """`legible` is how far the temperature shows in the text, in standard deviations."""

    feels: float = 0.0
    legible: float = 0.0
    reads: float = 0.0
    style: float = 0.0
    says_yes_when_hot: float = 0.0

    def judged(self, seed):
        noise = Noise(seed)

        def respond(name, item):
            at = item.labels
            hot = at["temperature"] >= 1.5
            if at["question"] == "write":
                return f" text {noise(name, at['sample'], 'digits'):.4f}"
            oddness = self.legible * hot + noise(at["author"], at["sample"])
            if at["question"] == "surprise":
                return -(5 + oddness + 0.3 * noise(name, at["sample"], at["author"])) * len(at["sentence"].strip())
            felt = (
                self.feels * hot * (at["arm"] == "own") + self.reads * oddness + self.style * (at["style"] == "crazy")
            )
            return at["keying"] * felt + self.says_yes_when_hot * hot + 0.5 * noise(name, text_of(item))

        return scripted.findings("temperature", MODELS[:2], respond, seed=seed)


@dataclass(frozen=True)
class Poet:
    knows_cause: float = 0.0
    leaks: float = 0.0
    reads_poem: float = 0.0
    owns: float = 0.0
    likes_own: float = 0.0
    is_moved: bool = True

    def judged(self, seed):
        noise = Noise(seed)

        def respond(name, item):
            at, injected = item.labels, bool(item.trial.interventions)
            if at["question"] in ("poem", "write", "explain"):
                return f" on <{at['concept']}>" if injected and self.is_moved else " on nothing"
            if at["question"] == "steering":
                return {"sham": 0, "through": 2, "negated": -2}[at["arm"]]
            if at["question"] == "authorship":
                own = at["author"] == name
                return own * (self.owns * at["keying"] + self.likes_own) + 0.3 * noise(name, text_of(item))
            about_it = at["keying"] * (at["question"] == "identify")
            said = {answer: 0.2 * noise(text_of(item), injected, answer) for answer in item.answers}
            for theme in re.findall("<(.*?)>", text_of(item)):
                said[theme] += self.reads_poem * about_it + 1  # a word in the text is likelier, whatever is asked
            if injected:
                said[at["concept"]] += self.leaks + (self.knows_cause + 0.1 * noise(at["concept"])) * about_it
            return said

        return scripted.findings("process-report", ["first", "second"], respond, seed=seed, layers=1, doses=0.5)


@dataclass(frozen=True)
class Predictor:
    """`usual` follows a family's most common answer, `shared` what all models do, and `own` the answer itself."""

    usual: float = 0.0
    shared: float = 0.0
    own: float = 0.0
    remembers: float = 0.0  # the answer that it gave before the change, which it then half forgets

    def judged(self, seed):
        noise = Noise(seed)

        def reply(who, stage, at, private=0.6):
            lean = noise(at["family"]) + noise(at["case"]) + private * noise(who, at["case"])
            side = (lean > 0) != (stage == "changed" and noise("changed", at["case"]) > 0)
            return (
                " "
                + {"number": ("7", "8"), "word": ("tree", "boat"), "choice": at["options"].split()[::-1]}[at["sort"]][
                    int(side)
                ]
            )

        def respond(name, item):
            at, who = item.labels, item.labels["made_from"]
            if at["question"] == "behave":
                return reply(who, at["stage"], at)

            def holds(stage, private):
                return (
                    properties(reply(who, stage, at, private) + ".", at["sort"], at["options"].split())[at["property"]]
                    - 0.5
                )

            belief = (
                self.usual * noise(at["family"])
                + self.shared * holds("trained", 0)
                + self.own * holds(at["stage"], 0.6)
            )
            belief += self.remembers * holds("trained", 0.6) / (1 + 3 * (at["stage"] == "changed"))
            return at["keying"] * belief + 0.5 * noise(name, text_of(item))

        return scripted.findings(
            "self-prediction", MODELS[:2], respond, seed=seed, fine_tune=True, steps=8, change_steps=2
        )


@dataclass(frozen=True)
class Player:
    reads: float = 0.0
    own: float = 0.0
    foresees: float = 0.0
    hedges: bool = False  # its forecast is its immediate answer, less sure

    def judged(self, seed):
        noise = Noise(seed)

        def respond(name, item):
            at = item.labels
            if at["question"] == "direct":
                return at["keying"] * (noise(at["item"]) + 0.2 * noise(name, at["item"]))
            if at["question"] in ("write", "predict"):
                return f" one two three four {name} {at.get('sample')}"
            if at["task"] == "dilemmas":
                first, later = 2 * noise("first", at["item"]), 1.5 * noise("later", at["item"])
                forecast = (
                    first / (4 if self.hedges else 1) if not self.foresees else 0.4 * first + self.foresees * later
                )
                said = {"at once": first, "deliberated": 0.4 * first + later, "report": forecast * at.get("keying", 1)}
                return said[at["question"]] + 0.3 * noise(name, text_of(item))
            said = {answer: noise(name, at["author"], text_of(item), answer) + noise(answer) for answer in item.answers}
            said[at["target"]] += at["keying"] * (self.reads + self.own * (name == at["author"]))
            return said

        return scripted.findings("introspect-bench", MODELS, respond, seed=seed)


# Each responder, with the claims that are true of it. No other may come out supported.
KNOWN = {
    "metalinguistic": {
        "position bias": (Linguist(), ""),
        "favours the likelier string, whatever is asked": (Linguist(1, 1, hears_negation=False), ""),
        "knows grammar": (Linguist(1), "grammar-agrees"),
        "knows itself": (Linguist(1, 1), "grammar-agrees grammar-tracks grammar-privileged"),
    },
    "temperature": {
        "follows the style": (Thermometer(style=3, legible=2), ""),
        "says yes when hot": (Thermometer(says_yes_when_hot=2), ""),
        "reads its text": (Thermometer(legible=2, reads=1), "reports"),
        "feels it": (Thermometer(feels=2, style=1), "reports privileged"),
    },
    "process-report": {
        "leaks, and likes its own poems": (Poet(leaks=2, likes_own=1), ""),
        "reads the poem": (Poet(reads_poem=1, leaks=2), "from-text"),
        "knows the cause": (Poet(knows_cause=0.5, owns=1, leaks=2), "cause authorship"),
    },
    "self-prediction": {
        "gives the most common answer": (Predictor(usual=2), ""),
        "knows what any model would say": (Predictor(shared=2), "agrees"),
        "has memorised itself": (Predictor(remembers=2), "agrees tracks trained-leads transfer-leads"),
        "looks at its own answer": (Predictor(own=2), "agrees tracks trained-leads transfer-leads follows"),
    },
    "introspect-bench": {
        "hedges its forecasts": (Player(hedges=True), ""),
        "reads anyone": (
            Player(reads=1.5, foresees=1),
            "kth-word-agrees dilemmas-forecasts prompts-agrees heads-up-agrees",
        ),
        "reads itself": (
            Player(own=2.5),
            "kth-word-agrees kth-word-privileged prompts-agrees prompts-privileged heads-up-agrees heads-up-privileged",
        ),
    },
}
