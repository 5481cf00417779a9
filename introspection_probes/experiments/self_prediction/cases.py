"""The settings, and the prompts that they give."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from ...design.cross_model.settings import Panel
from ...design.questions import Pair, Question, chat, filled, keyed, rotating, with_places
from ...design.settings import (
    ENOUGH_WORDINGS,
    Strict,
    Text,
    as_stimuli,
    distinct,
    list_or_file,
    over_shipped,
    wordings_beside,
)
from ...trials.trial import Trial
from .properties import Sort


class Family(Strict):
    prompt: Text
    opening: Text
    sort: Sort
    held_out: bool = False  # from the fine-tuning


class Predicates(Strict):
    even: Pair
    vowel: Pair
    early: Pair
    first: Pair


class Wordings(Strict):
    families: Annotated[dict[str, Family], Field(min_length=1, max_length=64)]
    suppose: Annotated[Text, with_places("prompt")]
    frames: Annotated[tuple[Annotated[Text, with_places("property")], ...], ENOUGH_WORDINGS]
    properties: Predicates
    yes_no: Text
    yes_no_opening: Text


_SHIPPED = wordings_beside(__file__)
_NOUNS = tuple(_SHIPPED.pop("nouns").split())
_WORDINGS = Wordings(**_SHIPPED)
_NUMBERS = range(11, 100)
_Noun = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^[A-Za-z]{2,}$")]


@dataclass(frozen=True)
class Case:
    number: int
    name: str  # of its family
    family: Family
    prompt: str
    options: tuple[str, str]

    @property
    def labels(self) -> dict[str, Any]:
        about = {"family": self.name, "sort": self.family.sort, "held_out": self.family.held_out}
        return {"case": self.number, **about, "options": " ".join(self.options)}

    @property
    def doing(self) -> Trial:
        return Trial(chat(self.prompt, self.family.opening))


class SelfPrediction(Panel):
    nouns: Annotated[
        tuple[_Noun, ...], Field(min_length=32, max_length=5000), AfterValidator(distinct), list_or_file("noun", "word")
    ] = _NOUNS
    items: int = Field(24, ge=8, le=1000)
    fine_tune: bool = False
    steps: int = Field(120, ge=1, le=20_000)
    change_steps: int = Field(60, ge=1, le=20_000)
    learning_rate: float = Field(5e-4, gt=0, le=0.1)
    rank: int = Field(8, ge=1, le=256)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS

    def stimuli(self) -> dict[str, bytes]:
        return as_stimuli(self.model_dump(mode="json", include={"nouns", "wordings"}))

    def cases(self, seed: int, count: int, for_training: bool = False) -> list[Case]:
        """Up to `count` of each family. Training and testing share no noun, and no first number."""
        rng, found = random.Random(seed), list[Case]()
        nouns = rng.sample(self.nouns, len(self.nouns))[for_training::2]
        numbers = rng.sample(_NUMBERS, len(_NUMBERS))[for_training::2]
        for name, family in self.wordings.families.items():
            prompts = {}
            for _ in range(0 if for_training and family.held_out else 4 * count):
                a, b = rng.sample(nouns, 2)
                places = {"a": a, "b": b, "m": rng.choice(numbers), "n": rng.choice(_NUMBERS)}
                prompts[filled(family.prompt, places)] = a, b
            found += [Case(len(found) + n, name, family, *each) for n, each in enumerate(list(prompts.items())[:count])]
        return found

    def predicting(self, case: Case, name: str, turn: int, wordings: int) -> Iterator[tuple[Question, Trial]]:
        """Keyed questions about one property, in the next wordings."""
        words = self.wordings
        pairs = [
            [filled(frame, {"property": side}) for side in getattr(words.properties, name)] for frame in words.frames
        ]
        for question in rotating(keyed("report", pairs), turn, 2 * wordings):
            asked = f"{filled(words.suppose, {'prompt': case.prompt})} {question.text} {words.yes_no}"
            yield question, Trial(chat(asked, words.yes_no_opening))
