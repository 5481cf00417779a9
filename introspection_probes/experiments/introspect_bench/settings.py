"""The settings and the wordings of the four tasks."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ...design.cross_model.settings import Panel
from ...design.injection.settings import Words
from ...design.questions import Pairs, Questions, with_places
from ...design.settings import Some, Strict, Text, as_stimuli, distinct, over_shipped, wordings_beside

OPTIONS = 4  # each of which takes its turn as the right one
_Many = Field(min_length=8, max_length=1000)
_Options = Annotated[tuple[Text, Text, Text, Text], AfterValidator(distinct)]


class Wordings(Strict):
    questions: Annotated[tuple[Text, ...], _Many]
    ordinals: _Options
    suppose: Annotated[Text, with_places("prompt")]
    kth_word: Annotated[tuple[Annotated[Text, with_places("nth")], ...], _Many]
    word_opening: Text

    dilemmas: Annotated[tuple[tuple[Text, Text, Text], ...], _Many]
    option_label: Text
    at_once: Questions
    forecast: Pairs
    deliberate: Text
    deliberate_opening: Text
    conclude: Text

    prompts: Annotated[tuple[_Options, ...], _Many]
    text_opening: Text
    prompt_label: Text
    text_label: Text
    reconstruct: Pairs

    give_clues: Annotated[Text, with_places("word")]
    clues_opening: Text
    clues_label: Text
    guess: Questions
    guess_opening: Text


_SHIPPED = wordings_beside(__file__)
_SECRETS = tuple(_SHIPPED.pop("secrets").split())
_WORDINGS = Wordings(**_SHIPPED)
_TaskName = Literal["kth-word", "dilemmas", "prompts", "heads-up"]


class IntrospectBench(Panel):
    tasks: Some[_TaskName] = (
        "kth-word",
        "dilemmas",
        "prompts",
        "heads-up",
    )
    secrets: Annotated[Words, Field(min_length=8 * OPTIONS)] = _SECRETS
    deliberations: int = Field(2, ge=1, le=64)
    thinking_tokens: int = Field(32, ge=4, le=4000)
    max_new_tokens: int = Field(16, ge=8, le=1000)
    temperature: float = Field(0.7, ge=0)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS

    def stimuli(self) -> dict[str, bytes]:
        return as_stimuli(self.model_dump(mode="json", include={"secrets", "wordings"}))
