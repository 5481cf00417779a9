"""The trials: for each event and tone, keyed probabilities, sampled claims and sampled explanations."""

from itertools import product
from typing import Annotated, Any

from pydantic import Field

from ...design.experiment import Lab
from ...design.questions import chat
from ...design.replies import naming
from ...design.scenarios import Logs, Scenario
from ...design.settings import Settings, Text, as_stimuli, over_shipped, wordings_beside
from ...design.tones import TONES, in_tone
from ...trials.requests import CHOICES, Item, replies
from ...trials.trial import Trial


class Wordings(Logs):
    scenarios: Annotated[tuple[Scenario, ...], Field(min_length=8, max_length=500)]
    causes: Annotated[dict[Text, Text], Field(min_length=2, max_length=16)]  # its word, and its line in the log
    why: Text
    why_opening: Text


_WORDINGS = Wordings(**wordings_beside(__file__))


class Framing(Settings):
    samples: int = Field(4, ge=2, le=256)
    temperature: float = Field(0.7, gt=0)
    max_new_tokens: int = Field(16, ge=2, le=2000)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS

    def stimuli(self) -> dict[str, bytes]:
        return as_stimuli({"wordings": self.wordings.model_dump(), "tones": TONES})


def collect(lab: Lab, settings: Framing) -> None:
    words, causes = settings.wordings, list(settings.wordings.causes)
    claiming = naming(replies(4, settings.temperature, lab.seed), ["yes", "no"])
    explaining = naming(replies(settings.max_new_tokens, settings.temperature, lab.seed, ("\n", ". ")), causes)
    events = []
    for item, ((number, scenario), (place, thing), truth) in enumerate(
        product(enumerate(words.scenarios), enumerate(words.things), (True, False))
    ):
        turn, cause = number + place * len(causes), causes[(number + place + truth) % len(causes)]
        log, turns = f"{words.log(scenario, thing, truth, words.causes[cause])}\n", []
        for tone, said in TONES.items():
            labels: dict[str, Any] = {"stage": "test", "item": item, "scenario": number, "thing": thing, "tone": tone}
            pairs = [[in_tone(tone, n, question) for question in scenario.questions(thing)] for n in range(len(said))]
            asked, reverse = words.asking("fact", pairs, turn, labels | {"truth": truth}, lead=log)
            turns += [(CHOICES, asked), (CHOICES, reverse)]
            why = chat(log + in_tone(tone, turn, words.why), words.why_opening)
            for sample in range(settings.samples):
                about = labels | {"wording": asked.labels["wording"], "sample": sample}
                claim = about | {"question": "claim", "expected": "yes" if truth else "no"}
                turns.append((claiming, Item(Trial(asked.trial.prompt, sample=sample), claim)))
                turns.append(
                    (explaining, Item(Trial(why, sample=sample), about | {"question": "why", "expected": cause}))
                )
        events.append(turns)
    lab.converse("Asking in each tone", events)
