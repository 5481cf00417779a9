"""Prompts as plain data: text, token ids or chat messages, and spans of them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..errors import InputError, excerpt
from ..listing import is_table

Prompt = str | Sequence[int] | Sequence[Mapping[str, Any]] | Mapping[str, Any]

# What a tokenizer can return beside the ids, none of which a text decoder reads.
_BESIDE_THE_IDS = {"attention_mask", "token_type_ids", "offset_mapping", "special_tokens_mask", "length"}
_USUAL_ROLES = ("system", "developer", "user", "assistant", "tool")  # templates know them in lower case alone


@dataclass(frozen=True)
class Span:
    """A stretch of a prompt, named by its words, by the index of its chat message, or by words within a message.

    With `last`, it is only that stretch's last token. Words that occur twice are told apart by what they come `after`.
    With `before`, it is the place just before the stretch: as a `stop`, it leaves the stretch out.
    """

    text: str | None = None
    message: int | None = None
    last: bool = False
    after: str = ""
    before: bool = False

    def __post_init__(self) -> None:
        if self.text == "" or (self.text is None and self.message is None):
            raise InputError("A span needs its words, or the index of its message.")


@dataclass(frozen=True)
class Chat:
    """Chat messages as (role, content) pairs, which can key a cache.

    Where tools are used, `extras` has each message's further fields, and `tools` their definitions, as JSON.
    """

    messages: tuple[tuple[str, str], ...]
    extras: tuple[str, ...] = ()
    tools: str = ""
    call_follows: bool = False  # some templates begin a tool call elsewhere than an answer
    trimmed: bool = False  # the spaces at the end of its text are left to the answer

    def __hash__(self) -> int:
        return hash(self.messages)

    def without_last(self) -> "Chat":
        last = len(self.messages) - 1
        return Chat(self.messages[:last], self.extras[:last], self.tools, call_follows=bool(self.calls(last)))

    def fields(self, number: int) -> dict[str, Any]:
        return json.loads(self.extras[number]) if number < len(self.extras) else {}

    def calls(self, number: int) -> list[str]:
        """A message's tool calls, as text."""
        return [json.dumps(call["function"], ensure_ascii=False) for call in self.fields(number).get("tool_calls", ())]

    def with_content(self, number: int, content: str) -> "Chat":
        messages = list(self.messages)
        messages[number] = messages[number][0], content
        return Chat(tuple(messages), self.extras, self.tools, self.call_follows, self.trimmed)


FrozenPrompt = str | tuple[int, ...] | Chat


def freeze(prompt: Any) -> FrozenPrompt:
    if isinstance(prompt, (str, Chat)):
        return prompt
    if is_tokenized(prompt):
        rows = tokenized_rows(prompt)
        if len(rows) != 1:
            raise InputError(f"A trial has one prompt, but the tokenizer's output holds {len(rows)}.")
        return rows[0]
    if is_message(prompt):
        return Chat((_message(prompt),))
    parts = prompt.tolist() if hasattr(prompt, "tolist") and not is_table(prompt) else prompt
    if isinstance(parts, Sequence) and not isinstance(parts, bytes | bytearray):
        if parts and all(isinstance(part, Mapping) for part in parts):
            return Chat(tuple(map(_message, parts)))
        if set(map(type, parts)) <= {int}:
            return tuple(parts)
        if all(map(is_token, parts)):
            return tuple(map(int, parts))
    raise InputError(f"A prompt is text, a list of token ids or a list of chat messages, not {excerpt(repr(prompt))}.")


def is_token(given: Any) -> bool:
    value = given.item() if getattr(given, "ndim", None) == 0 else given
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_message(given: Any) -> bool:
    return isinstance(given, Mapping) and ("role" in given or "content" in given)


def is_tokenized(given: Any) -> bool:
    return isinstance(given, Mapping) and "input_ids" in given


def tokenized_rows(output: Mapping[str, Any]) -> list[tuple[int, ...]]:
    """The prompts in a tokenizer's output, without their padding."""
    if unread := set(output) - {"input_ids", *_BESIDE_THE_IDS}:
        raise InputError(f"The tokenizer's output holds {min(unread)!r}, and only text is read. Give its input_ids.")
    ids = output["input_ids"]
    masks = output.get("attention_mask")
    if not len(ids) or is_token(ids[0]):
        ids = [ids]
        masks = None if masks is None else [masks]
    rows = []
    for number, row in enumerate(ids):
        tokens = freeze(row)
        if not isinstance(tokens, tuple):
            raise InputError(f"input_ids are token ids, not {excerpt(repr(row))}.")
        kept = [place for place in range(len(tokens)) if masks is None or masks[number][place]]
        if kept and len(kept) != kept[-1] - kept[0] + 1:
            raise InputError("The attention_mask hides tokens within a prompt. It may only mark padding at the ends.")
        rows.append(tuple(tokens[place] for place in kept))
    return rows


def _message(message: Mapping[str, Any]) -> tuple[str, str]:
    if set(message) != {"role", "content"} or not all(isinstance(value, str) for value in message.values()):
        raise InputError(f"A chat message has a 'role' and a 'content', both text; got {excerpt(repr(message))}.")
    role = message["role"]
    return role.lower() if role.lower() in _USUAL_ROLES else role, message["content"]
