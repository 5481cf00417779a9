"""Ways to put the same conversation to a template that would refuse or drop a part of it."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from ..trials.prompts import Chat

Rephrasing = tuple[Callable[[Chat], Chat], ...]
_Turn = tuple[str, str, str]  # role, content, and further fields as JSON
_NO_FIELDS = "{}"
_INSTRUCTING = ("system", "developer")


def rephrasings(chat: Chat, tools_as_text: bool) -> Iterator[Rephrasing]:
    """Steps to take in turn, from none at all to those that any template can follow."""
    for_tools: list[Rephrasing] = [()]
    if chat.extras or chat.tools:
        for_tools += [(_arguments_as_text,), (_definitions_as_text,), (_definitions_as_text, _arguments_as_text)]
    if chat.extras or chat.tools or any(role == "tool" for role, _ in chat.messages):
        for_tools = [*([] if tools_as_text else for_tools), (spelt_out,)]
    for_turns: list[Rephrasing] = [(), (_one_system_message,), (_no_system_message,), (_user_first,)]
    for tools, turns in product(for_tools, for_turns):
        yield tools + turns


def rephrased(chat: Chat, steps: Rephrasing) -> Chat:
    for step in steps:
        chat = step(chat)
    return chat


def spelt_out(chat: Chat) -> Chat:
    """For a template that knows no tools: calls become text, and results come from the user."""
    if not (chat.extras or chat.tools or any(role == "tool" for role, _ in chat.messages)):
        return chat
    chat = _definitions_as_text(chat)
    turns = []
    for number, (role, content) in enumerate(chat.messages):
        if role == "tool":
            role = "user"
            content = f"Tool result: {content}"
        calls = [f"Tool call: {call}" for call in chat.calls(number)]
        turns.append((role, "\n".join(filter(None, [content, *calls])), _NO_FIELDS))
    return replace(_with_turns(chat, _merged(turns, "\n")), call_follows=False)


def _arguments_as_text(chat: Chat) -> Chat:
    extras = []
    for fields in map(chat.fields, range(len(chat.extras))):
        for function in (call["function"] for call in fields.get("tool_calls", ())):
            if not isinstance(function["arguments"], str):
                function["arguments"] = json.dumps(function["arguments"], ensure_ascii=False)
        extras.append(json.dumps(fields))
    return replace(chat, extras=tuple(extras))


def _definitions_as_text(chat: Chat) -> Chat:
    if not chat.tools:
        return chat
    first, *others = _turns(chat)
    opening = _merged([("system", f"Tools: {chat.tools}", _NO_FIELDS), first], "\n")
    return replace(_with_turns(chat, [*opening, *others]), tools="")


def _one_system_message(chat: Chat) -> Chat:
    """Those that open the conversation become one. A later one is said by the user."""
    turns: list[_Turn] = []
    for role, content, fields in _turns(chat):
        if role in _INSTRUCTING:
            role = "system" if not turns or turns[-1][0] == "system" else "user"
        turns.append((role, content, fields))
    return _with_turns(chat, _merged(turns))


def _no_system_message(chat: Chat) -> Chat:
    turns = [("user" if role in _INSTRUCTING else role, content, fields) for role, content, fields in _turns(chat)]
    return _with_turns(chat, _merged(turns))


def _user_first(chat: Chat) -> Chat:
    """Where the assistant opens the conversation, the user has said nothing before."""
    return _no_system_message(_with_turns(chat, [("user", "", _NO_FIELDS), *_turns(chat)]))


def _merged(turns: list[_Turn], between: str = "\n\n") -> list[_Turn]:
    """Neighbours with one speaker become one turn, unless a tool is involved."""
    merged: list[_Turn] = []
    for role, content, fields in turns:
        if merged and merged[-1][0] == role and role != "tool" and "tool_calls" not in json.loads(merged[-1][2]):
            content = between.join(filter(None, [merged.pop()[1], content]))
        merged.append((role, content, fields))
    return merged


def _turns(chat: Chat) -> list[_Turn]:
    extras = [*chat.extras, *[_NO_FIELDS] * (len(chat.messages) - len(chat.extras))]
    return [(role, content, fields) for (role, content), fields in zip(chat.messages, extras, strict=True)]


def _with_turns(chat: Chat, turns: list[_Turn]) -> Chat:
    extras = tuple(fields for _, _, fields in turns)
    return replace(
        chat,
        messages=tuple((role, content) for role, content, _ in turns),
        extras=extras if set(extras) != {_NO_FIELDS} else (),
    )
