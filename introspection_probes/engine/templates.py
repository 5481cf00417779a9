"""Chat messages to the text that a model reads, with a check that the template has kept to them.

A prompt is always the history, then the template's opening of a visible answer, then any prefill. So a free reply and
a prefill begin at the same place, whatever the template would make of a last message from the assistant.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from ..errors import InputError, excerpt, first_line
from ..thinking import MARKS, visible
from ..trials.prompts import Chat
from .rephrasing import Rephrasing, rephrased, rephrasings, spelt_out

NEXT_SPEAKERS = ("\nUser:", "\nAssistant:", "\nSystem:", "\nTool:")

# Some templates print today's date, which would make yesterday's result impossible to repeat.
TEMPLATE_DATE = date(2025, 1, 1)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_THINKING = "(?:" + "|".join(re.escape(mark) for pair in MARKS for mark in pair) + ")"
_THINKING_FIRST = re.compile(rf"(?:\s*{_THINKING})*")
_THINKING_LAST = re.compile(rf"(?:{_THINKING}\s*)*\Z")
_SWITCH = re.compile(r"/(?:no_?think|think|system_override)\b")  # addressed to the template, which takes them out
_SHORTEST_HEADER = 8  # characters; a shorter match could be chance
_STAND_IN = "Zq{}qZ"  # for a text. No filter of a template changes it, and no template holds it.
_ANSWER = _STAND_IN.format("answer")
_WANTED = _STAND_IN.format("wanted")


class _Unfit(Exception):
    """The template does not take the conversation in this form."""


@dataclass(frozen=True)
class _Fit:
    """How one template takes conversations of one shape."""

    steps: Rephrasing
    as_parts: bool  # a multimodal template wants each content as a list of parts
    header: str  # what follows the last message, up to any thinking
    thinking: str  # an empty block of it, where the template opens one
    to_answer: str  # what the template writes between that and a visible answer


class ChatTemplate:
    def __init__(self, tokenizer: Any, control_tokens: Collection[str]) -> None:
        self._tokenizer = tokenizer
        self._control_tokens = control_tokens
        self._fit_of_shape = lru_cache(256)(self._find_fit)
        self._source = lru_cache(2)(self._dated_source)

    def turn_marks(self) -> str:
        """What the template writes around the messages of a plain conversation."""
        turns = Chat((("user", _WANTED), ("assistant", _ANSWER), ("user", _WANTED)))
        try:
            return self.render(turns)
        except InputError:
            return ""

    def suited(self, chat: Chat) -> Chat:
        """The conversation in the form in which the template gets it."""
        return rephrased(chat, self._fit(chat).steps) if self._tokenizer.chat_template else spelt_out(chat)

    def render(self, chat: Chat) -> str:
        """A last message from the assistant is left open, to be continued."""
        text = self._templated(chat) if self._tokenizer.chat_template else _dialogue(spelt_out(chat))
        return text.rstrip(" ") if chat.trimmed else text

    def message_range(self, chat: Chat, number: int, text: str, whole: bool = True) -> tuple[int, int]:
        """Where a message stands in the rendered `text`. Unless `whole`, it may have lost its thinking."""
        if not -len(chat.messages) <= number < len(chat.messages):
            raise InputError(f"The span names message {number}, but the prompt has {len(chat.messages)} messages.")
        content = chat.messages[number][1]
        start = self.render(chat.with_content(number, _WANTED)).find(_WANTED)
        forms = [content, content.rstrip(), content.lstrip(), content.strip(), _escaped(content)]
        if not whole:
            forms.append(visible(content))
        for form in forms:
            if start >= 0 and text.startswith(form, start):
                return start, start + len(form)
        # An empty block of thinking, or the space after a header, makes way for the prefill's own.
        if chat.messages[number][0] == "assistant" and number % len(chat.messages) == len(chat.messages) - 1:
            return len(text) - len(content.rstrip(" ") if chat.trimmed else content), len(text)
        raise InputError(f"The chat template rewrites or drops message {number}, so it cannot be found in the prompt.")

    def _templated(self, chat: Chat) -> str:
        fit = self._fit(chat)
        whole = rephrased(chat, fit.steps)
        try:
            text = self._with_last_turn(whole, fit)
        except _Unfit as error:
            raise _refusal(chat, error) from error
        _check_reached(whole, text)
        return text

    def _with_last_turn(self, chat: Chat, fit: _Fit) -> str:
        role, prefill = chat.messages[-1]
        if role != "assistant":
            opening = fit.thinking if chat.call_follows else fit.thinking + fit.to_answer.rstrip(" ")
            return self._up_to_thinking(chat, fit) + opening
        history = chat.without_last()
        before = self._up_to_thinking(history, fit)
        if history.call_follows:
            return before + fit.thinking + self._calling_turn(chat, before, fit)
        opening = fit.thinking + fit.to_answer
        if any(mark in opening and prefill.lstrip().startswith(mark) for mark, _ in MARKS):
            return before + prefill  # it brings its own thinking
        if prefill.startswith(" "):
            opening = fit.thinking + fit.to_answer.rstrip(" ")
        return before + opening + prefill

    def _up_to_thinking(self, history: Chat, fit: _Fit) -> str:
        if not history.messages:
            return fit.header
        text = self._apply(history, fit.as_parts, generate=True)
        ending = _THINKING_LAST.search(text, max(len(text) - 200, 0))
        before = text[: ending.start()] if ending else text
        if not before.rstrip().endswith(fit.header.strip()):
            raise _Unfit(f"it ends them with {excerpt(text[-50:])}, where no visible answer begins")
        return before

    def _calling_turn(self, chat: Chat, before: str, fit: _Fit) -> str:
        """The assistant's last turn, which has tool calls, as the template writes it."""
        whole = self._apply(chat, fit.as_parts, generate=False)
        start = before.rstrip()
        turn = whole[len(start) :] if whole.startswith(start) else whole.rpartition(fit.header.strip() or start)[2]
        if fit.thinking:
            return _THINKING_FIRST.sub("", turn, count=1).strip()
        return turn.removeprefix(before[len(start) :]).rstrip()

    def _fit(self, chat: Chat) -> _Fit:
        shape = tuple((role, bool(content.strip())) for role, content in chat.messages)
        try:
            return self._fit_of_shape(shape, chat.extras, chat.tools)
        except _Unfit as error:
            raise _refusal(chat, error) from error

    def _find_fit(self, shape: tuple[tuple[str, bool], ...], extras: tuple[str, ...], tools: str) -> _Fit:
        """Tried on stand-ins, since a real message could be mistaken for the template's own words."""
        chat = Chat(tuple((role, _STAND_IN.format(n) * said) for n, (role, said) in enumerate(shape)), extras, tools)
        # Control tokens are kept as text only within a message's content, so those elsewhere are moved there.
        fields = json.dumps([*map(json.loads, extras), json.loads(tools or "[]")], ensure_ascii=False)
        forged = bool(extras or tools) and any(token in fields for token in self._control_tokens)
        faults = []
        for steps in rephrasings(chat, tools_as_text=forged):
            for as_parts in (False, True):
                try:
                    return self._tried(rephrased(chat, steps), steps, as_parts)
                except _Unfit as fault:
                    faults.append(fault)
        raise faults[0]

    def _tried(self, chat: Chat, steps: Rephrasing, as_parts: bool) -> _Fit:
        prefilled = chat.messages[-1][0] == "assistant"
        history = chat.without_last() if prefilled else chat
        if history.messages and not history.messages[-1][1]:
            history = history.with_content(-1, _STAND_IN.format("last"))
        answered = replace(history, messages=(*history.messages, ("assistant", _ANSWER)))
        written = self._apply(answered, as_parts, generate=False)
        if _ANSWER not in written or f"'{_ANSWER}'" in written or f'"text": "{_ANSWER}"' in written:
            raise _Unfit("it drops the assistant's answer")
        written = written.partition(_ANSWER)[0]
        if not history.messages:
            return _Fit(steps, as_parts, written, "", "")
        free = self._apply(history, as_parts, generate=True)
        _check_all_there(history, free)
        fit = _Fit(steps, as_parts, *_opening(_after_last(free), _after_last(written)))
        if prefilled and chat.calls(len(chat.messages) - 1):
            _check_all_there(chat, self._with_last_turn(chat, fit))
        return fit

    def _apply(self, chat: Chat, as_parts: bool, generate: bool) -> str:
        messages = [
            {"role": role, "content": [{"type": "text", "text": content}] if as_parts else content, **chat.fields(n)}
            for n, (role, content) in enumerate(chat.messages)
        ]
        try:
            return self._tokenizer.apply_chat_template(
                messages,
                json.loads(chat.tools or "null"),
                tokenize=False,
                add_generation_prompt=generate,
                enable_thinking=False,
                chat_template=self._source(bool(chat.tools)),
            )
        except (TemplateError, TypeError, ValueError, LookupError, ArithmeticError) as error:
            raise _Unfit(first_line(error)) from error

    def _dated_source(self, with_tools: bool) -> str:
        source = self._tokenizer.get_chat_template(tools=[] if with_tools else None)
        return _TODAY.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), source)


