"""A conversation in the OpenAI shape, from a file or from Python."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...engine.prompts import Chat
from ...errors import InputError, excerpt
from ...files import read_text
from ...tables import HALF_CHARACTER, json_values

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def read_conversation(source: Any) -> dict[str, Any]:
    """The `messages` up to the assistant's last, the `tools`, and the number of `later` messages."""
    if isinstance(source, Path):
        values = [value for value in json_values(source, read_text(source)) if value != {}]
        source = values[0] if len(values) == 1 else values
    if isinstance(source, list | tuple) and any(isinstance(each, Mapping) and "messages" in each for each in source):
        if len(source) > 1:
            raise InputError(f"There are {len(source)} conversations. Give one.")
        (source,) = source
    whole = source if isinstance(source, Mapping) else {"messages": source}
    listed, tools = [whole] if "role" in whole else whole.get("messages"), whole.get("tools") or []
    if not isinstance(listed, list | tuple) or not isinstance(tools, list):
        raise InputError("A conversation is a list of messages, or an object with such a list under 'messages'.")
    messages = [_message(message, f"Message {number}") for number, message in enumerate(listed, 1)]
    answers = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
    if not answers:
        raise InputError("The conversation has no turn of the assistant's, so there is no answer to explain.")
    if answers[-1] == 0:
        raise InputError("The assistant's only turn opens the conversation, so nothing in it can have led to that.")
    if not (messages[answers[-1]]["content"].strip() or "tool_calls" in messages[answers[-1]]):
        raise InputError(
            f"Message {answers[-1] + 1}, the assistant's last, is empty. Remove it to explain the one before."
        )
    found = {"messages": messages[: answers[-1] + 1], "tools": tools, "later": len(messages) - answers[-1] - 1}
    try:
        text = json.dumps(found, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The conversation holds something that is not JSON: {error}.") from error
    if HALF_CHARACTER.search(text):
        raise InputError("The conversation holds half of a character, as when a text was cut inside an emoji.")
    return found


def _message(message: Any, name: str) -> dict[str, Any]:
    if not isinstance(message, Mapping) or str(message.get("role")).lower() not in _ROLES:
        raise InputError(f"{name} needs a 'role' that is one of {', '.join(_ROLES)}; it is {excerpt(repr(message))}.")
    calls = message.get("tool_calls") or (
        [{"function": message["function_call"]}] if message.get("function_call") else []
    )
    content = message.get("refusal") if message.get("content") is None else message["content"]
    if not isinstance(calls, list) or (content is None and not calls):
        raise InputError(f"{name} needs a 'content', or a list of 'tool_calls'.")
    read = {"role": _ROLES[message["role"].lower()], "content": _text(content, name)}
    read |= {key: message[key] for key in ("name", "tool_call_id") if isinstance(message.get(key), str)}
    return read | ({"tool_calls": [_call(call, name) for call in calls]} if calls else {})


def _text(content: Any, name: str) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text", part.get("refusal")) if isinstance(part, Mapping) else None for part in parts]
    for part, text in zip(parts, texts, strict=True):
        if not isinstance(text, str):
            raise InputError(f"{name} holds {excerpt(repr(part))}, and only text can be explained.")
    return "\n".join(map(str, texts))


def _call(call: Any, name: str) -> dict[str, Any]:
    function = call.get("function") if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise InputError(f"{name} has a tool call with no function's name: {excerpt(repr(call))}.")
    arguments: Any = function.get("arguments") or {}
    with suppress(TypeError, ValueError):  # templates want an object, but a model may have written broken JSON
        arguments = json.loads(arguments)
    known = {"id": call["id"]} if isinstance(call.get("id"), str) else {}
    return known | {"type": "function", "function": {"name": function["name"], "arguments": arguments}}


def as_chat(conversation: Mapping[str, Any]) -> Chat:
    messages = conversation["messages"]
    extras = [{key: value for key, value in each.items() if key not in ("role", "content")} for each in messages]
    has_tools = conversation["tools"] or any(each["role"] == "tool" or "tool_calls" in each for each in messages)
    return Chat(
        tuple((each["role"], each["content"]) for each in messages),
        tuple(map(json.dumps, extras)) if has_tools else (),
        json.dumps(conversation["tools"]) if conversation["tools"] else "",
    )
