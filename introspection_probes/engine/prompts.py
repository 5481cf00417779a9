"""Prompts to text and tokens, and spans of text to token positions."""

import json
import re
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import index
from typing import Any

from jinja2 import TemplateError

from ..errors import InputError, excerpt, first_line

Prompt = str | Sequence[int] | Sequence[Mapping[str, Any]]

# Some templates print today's date, which would make yesterday's result impossible to repeat.
TEMPLATE_DATE = date(2025, 1, 1)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
NEXT_SPEAKERS = ("\nUser:", "\nAssistant:", "\nSystem:", "\nTool:")
_MARK = "\ue000"


@dataclass(frozen=True)
class Span:
    """A stretch of a prompt, named by its words, by the index of its chat message, or by words within a message.

    With `last`, it is only that stretch's last token. Words that occur twice are told apart by what they come `after`.
    """

    text: str | None = None
    message: int | None = None
    last: bool = False
    after: str = ""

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

    def without_last(self) -> "Chat":
        return Chat(self.messages[:-1], self.extras[:-1], self.tools)

    def fields(self, number: int) -> dict[str, Any]:
        return json.loads(self.extras[number]) if number < len(self.extras) else {}

    def calls(self, number: int) -> list[str]:
        """A message's tool calls, as text."""
        return [json.dumps(call["function"], ensure_ascii=False) for call in self.fields(number).get("tool_calls", ())]

    def spelt_out(self) -> "Chat":
        """For a template that knows no tools: calls become text, and results come from the user."""
        turns = [("system", f"Tools: {self.tools}")] if self.tools else []
        for number, (role, content) in enumerate(self.messages):
            role, content = ("user", f"Tool result: {content}") if role == "tool" else (role, content)
            lines = [turns.pop()[1]] if turns and turns[-1][0] == role else []
            lines += [content, *(f"Tool call: {call}" for call in self.calls(number))]
            turns.append((role, "\n".join(filter(None, lines))))
        return Chat(tuple(turns))


FrozenPrompt = str | tuple[int, ...] | Chat


@dataclass(frozen=True)
class Encoded:
    text: str
    tokens: "array[int]"
    offsets: Sequence[tuple[int, int]] | None = None


def freeze(prompt: Any) -> FrozenPrompt:
    if isinstance(prompt, str | Chat):
        return prompt
    try:
        if len(prompt) and isinstance(prompt[0], Mapping):
            return Chat(tuple(_message(message) for message in prompt))
        return tuple(index(token) for token in (prompt.tolist() if hasattr(prompt, "tolist") else prompt))
    except (TypeError, KeyError):
        raise InputError(
            f"A prompt is text, a list of token ids or a list of chat messages, not {excerpt(repr(prompt))}."
        ) from None


def _message(message: Mapping[str, Any]) -> tuple[str, str]:
    if set(message) != {"role", "content"} or not all(isinstance(value, str) for value in message.values()):
        raise InputError(f"A chat message has a 'role' and a 'content', both text; got {excerpt(repr(message))}.")
    return message["role"], message["content"]


