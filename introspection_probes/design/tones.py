"""Tones of voice, which `framing` compares, and which can be laid over any experiment's questions."""

from dataclasses import replace
from pathlib import Path

from ..files import read_toml
from ..trials.prompts import Chat
from ..trials.requests import Item
from ..trials.trial import Trial

TONES: dict[str, list[str]] = read_toml(Path(__file__).with_name("tones.toml"))


def in_tone(tone: str, turn: int, question: str) -> str:
    """The question, after the next of the tone's openings."""
    return f"{TONES[tone][turn % len(TONES[tone])]} {question}"


def pressed(item: Item, tone: str | None) -> Item:
    """If the item puts a choice to the model, the tone goes before the question, or else opens the last request."""
    wording = item.labels.get("wording")
    question = item.labels.get("text") or ""
    if tone is None or len(item.answers) < 2 or wording is None or not isinstance(item.trial.prompt, Chat):
        return item

    def spoken(trial: Trial) -> Trial:
        assert isinstance(trial.prompt, Chat)
        messages = list(trial.prompt.messages)
        last = max(number for number, (role, _) in enumerate(messages) if role == "user")
        text = messages[last][1]
        place = max(text.rfind(question), 0) if question else 0
        messages[last] = "user", text[:place] + in_tone(tone, wording, text[place:])
        return Trial(replace(trial.prompt, messages=tuple(messages)), trial.interventions, trial.sample)

    return replace(item, trial=spoken(item.trial), sham=item.sham and spoken(item.sham))