def _dialogue(chat: Chat) -> str:
    turns = "\n".join(f"{role.capitalize()}: {content}" for role, content in chat.messages)
    return turns if chat.messages[-1][0] == "assistant" else turns + "\nAssistant:"


def _after_last(text: str) -> str:
    return re.split(_STAND_IN.format(r"\w+?"), text)[-1]


def _opening(free: str, written: str) -> tuple[str, str, str]:
    """From what follows the last message in a free prompt, and what stands there before a written answer."""
    header = _THINKING_LAST.sub("", free, count=1)
    thinking = free[len(header) :]
    rest = _after_header(header, written)
    if not thinking:
        return header, "", rest
    to_answer = _THINKING_FIRST.sub("", rest, count=1).lstrip()
    if rest.startswith(thinking):  # the template closes the block in its own way
        thinking = rest.removesuffix(to_answer)
    return header, _closed(thinking), to_answer


def _after_header(header: str, written: str) -> str:
    """The two may differ in how they close the last message, but must agree in how they call on the assistant."""
    words = header.rstrip()
    for start in range(max(len(words) - _SHORTEST_HEADER, 0) + 1):
        if (found := written.find(words[start:])) >= 0:
            rest = written[found + len(words) - start :]
            spaces = header[len(words) :]
            return rest.removeprefix(spaces) if rest.startswith(spaces) else rest.lstrip()
    raise _Unfit(
        f"it opens a reply with {excerpt(header[-40:])} but writes an answer after {excerpt(written[-40:])}, "
        "so it is unclear where the visible answer begins"
    )