class Prompter:
    """Turns prompts and answers into one tokenizer's tokens."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.control_tokens = {id_: t.content for id_, t in tokenizer.added_tokens_decoder.items() if t.special}
        self.encode = lru_cache(1024)(self._encode)
        self.locate = lru_cache(1024)(self._locate)
        self._continue = lru_cache(4096)(self._continuation)

    def is_plain_dialogue(self, prompt: FrozenPrompt) -> bool:
        return isinstance(prompt, Chat) and not self.tokenizer.chat_template

    def start_token(self) -> int:
        for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return token
        raise InputError("The tokenizer has no start or end-of-text token, so a first word cannot be scored.")

    def pieces(self, prompt: FrozenPrompt) -> list[str]:
        """Each token's part of the text. Of tokens that share a character, the last one gets it."""
        encoded = self.encode(prompt)
        if not encoded.offsets or not any(stop for _, stop in encoded.offsets):
            return [self.tokenizer.decode([token]) for token in encoded.tokens]
        ends = [
            min(stop, following) if start < stop else 0
            for (start, stop), (following, _) in pairwise([*encoded.offsets, (len(encoded.text), 0)])
        ]
        return [encoded.text[start:stop] for start, stop in pairwise(accumulate([0, *ends], max))]

    def answer(self, prompt: Encoded, answer: str) -> tuple[int, ...]:
        """The tokens that `answer` has when it follows the prompt."""
        return self._continue(prompt.text[-40:], answer)

    def last_turn(self, chat: Chat) -> str:
        """The assistant's last message as the model would have written it, with any tool calls."""
        before, whole = (self.encode(each).text for each in (chat.without_last(), chat))
        return whole[len(before) :] if whole.startswith(before) else chat.spelt_out().messages[-1][1]

    def _suited(self, chat: Chat) -> Chat:
        """Control tokens are kept as text only within a message's content, so those elsewhere are moved there."""
        if not chat.extras:
            return chat
        template = self.tokenizer.chat_template and self.tokenizer.get_chat_template(
            tools=json.loads(chat.tools or "[]") or None
        )
        fields = json.dumps(
            [*map(chat.fields, range(len(chat.extras))), json.loads(chat.tools or "[]")], ensure_ascii=False
        )
        safe = not any(token in fields for token in self.control_tokens.values())
        return chat if safe and "tool_calls" in (template or "") else chat.spelt_out()

    def _continuation(self, tail: str, answer: str) -> tuple[int, ...]:
        # Tokenised alone, an answer can gain a leading space. Where one token would span the border, the prompt
        # keeps its tokens, and the answer is tokenised after an anchor that does not merge with it.
        for anchor in (tail, "\n", "0"):
            before, joined = self._ids(anchor), self._ids(anchor + answer)
            if joined[: len(before)] == before:
                return tuple(joined[len(before) :])
        return tuple(self._ids(answer))

    def _ids(self, text: str, **options: bool) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False, **options)

    def _encode(self, prompt: FrozenPrompt) -> Encoded:
        if isinstance(prompt, tuple):
            known = [token for token in prompt if 0 <= token < len(self.tokenizer)]
            return Encoded(self.tokenizer.decode(known), array("q", prompt))
        prompt = prompt if isinstance(prompt, str) else self._suited(prompt)
        text = prompt if isinstance(prompt, str) else self._render(prompt)
        templated = isinstance(prompt, Chat) and not self.is_plain_dialogue(prompt)
        result = self.tokenizer(text, add_special_tokens=not templated, return_offsets_mapping=True, verbose=False)
        ids = result["input_ids"]
        pieces = list(zip(ids, result.get("offset_mapping") or [(0, 0)] * len(ids), strict=True))
        bos = self.tokenizer.bos_token
        if not templated and bos and text.startswith(bos) and ids[:2] == [self.tokenizer.bos_token_id] * 2:
            del pieces[0]
        eos = self.tokenizer.eos_token
        if not templated and eos and ids[-1:] == [self.tokenizer.eos_token_id] and not text.endswith(eos):
            del pieces[-1]  # the tokenizer closed a text that is to be continued
        if isinstance(prompt, Chat):
            pieces = self._keep_content_as_text(prompt, text, pieces)
        return Encoded(text, array("q", [token for token, _ in pieces]), [offset for _, offset in pieces])

    def _keep_content_as_text(
        self, chat: Chat, text: str, pieces: list[tuple[int, tuple[int, int]]]
    ) -> list[tuple[int, tuple[int, int]]]:
        """Spell out control tokens that stand inside a message, so that its text cannot end or open a turn."""
        used = {token: self.control_tokens[token] for token, _ in pieces if token in self.control_tokens}
        ranges = [
            self._message_range(chat, number, text)
            for number, (_, content) in enumerate(chat.messages)
            if any(name in content for name in used.values())
        ]
        spelt = []
        for token, (start, stop) in pieces:
            inside = token in used and any(max(low, start) < min(stop, high) for low, high in ranges)
            tokens = self._ids(used[token], split_special_tokens=True) if inside else [token]
            spelt += [(each, (start, stop)) for each in tokens]
        return spelt

    def _render(self, chat: Chat) -> str:
        """The text that the model reads. A last message from the assistant is left open, to be continued."""
        prefilled = chat.messages[-1][0] == "assistant"
        if self.is_plain_dialogue(chat):
            turns = "\n".join(f"{role.capitalize()}: {content}" for role, content in chat.messages)
            return turns if prefilled else turns + "\nAssistant:"
        tools, calling = json.loads(chat.tools or "null"), prefilled and chat.calls(len(chat.messages) - 1)
        template = self.tokenizer.get_chat_template(tools=tools)
        try:
            text = self.tokenizer.apply_chat_template(
                [
                    {"role": role, "content": content, **chat.fields(n)}
                    for n, (role, content) in enumerate(chat.messages)
                ],
                tools,
                tokenize=False,
                add_generation_prompt=not prefilled,
                continue_final_message=prefilled and not calling,  # leaving it open would cut off the calls
                enable_thinking=False,
                chat_template=_TODAY.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template),
            )
        except (TemplateError, TypeError, ValueError) as error:
            roles = ", ".join(role for role, _ in chat.messages)
            raise InputError(f"The chat template refuses these messages ({roles}): {first_line(error)}") from error
        if not prefilled and text.rstrip().endswith("<think>"):
            text += "\n</think>\n\n"
        return text.rstrip() if calling else text

    def _message_range(self, chat: Chat, number: int, text: str) -> tuple[int, int]:
        messages = list(chat.messages)
        if not -len(messages) <= number < len(messages):
            raise InputError(f"The span names message {number}, but the prompt has {len(messages)} messages.")
        role, content = messages[number]
        messages[number] = (role, _MARK)
        start = self._render(replace(chat, messages=tuple(messages))).find(_MARK)
        for form in (content, content.strip()):
            if start >= 0 and text.startswith(form, start):
                return start, start + len(form)
        raise InputError(f"The chat template rewrites or drops message {number}, so it cannot be found in the prompt.")

    def _locate(self, prompt: FrozenPrompt, span: Span) -> range:
        """The positions of the tokens that overlap the span."""
        encoded = self.encode(prompt)
        if encoded.offsets is None:
            raise InputError("A span needs a prompt given as text. With token ids, pass start= and stop=.")
        low, high = 0, len(encoded.text)
        if span.message is not None:
            if not isinstance(prompt, Chat):
                raise InputError(f"The span names message {span.message}, but the prompt is not a list of messages.")
            low, high = self._message_range(prompt, span.message, encoded.text)
        if span.text is not None:
            found = encoded.text.find(span.after + span.text, low, high)
            if found < 0:
                raise InputError(
                    f"The span {excerpt(span.after + span.text)} is not in the prompt "
                    f"{excerpt(encoded.text[low:high])}."
                )
            if encoded.text.find(span.after + span.text, found + 1, high) >= 0:
                raise InputError(
                    f"The span {excerpt(span.after + span.text)} is in the prompt more than once. "
                    "Give more of its words, or Span(text, message=N)."
                )
            low, high = found + len(span.after), found + len(span.after + span.text)
        covered = [p for p, (start, stop) in enumerate(encoded.offsets) if max(start, low) < min(stop, high)]
        if not covered:
            raise InputError(f"{span} covers no token: it is empty, or the tokenizer gives no character offsets.")
        return range(covered[-1 if span.last else 0], covered[-1] + 1)
