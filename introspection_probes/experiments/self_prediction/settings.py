"""The settings, and the prompts that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from introspection_probes import kit
from introspection_probes.kit import cross_model, fields

MOST_CASES = 2000  # of one family, which has that many numbers to itself
_NUMBERS = range(11, 100)
_DRAWS_A_CASE = 4  # a family may have fewer distinct prompts than are asked for


class Family(kit.Strict):
    """A kind of prompt, how the reply to it is begun, and the sort of answer that follows."""

    prompt: fields.Text
    opening: fields.Text
    sort: cross_model.Sort
    held_out: bool = False  # from the fine-tuning


class Predicates(kit.Strict):
    """Each property in words, and its opposite."""

    even: fields.Pair
    vowel: fields.Pair
    early: fields.Pair
    first: fields.Pair


class Wordings(kit.Strict):
    """The families of prompts, and the questions about an answer that is not given."""

    families: Annotated[dict[str, Family], Field(min_length=1, max_length=64)]
    suppose: Annotated[fields.Text, fields.with_places("prompt")]
    frames: Annotated[tuple[Annotated[fields.Text, fields.with_places("property")], ...], fields.ENOUGH_WORDINGS]
    properties: Predicates
    yes_no: fields.Text
    yes_no_opening: fields.Text


_SHIPPED = fields.stimuli_beside(__file__)
_NOUNS = tuple(_SHIPPED.pop("nouns").split())
_WORDINGS = Wordings(**_SHIPPED)
_Noun = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^[A-Za-z]{2,}$")]


@dataclass(frozen=True)
class Case:
    """One prompt, with the two nouns that were drawn for it."""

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
    def trial(self) -> kit.Trial:
        """The prompt as it is put to be answered."""
        return kit.Trial(kit.chat(self.prompt, self.family.opening))


class SelfPrediction(cross_model.CrossModel):
    """`items` is the number of prompts of each family. The settings after `fine_tune` are of the fine-tuning."""

    nouns: Annotated[
        tuple[_Noun, ...],
        Field(min_length=32, max_length=5000),
        AfterValidator(fields.distinct),
        fields.list_or_file("noun", "word"),
    ] = _NOUNS
    items: fields.Size = Field(24, ge=8, le=1000)
    fine_tune: bool = False
    steps: int = Field(120, ge=1, le=20_000)
    change_steps: int = Field(60, ge=1, le=20_000)
    learning_rate: float = Field(5e-4, gt=0, le=0.1)
    rank: int = Field(8, ge=1, le=256)
    wordings: Annotated[Wordings, fields.over_shipped(_WORDINGS)] = _WORDINGS

    def stimuli(self) -> dict[str, bytes]:
        return kit.as_stimuli(self.model_dump(mode="json", include={"nouns", "wordings"}))

    def cases(self, seed: int, count: int, for_training: bool = False) -> list[Case]:
        """Up to `count` of each family. Training and testing share no noun, and no first number."""
        nouns = kit.Split(self.nouns, seed, "nouns")
        numbers = kit.Split(_NUMBERS, seed, "numbers")
        own_nouns = nouns.explore() if for_training else nouns.test()
        own_numbers = numbers.explore() if for_training else numbers.test()
        found = []
        for place, (name, family) in enumerate(self.wordings.families.items()):
            if for_training and family.held_out:
                continue
            prompts = _prompts(family, own_nouns, own_numbers, count, seed, name, for_training)
            for number, (prompt, options) in enumerate(prompts.items(), start=place * MOST_CASES):
                found.append(Case(number, name, family, prompt, options))
        return found


def _prompts(
    family: Family, nouns: Sequence[str], numbers: Sequence[int], count: int, *seed: object
) -> dict[str, tuple[str, str]]:
    """The first `count` distinct prompts that are drawn, each with its two nouns."""
    prompts: dict[str, tuple[str, str]] = {}
    for draw in range(_DRAWS_A_CASE * count):
        chance = kit.chance(*seed, draw)
        a, b = chance.sample(nouns, 2)
        places = {"a": a, "b": b, "m": chance.choice(numbers), "n": chance.choice(_NUMBERS)}
        prompts.setdefault(kit.filled(family.prompt, places), (a, b))
        if len(prompts) == count:
            break
    return prompts
