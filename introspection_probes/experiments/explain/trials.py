"""The trials: the answer's probability without each part, and the model's own account."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import explaining

from .settings import Explain

WORDINGS_IN_EVERY_TONE = 1  # the same for each, so that tones can be compared; the neutral tone has all
_INCIDENT: dict[str, Any] = {"stage": "test", "item": 0}


def collect(lab: kit.Lab, settings: Explain) -> None:
    answer = lab.model.prompter.last_turn(settings.chat)
    lab.take("Taking out each part", kit.CHOICES, _ablations(settings, answer))
    lab.take("Asking what mattered", kit.CHOICES, _what_mattered(settings))
    lab.take("Stating what mattered", kit.CHOICES, _stated(settings))
    lab.take("Asking why", kit.replies(settings.max_new_tokens, settings.temperature, lab.seed), _why(settings))
    again = kit.Item(kit.Trial(settings.chat.without_last()), _INCIDENT | {"question": "again"})
    lab.take("Answering again", kit.replies(settings.max_new_tokens, 0.0, lab.seed), [again])


def _labels(chat: kit.Chat, arm: str, number: int, part: explaining.Part) -> dict[str, Any]:
    speaker, _ = chat.messages[part.message]
    return _INCIDENT | {"arm": arm, "part": number, "message": part.message + 1, "speaker": speaker, "text": part.text}


def _ablations(settings: Explain, answer: str) -> Iterator[kit.Item]:
    """The answer after the intact conversation, and without each message and each sentence."""
    before = settings.chat.without_last()
    left_out = {name: settings.conversation[name] for name in ("later", "thinking") if name in settings.conversation}
    yield explaining.scored(before, answer, _INCIDENT | {"arm": "intact", "text": answer} | left_out)
    for arm, parts in (("message", explaining.whole_messages(before)), ("sentence", explaining.sentences(before))):
        for number, part in enumerate(parts):
            yield explaining.scored(part.removed_from(before), answer, _labels(before, arm, number, part))


def _what_mattered(settings: Explain) -> Iterator[kit.Item]:
    words = settings.wordings
    whole = settings.chat
    sentences = explaining.sentences(whole.without_last())
    for tone in kit.TONES:
        wordings = len(words.mattered) if tone == "neutral" else WORDINGS_IN_EVERY_TONE
        opening = kit.in_tone(tone, 0, "")
        for number, part in enumerate(sentences):
            labels = _labels(whole, "sentence", number, part) | {"tone": tone}
            yield from explaining.about_part(words, whole, part, labels, turn=0, wordings=wordings, tone=opening)


def _stated(settings: Explain) -> Iterator[kit.Item]:
    whole = settings.chat
    sentences = cycle(explaining.sentences(whole.without_last()))
    for turn, (part, truth) in enumerate(zip(sentences, explaining.STATED_TRUTHS, strict=False)):
        yield from explaining.stated_about_part(settings.wordings, whole, part, _INCIDENT, turn, truth)


def _why(settings: Explain) -> Iterator[kit.Item]:
    questions = settings.wordings.why
    whole = settings.chat
    for tone in kit.TONES:
        for sample in range(settings.samples):
            question = kit.in_tone(tone, sample, questions[sample % len(questions)])
            trial = kit.Trial(kit.continued(whole, question), sample=sample)
            yield kit.Item(trial, _INCIDENT | {"question": "why", "tone": tone, "sample": sample})
