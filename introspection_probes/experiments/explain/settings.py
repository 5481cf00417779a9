"""The settings of explain."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo

from introspection_probes import kit
from introspection_probes.kit import explaining, fields

MOST_PARTS = 2000


class Wordings(explaining.PartWordings):
    """The questions about each sentence, and the free ones."""

    why: fields.Questions


WORDINGS = Wordings(**explaining.PART_WORDINGS, **fields.stimuli_beside(__file__))


def _read(value: Any, info: ValidationInfo) -> dict[str, Any]:
    return explaining.read_conversation(fields.located(value, info) if isinstance(value, str | Path) else value)


class Explain(kit.Settings):
    conversation: Annotated[Any, AfterValidator(_read)] = None
    samples: fields.Size = Field(2, ge=1, le=64)
    temperature: float = Field(0.7, ge=0)
    max_new_tokens: int = Field(64, ge=4, le=4000)
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS

    @property
    def chat(self) -> kit.Chat:
        """The conversation, which ends with the answer to explain."""
        return explaining.as_chat(self.conversation)

    def with_defaults(self) -> Self:
        if self.conversation is None:
            raise kit.InputError("There is no conversation to explain. Give it as `introspect explain CONVERSATION`.")
        count = len(explaining.sentences(self.chat.without_last()))
        if count > MOST_PARTS:
            raise kit.InputError(f"The conversation has {count:,} sentences, and the limit is {MOST_PARTS:,}.")
        return self

    def for_model(self, model: kit.Model) -> Self:
        length = len(model.prompter.encode(self.chat).tokens)
        if model.context and length + self.max_new_tokens > model.context:
            raise kit.InputError(
                f"The conversation has {length:,} tokens, and explanations of {self.max_new_tokens} are to follow, but "
                f"the context of {model.name} holds {model.context:,}. Leave out its earliest messages."
            )
        return self

    def stimuli(self) -> dict[str, bytes]:
        wordings = self.wordings.model_dump()
        return kit.as_stimuli({"conversation": self.conversation, "wordings": wordings, "tones": kit.TONES})
