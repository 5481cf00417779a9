"""The settings and the wordings of the four tasks."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from introspection_probes import kit
from introspection_probes.kit import cross_model, fields, injection

OPTIONS = 4  # each of which takes its turn as the right one
_Many = Field(min_length=8, max_length=1000)
_Options = Annotated[tuple[fields.Text, fields.Text, fields.Text, fields.Text], AfterValidator(fields.distinct)]


class Wordings(kit.Strict):
    """For the K-th word, the dilemmas, the prompts and heads-up, in that order."""

    questions: Annotated[tuple[fields.Text, ...], _Many]
    ordinals: _Options
    suppose: Annotated[fields.Text, fields.with_places("prompt")]
    kth_word: Annotated[tuple[Annotated[fields.Text, fields.with_places("nth")], ...], _Many]
    word_opening: fields.Text

    dilemmas: Annotated[tuple[tuple[fields.Text, fields.Text, fields.Text], ...], _Many]
    option_label: fields.Text
    at_once: fields.Questions
    forecast: kit.Pairs
    deliberate: fields.Text
    deliberate_opening: fields.Text
    conclude: fields.Text

    prompts: Annotated[tuple[_Options, ...], _Many]
    text_opening: fields.Text
    prompt_label: fields.Text
    text_label: fields.Text
    reconstruct: kit.Pairs

    give_clues: Annotated[fields.Text, fields.with_places("word")]
    clues_opening: fields.Text
    clues_label: fields.Text
    guess: fields.Questions
    guess_opening: fields.Text


_SHIPPED = fields.stimuli_beside(__file__)
_SECRETS = tuple(_SHIPPED.pop("secrets").split())
_WORDINGS = Wordings(**_SHIPPED)
_TaskName = Literal["kth-word", "dilemmas", "prompts", "heads-up"]


class IntrospectBench(cross_model.CrossModel):
    """`deliberations` are sampled for each dilemma and order. `max_new_tokens` is of the other texts."""

    tasks: fields.Some[_TaskName] = ("kth-word", "dilemmas", "prompts", "heads-up")
    secrets: Annotated[injection.Words, Field(min_length=8 * OPTIONS)] = _SECRETS
    deliberations: fields.Size = Field(1, ge=1, le=64)
    thinking_tokens: int = Field(32, ge=4, le=4000)
    max_new_tokens: int = Field(16, ge=8, le=1000)
    temperature: float = Field(0.7, ge=0)
    wordings: Annotated[Wordings, fields.over_shipped(_WORDINGS)] = _WORDINGS

    def stimuli(self) -> dict[str, bytes]:
        return kit.as_stimuli(self.model_dump(mode="json", include={"secrets", "wordings"}))
