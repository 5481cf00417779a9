"""A message as OpenAI, Anthropic or ShareGPT writes it, turned into the messages that chat templates take."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from ....errors import InputError, excerpt
from ....thinking import visible
from .keys import check_unread

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "gpt": "assistant",
    "function_call": "assistant",
    "tool": "tool",
    "function": "tool",
    "observation": "tool",
}
_TEXT_BLOCKS = (None, "text", "input_text", "output_text", "refusal")
_THINKING_BLOCKS = ("thinking", "redacted_thinking", "reasoning")
_THINKING_KEYS = ("reasoning", "reasoning_content", "reasoning_details", "thinking", "thinking_blocks")
_ARGUMENTS = ("arguments", "input", "args", "parameters")
_READ = ("role", "from", "refusal", "tool_calls", "function_call", "tool_call_id", *_THINKING_KEYS)


@dataclass
class Message:
    """`thought` is whether it came with thinking, which `texts` leaves out."""

    role: str
    texts: list[str] = field(default_factory=list)
    calls: list[dict[str, Any]] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    thought: bool = False

    def for_template(self) -> dict[str, Any]:
        calls = {"tool_calls": self.calls} if self.calls else {}
        return {"role": self.role, "content": _joined(self.texts), **self.fields, **calls}


def _joined(blocks: list[str]) -> str:
    """Each on its own line, unless they were cut within a sentence, as citations cut them."""
    text = ""
    for block in blocks:
        goes_on = not text or text[-1].isspace() or block.startswith((" ", "\n", *".,;:!?)"))
        text += block if goes_on else f"\n{block}"
    return text


def as_fields(value: Any) -> Any:
    """In Python, a log may hold the objects that a provider's client returned."""
    return value.model_dump(exclude_none=True) if isinstance(value, BaseModel) else value


def read_message(source: Any, name: str) -> list[Message]:
    """Mostly one. Anthropic puts tools' results in the user's message, and each becomes a message before it."""
    given = _with_role(as_fields(source))
    written = str(given.get("role", given.get("from"))).strip().lower() if isinstance(given, Mapping) else None
    if written not in _ROLES:
        raise InputError(f"{name} needs a 'role' that is one of {', '.join(_ROLES)}; it is {excerpt(repr(given))}.")
    content_key = "content" if "content" in given else "value"
    check_unread(given, (*_READ, content_key), name)
    message = Message(_ROLES[written], thought=any(given.get(key) for key in _THINKING_KEYS))
    message.fields = {key: given[key] for key in ("name", "tool_call_id") if isinstance(given.get(key), str)}

    content = given.get(content_key)
    if not content and given.get("refusal"):
        content = given["refusal"]
    calls = given.get("tool_calls") or given.get("function_call") or []
    if written == "function_call":
        calls = parsed(visible(content) if isinstance(content, str) else content)
        content = None
    if content is None and not calls and not message.thought:
        raise InputError(f"{name} needs a 'content', or a list of 'tool_calls'.")
    results = _add_blocks(message, content, name)
    message.calls += [_call(call, name) for call in listed(calls)]

    if message.role == "assistant":
        text = _joined(message.texts)
        message.texts = [visible(text)] if text else []
        message.thought |= visible(text) != text
    return results if results and not message.texts else [*results, message]


def _with_role(item: Any) -> Any:
    """In OpenAI's Responses API, calls, results and thinking are items with a type and no role."""
    if not isinstance(item, Mapping) or "role" in item:
        return item
    match item.get("type"):
        case "function_call":
            return {"role": "assistant", "tool_calls": [{**item, "id": item.get("call_id")}]}
        case "function_call_output":
            return {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
        case "reasoning":
            return {"role": "assistant", "reasoning": True}
    return item


def _add_blocks(message: Message, content: Any, name: str) -> list[Message]:
    """Add the content's texts and calls to the message, and give the tools' results that it holds."""
    results = []
    for block in map(as_fields, listed(content)):
        if isinstance(block, str):
            message.texts.append(block)
            continue
        kind = block.get("type") if isinstance(block, Mapping) else "no block"
        if kind in _THINKING_BLOCKS:
            message.thought = True
        elif kind == "tool_use":
            message.calls.append(_call(block, name))
        elif kind == "tool_result":
            results.append(_result(block, name))
        elif kind in _TEXT_BLOCKS and isinstance(text := block.get("text", block.get("refusal")), str):
            message.texts.append(text)
        else:
            raise InputError(f"{name} holds {excerpt(repr(block))}, and only text can be explained.")
    return results


def _result(block: Mapping[str, Any], name: str) -> Message:
    result = Message("tool", ["The call failed."] if block.get("is_error") else [])
    if isinstance(block.get("tool_use_id"), str):
        result.fields["tool_call_id"] = block["tool_use_id"]
    _add_blocks(result, block.get("content"), name)
    return result


def _call(source: Any, name: str) -> dict[str, Any]:
    call = as_fields(source)
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str) or not function["name"]:
        raise InputError(f"{name} has a tool call with no function's name: {excerpt(repr(call))}.")
    arguments: Any = next((function[key] for key in _ARGUMENTS if function.get(key)), {})
    known = {"id": call["id"]} if isinstance(call.get("id"), str) else {}
    return known | {"type": "function", "function": {"name": function["name"], "arguments": parsed(arguments)}}


def listed(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def parsed(value: Any) -> Any:
    """The JSON that a text holds. Anything else stays as it is, since a model may have written broken JSON."""
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(value)
    return value
