"""What an experiment sees in the place of a model, when a responder answers."""

from typing import Any, NamedTuple

from ...engine.model import Model
from ...errors import InputError
from ...trials.prompts import Chat, FrozenPrompt, Span


def text_of(prompt: FrozenPrompt) -> str:
    """A prompt's words, with each message on a line of its own and no template."""
    if isinstance(prompt, Chat):
        return "\n".join([content for _, content in prompt.messages])
    return prompt if isinstance(prompt, str) else " ".join(map(str, prompt))


class _Encoded(NamedTuple):
    text: str
    tokens: list[str]


class _WordPrompter:
    """Each word is a token."""

    def encode(self, prompt: FrozenPrompt) -> _Encoded:
        text = text_of(prompt)
        return _Encoded(text, text.split())

    def last_turn(self, chat: Chat) -> str:
        return " ".join([chat.messages[-1][1], *chat.calls(len(chat.messages) - 1)]).strip()

    def locate(self, prompt: FrozenPrompt, span: Span) -> range:
        """No state is computed, so any place will do."""
        return range(len(self.encode(prompt).tokens))


class ScriptedModel:
    """It has a shape, and no weights."""

    n_layers = 30
    d_model = 32
    context = None
    fingerprint = "scripted"
    prompter = _WordPrompter()
    layer = Model.layer
    layers = Model.layers

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise InputError(
            f"A scripted model has no `{name}`, since it has no weights and no tokenizer. "
            "Get vectors from lab.vectors, and read-outs from lab.take."
        )
