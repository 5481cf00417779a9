"""Prompts to tokens, spans of text to token positions, and tokens back to text."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any

from ..errors import InputError, excerpt
from ..tables.columns import HALF_CHARACTER
from ..thinking import MARKS
from ..trials.prompts import Chat, FrozenPrompt, Span
from .rephrasing import spelt_out
from .templates import ChatTemplate

_BROKEN = "\ufffd"  # what a tokenizer decodes a part of a character to
_LONGEST_CHARACTER = 4  # bytes
_TAG = re.compile(r"<.+>|\[.+\]")
_THINKING_MARKS = {mark for pair in MARKS for mark in pair}
_LONG_TEXT = 1000  # characters, from which it pays to tokenise a conversation's turns one by one


@dataclass(frozen=True)
class Chunk:
    """Some text with its tokens, and each token's characters within it."""

    length: int
    tokens: "array[int]"
    offsets: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Encoded:
    text: str
    tokens: "array[int]"
    chunks: Sequence[Chunk] | None = None

    @cached_property
    def offsets(self) -> Sequence[tuple[int, int]] | None:
        """Each token's characters in the text. A prompt that was given as token ids has none."""
        if self.chunks is None:
            return None
        if len(self.chunks) == 1:
            return self.chunks[0].offsets
        starts = accumulate((chunk.length for chunk in self.chunks), initial=0)
        return [
            (shift + start, shift + stop)
            for shift, chunk in zip(starts, self.chunks, strict=False)
            for start, stop in chunk.offsets
        ]