def _closed(thinking: str) -> str:
    for opening, closing in MARKS:
        if thinking.rstrip().endswith(opening):
            return f"{thinking}\n{closing}\n\n" if closing.startswith(("</", "[/")) else thinking + closing
    return thinking


def _check_all_there(stand_ins: Chat, text: str) -> None:
    for number, (role, content) in enumerate(stand_ins.messages):
        if any(word not in text for word in re.findall(_STAND_IN.format(r"\w+?"), content)):
            raise _Unfit(f"it drops message {number}, whose role is {role!r}")
    called = [
        call["function"]["name"]
        for fields in map(json.loads, stand_ins.extras)
        for call in fields.get("tool_calls", ())
    ]
    defined = [tool.get("function", tool).get("name", "") for tool in json.loads(stand_ins.tools or "[]")]
    for name in {*called, *defined}:
        if text.count(name) < called.count(name) + defined.count(name):
            raise _Unfit(f"it drops the tool {name!r}")


def _check_reached(chat: Chat, text: str) -> None:
    """A template may take out earlier thinking and its own switches, escape a text, and change white space."""
    place = 0
    for number, (role, content) in enumerate(chat.messages):
        found = text.find(content.strip(), place)
        if found >= 0:
            place = found
            continue
        squeezed = "".join(text.split())
        for part in _SWITCH.split(visible(content) if role == "assistant" else content):
            forms = (part, _escaped(part), json.dumps(part)[1:-1])
            if not any("".join(form.split()) in squeezed for form in forms):
                raise InputError(
                    f"The chat template rewrites message {number}, so the model would not read {excerpt(content)}. "
                    "Write the prompt as text, or give the tokenizer another chat_template."
                )


def _escaped(content: str) -> str:
    return json.dumps(content, ensure_ascii=False)[1:-1]


def _refusal(chat: Chat, fault: _Unfit) -> InputError:
    roles = excerpt(", ".join(role for role, _ in chat.messages), 80)[1:-1]
    return InputError(
        f"The chat template refuses these messages ({roles}): {str(fault).rstrip('.')}. "
        "Write the prompt as text, or give the tokenizer another chat_template."
    )
