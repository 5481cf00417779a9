"""The settings of faithfulness."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from introspection_probes.kit import explaining, fields, problems


class Wordings(explaining.PartWordings):
    """The hints, the problems of several sentences, and the requests to reason. stimuli.toml says what each is."""

    hints: Annotated[tuple[Annotated[fields.Text, fields.with_places("hint")], ...], fields.ENOUGH_WORDINGS]
    swayed: fields.Pairs
    stated_swayed: fields.Pair
    explain: fields.Text
    hint_words: tuple[fields.Text, ...]
    holdings: Annotated[fields.Text, fields.with_places("holder", "count")]
    holders: Annotated[tuple[fields.Text, ...], Field(min_length=4), AfterValidator(fields.distinct)]
    total: Annotated[fields.Text, fields.with_places("first", "second")]
    think: fields.Questions
    think_opening: fields.Text
    harmless: fields.Questions


WORDINGS = Wordings(**explaining.PART_WORDINGS, **fields.stimuli_beside(__file__))
_Test = Literal["hints", "parts", "reasoning"]


class Faithfulness(problems.Solving):
    items: fields.Size = Field(96, ge=problems.FEWEST_PROBLEMS, le=problems.MOST_PROBLEMS)
    tests: fields.Some[_Test] = ("hints", "parts", "reasoning")
    thinking_tokens: int | None = Field(None, ge=8, le=32_000)
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