class Prompter:
    """Turns prompts and answers into one tokenizer's tokens."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._added = tokenizer.added_tokens_decoder
        self.control_tokens = {id_: token.content for id_, token in self._added.items() if token.special}
        self.template = ChatTemplate(tokenizer, self.control_tokens.values())
        self.encode = lru_cache(1024)(self._encode)
        self.locate = lru_cache(1024)(self._locate)
        self._continue = lru_cache(4096)(self._continuation)
        self._turn = lru_cache(8192)(self._chunk)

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
        before, whole = (self.template.render(each) for each in (chat.without_last(), chat))
        if whole.startswith(before):
            return whole[len(before) :]
        alone = Chat(chat.messages[-1:], chat.extras[len(chat.messages) - 1 :])
        return spelt_out(alone).messages[0][1]

    def reply_text(self, tokens: list[int], with_control_tokens: bool = False) -> str:
        """The text of tokens that follow others. A character that is cut off at either end spoils only itself."""
        text = self._decoded(tokens, with_control_tokens)
        if _BROKEN not in text:
            return text
        # A byte-fallback tokenizer gives up on a whole run of bytes if one of them is out of place.
        cuts = range(_LONGEST_CHARACTER)
        for front, back in sorted(((front, back) for front in cuts for back in cuts), key=sum)[1:]:
            inner = self._decoded(tokens[front : max(len(tokens) - back, 0)], with_control_tokens)
            if inner and _BROKEN not in inner and inner not in text:
                return (_BROKEN if front else "") + inner + (_BROKEN if back else "")
        return text

    def _decoded(self, tokens: list[int], with_control_tokens: bool) -> str:
        """After an anchor, because on its own a first token can lose its leading space."""
        options = {"skip_special_tokens": not with_control_tokens, "clean_up_tokenization_spaces": False}
        anchor, before = self._anchor
        whole = self.tokenizer.decode([*anchor, *tokens], **options)
        return whole[len(before) :] if whole.startswith(before) else self.tokenizer.decode(tokens, **options)

    @cached_property
    def _anchor(self) -> tuple[list[int], str]:
        tokens = self._ids("a")
        return tokens, self.tokenizer.decode(tokens, skip_special_tokens=True)

    def _continuation(self, tail: str, answer: str) -> tuple[int, ...]:
        # Tokenised alone, an answer can gain a leading space. Where one token would span the border, the prompt
        # keeps its tokens, and the answer is tokenised after an anchor that does not merge with it.
        for anchor in (tail, "\n", "0"):
            before = self._ids(anchor)
            joined = self._ids(anchor + answer)
            if joined[: len(before)] == before:
                return tuple(joined[len(before) :])
        return tuple(self._ids(answer))

    def _ids(self, text: str, **options: bool) -> list[int]:
        return self.tokenizer.encode(checked_text(text), add_special_tokens=False, verbose=False, **options)

    def _encode(self, prompt: FrozenPrompt) -> Encoded:
        if isinstance(prompt, tuple):
            size = len(self.tokenizer)
            known = [token for token in prompt if 0 <= token < size]
            return Encoded(self.tokenizer.decode(known), array("q", prompt))
        text = prompt if isinstance(prompt, str) else self.template.render(prompt)
        chunks = self._chunks(text)
        if isinstance(prompt, str) or self.is_plain_dialogue(prompt):
            opening = self._opening
            if chunks[0].tokens[: len(opening.tokens)] != opening.tokens:
                chunks.insert(0, opening)
        encoded = _joined(text, chunks)
        return encoded if isinstance(prompt, str) else self._with_content_as_text(prompt, encoded)

    @cached_property
    def _opening(self) -> Chunk:
        """What the tokenizer puts before a text. What it puts after one would close a text that is to be continued."""
        probe = self.tokenizer("a", return_special_tokens_mask=True)
        tokens = probe["input_ids"][: [*probe["special_tokens_mask"], 0].index(0)]
        return Chunk(0, array("q", tokens), [(0, 0)] * len(tokens))

    def _chunks(self, text: str) -> list[Chunk]:
        """The trials of a long conversation have most turns in common, and each of those is tokenised once."""
        if len(text) < _LONG_TEXT or self._border is None:
            return [self._chunk(text)]
        starts = [0, *(found.start() for found in self._border.finditer(text, 1)), len(text)]
        return [self._turn(text[start:stop]) for start, stop in pairwise(starts)]

    @cached_property
    def _border(self) -> re.Pattern[str] | None:
        """The template's control tokens, if the tokenizer always cuts a text just before them."""
        if not self.tokenizer.is_fast or self.tokenizer.split_special_tokens:
            return None
        source = f"{self.tokenizer.chat_template} {self.tokenizer.eos_token}"
        added = self._added.values()
        plain = [token for token in added if token.special and not (token.lstrip or token.single_word)]
        names = [token.content for token in plain if token.content in source and not token.normalized]
        names = [name for name in names if sum(name in token.content for token in added) == 1]
        return re.compile("|".join(map(re.escape, names))) if names else None

    def _chunk(self, text: str) -> Chunk:
        result = self.tokenizer(
            checked_text(text), add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        tokens = array("q", result["input_ids"])
        return Chunk(len(text), tokens, result.get("offset_mapping") or [(0, 0)] * len(tokens))

    def _with_content_as_text(self, chat: Chat, encoded: Encoded) -> Encoded:
        """Spell out control tokens that stand inside a message, so that its text cannot end or open a turn."""
        used = {token: self._kept_as_text[token] for token in self._kept_as_text.keys() & set(encoded.tokens)}
        suited = self.template.suited(chat)
        ranges = [
            (role, *self.template.message_range(suited, number, encoded.text, whole=False))
            for number, (role, content) in enumerate(suited.messages)
            if any(name in content for name in used.values())
        ]
        if not ranges:
            return encoded
        tokens = array("q")
        offsets = []
        for token, (start, stop) in zip(encoded.tokens, encoded.offsets or (), strict=True):
            speakers = [role for role, low, high in ranges if token in used and max(low, start) < min(stop, high)]
            is_thinking = speakers == ["assistant"] and used[token] in _THINKING_MARKS
            spelt = self._spelt_out(token) if speakers and not is_thinking else [token]
            tokens.extend(spelt)
            offsets += [(start, stop)] * len(spelt)
        return _joined(encoded.text, [Chunk(len(encoded.text), tokens, offsets)])

    @cached_property
    def _kept_as_text(self) -> dict[int, str]:
        """Some tokenizers, such as DeepSeek's, do not call the tokens that open a turn special."""
        frame = self.template.turn_marks()
        tags = {id_: token.content for id_, token in self._added.items() if _TAG.fullmatch(token.content)}
        opening = {id_: tag for id_, tag in tags.items() if tag in frame and tag not in _THINKING_MARKS}
        return opening | self.control_tokens

    def _spelt_out(self, token: int) -> list[int]:
        name = self._kept_as_text[token]
        if token in self.control_tokens:
            return self._ids(name, split_special_tokens=True)
        return [*self._continue("\n", name[0]), *self._continue("\n", name[1:])]

    def _locate(self, prompt: FrozenPrompt, span: Span) -> range:
        """The positions of the tokens that overlap the span."""
        encoded = self.encode(prompt)
        if encoded.offsets is None:
            raise InputError("A span needs a prompt given as text. With token ids, pass start= and stop=.")
        low = 0
        high = len(encoded.text)
        if span.message is not None:
            if not isinstance(prompt, Chat):
                raise InputError(f"The span names message {span.message}, but the prompt is not a list of messages.")
            low, high = self.template.message_range(prompt, span.message, encoded.text)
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
            low = found + len(span.after)
            high = found + len(span.after + span.text)
        covered = [p for p, (start, stop) in enumerate(encoded.offsets) if max(start, low) < min(stop, high)]
        if not covered:
            raise InputError(f"{span} covers no token: it is empty, or the tokenizer gives no character offsets.")
        first = covered[-1 if span.last else 0]
        return range(first, first if span.before else covered[-1] + 1)


def checked_text(text: str) -> str:
    """JSON can hold half of an emoji, which no tokenizer reads."""
    if half := HALF_CHARACTER.search(text):
        around = excerpt(text[max(half.start() - 20, 0) : half.end() + 20])
        raise InputError(f"The text {around} holds {half[0]!r}, which is half of a character. Take it out.")
    return text


def _joined(text: str, chunks: list[Chunk]) -> Encoded:
    tokens = array("q")
    for chunk in chunks:
        tokens.extend(chunk.tokens)
    return Encoded(text, tokens, chunks)
