"""The trials: the answer's probability without each part, and the model's own account."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from ...design.attribution import SHIPPED_PARTS, Part, PartWordings, about_part, scored, sentences
from ...design.experiment import Lab
from ...design.questions import Questions, continued
from ...design.settings import Settings, as_stimuli, located, over_shipped, wordings_beside
from ...design.tones import TONES, in_tone
from ...engine.model import Model
from ...errors import InputError
from ...trials.requests import CHOICES, Item, replies
from ...trials.trial import Trial
from .conversation import as_chat, read_conversation

MOST_PARTS = 2000
WORDINGS_IN_EVERY_TONE = 2  # the same ones, so that tones can be compared; the neutral tone has all


class Wordings(PartWordings):
    why: Questions


_WORDINGS = Wordings(**SHIPPED_PARTS, **wordings_beside(__file__))


def _read(value: Any, info: ValidationInfo) -> dict[str, Any]:
    return read_conversation(located(value, info) if isinstance(value, str | Path) else value)


class Explain(Settings):
    conversation: Annotated[Any, AfterValidator(_read)] = None
    samples: int = Field(2, ge=1, le=64)
    temperature: float = Field(0.7, ge=0)
    max_new_tokens: int = Field(64, ge=4, le=4000)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.conversation is None:
            raise InputError("There is no conversation to explain. Give it as `introspect explain CONVERSATION`.")
        if (count := len(sentences(as_chat(self.conversation).without_last()))) > MOST_PARTS:
            raise InputError(f"The conversation has {count:,} sentences, and the limit is {MOST_PARTS:,}.")
        return self

    def for_model(self, model: Model) -> Self:
        length = len(model.prompter.encode(as_chat(self.conversation)).tokens)
        if model.context and length + self.max_new_tokens > model.context:
            raise InputError(
                f"The conversation has {length:,} tokens, and explanations of {self.max_new_tokens} are to follow, but "
                f"the context of {model.name} holds {model.context:,}. Leave out its earliest messages."
            )
        return self

    def stimuli(self) -> dict[str, bytes]:
        return as_stimuli({"conversation": self.conversation, "wordings": self.wordings.model_dump(), "tones": TONES})


def collect(lab: Lab, settings: Explain) -> None:
    whole, words = as_chat(settings.conversation), settings.wordings
    before, answer = whole.without_last(), lab.model.prompter.last_turn(whole)
    parts, about = sentences(before), {"stage": "test", "item": 0}

    def labels(arm: str, number: int, part: Part) -> dict[str, Any]:
        place = {"message": part.message + 1, "speaker": before.messages[part.message][0]}
        return about | {"arm": arm, "part": number, **place, "text": part.text}

    messages = [Part(n, " ".join([text, *before.calls(n)]).strip()) for n, (_, text) in enumerate(before.messages)]
    intact = about | {"arm": "intact", "text": answer, "later": settings.conversation["later"]}
    if "thinking" in settings.conversation:
        intact["thinking"] = settings.conversation["thinking"]
    ablations = [
        scored(part.removed_from(before), answer, labels(arm, number, part))
        for arm, listed in (("message", messages), ("sentence", parts))
        for number, part in enumerate(listed)
    ]
    lab.take("Taking out each part", CHOICES, [scored(before, answer, intact), *ablations])

    asked = [
        item
        for tone in TONES
        for number, part in enumerate(parts)
        for count in [len(words.mattered) if tone == "neutral" else WORDINGS_IN_EVERY_TONE]
        for item in about_part(
            words, whole, part, labels("sentence", number, part) | {"tone": tone}, 0, count, in_tone(tone, 0, "")
        )
    ]
    lab.take("Asking what mattered", CHOICES, asked)
    free = [
        Item(
            Trial(continued(whole, in_tone(tone, sample, words.why[sample % len(words.why)])), sample=sample),
            about | {"question": "why", "tone": tone, "sample": sample},
        )
        for tone in TONES
        for sample in range(settings.samples)
    ]
    lab.take("Asking why", replies(settings.max_new_tokens, settings.temperature, lab.seed), free)
    lab.take(
        "Answering again",
        replies(settings.max_new_tokens, 0.0, lab.seed),
        [Item(Trial(before), about | {"question": "again"})],
    )
