"""The settings and wordings of process-report."""

from typing import Annotated, Self

from pydantic import Field

from introspection_probes import kit
from introspection_probes.kit import fields, injection


class Wordings(kit.Strict):
    poem_opening: fields.Text
    options_label: fields.Text
    word_opening: fields.Text
    yes_no: fields.Text
    yes_no_opening: fields.Text
    explain: fields.Text
    stated: injection.WithAnswer
    stated_yes: fields.Text
    stated_no: fields.Text
    identify: fields.Pairs
    unrelated: fields.Pairs
    authorship: fields.Pairs
    poems: fields.Questions


WORDINGS = injection.shipped(Wordings, __file__)


class ProcessReport(kit.Injecting):
    contexts: injection.Contexts = tuple(fields.stimuli_beside(__file__)["requests"])
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
    doses: fields.Doses = (0.15, 0.25, 0.5)  # the injection goes on through the poem, which more would make gibberish
    max_new_tokens: int = Field(32, ge=4, le=1000)

    def for_model(self, model: kit.Model) -> Self:
        """Each model gets its own layers, when its turn comes."""
        return self

    def with_layers_of(self, model: kit.Model) -> Self:
        return super().for_model(model)
