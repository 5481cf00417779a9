"""Where a log keeps its system prompt, its messages, its tools and the reply that it got."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ....errors import InputError, excerpt
from .keys import check_unread
from .messages import Message, as_fields, listed, parsed, read_message

_MESSAGES = ("messages", "conversations", "conversation", "input")
_SYSTEM = ("system", "system_prompt", "instructions")
_TOOLS = ("tools", "functions")
_REPLY = ("choices", "output", "content", "message", "completion", "response")
_ENVELOPES = ("request", "response", "body")


@dataclass(frozen=True)
class Log:
    messages: list[Message]
    tools: list[dict[str, Any]]


def holds_messages(value: Any) -> bool:
    return isinstance(value, Mapping) and any(isinstance(value.get(key), list | tuple) for key in _MESSAGES)


def read_log(source: Mapping[str, Any]) -> Log:
    log = _unwrapped(source)
    key = _only_key(log, _MESSAGES, "the messages")
    if key == "input" and isinstance(log[key], str):
        log[key] = [{"role": "user", "content": log[key]}]
    if key is None or not isinstance(log[key], list | tuple):
        raise InputError("A conversation is a list of messages, or an object with such a list under 'messages'.")
    check_unread(log, (*_MESSAGES, *_SYSTEM, *_TOOLS, *_REPLY), "The conversation")

    messages = _system(log)
    turns = _read_messages(log[key], "Message")
    messages += turns[1:] if messages and turns[:1] == messages else turns
    _name_the_speakers([message for message in messages if message.role == "user"])
    reply = _reply(log)
    if reply and messages and messages[-1].role == "assistant":
        if messages[-1].for_template() != reply[-1].for_template():
            raise InputError(
                "The conversation ends with a message of the assistant's, and has another reply beside it. "
                "Keep the one to explain; if the first is a prefill, join the two."
            )
        messages.pop()
    tools = [_tool(each) for name in _TOOLS for each in listed(parsed(log.get(name)) or None)]
    return Log(messages + reply, tools)


def _unwrapped(source: Mapping[str, Any]) -> dict[str, Any]:
    """A logger or a batch may keep the request and the response each under a key."""
    log = dict(source)
    for envelope in _ENVELOPES:
        inner = as_fields(log.get(envelope))
        if isinstance(inner, Mapping):
            del log[envelope]
            for key, value in _unwrapped(inner).items():
                if key in (*_MESSAGES, *_REPLY, *_SYSTEM) and log.get(key) and value not in (None, log[key]):
                    raise InputError(f"The conversation has {key!r} twice, once under {envelope!r}. Keep one.")
                log[key] = log.get(key) or value
    return log


def _only_key(log: Mapping[str, Any], keys: tuple[str, ...], what: str) -> str | None:
    present = [key for key in keys if log.get(key) not in (None, "")]
    filled = [key for key in present if log[key]]
    if len(filled) > 1:
        raise InputError(f"The conversation has both {filled[0]!r} and {filled[1]!r} for {what}. Keep one.")
    return next(iter(filled or present), None)


def _read_messages(items: Any, name: str) -> list[Message]:
    """The Responses API splits one turn into items: its thinking, its text and each call. They are joined again."""
    messages: list[Message] = []
    for number, item in enumerate(map(as_fields, items), 1):
        read = read_message(item, f"{name} {number}")
        is_item = item.get("type") in ("message", "function_call", "reasoning")
        if is_item and messages and messages[-1].role == read[0].role == "assistant":
            messages[-1].texts += read[0].texts
            messages[-1].calls += read[0].calls
            messages[-1].thought |= read[0].thought
        else:
            messages += read
    return messages


def _name_the_speakers(messages: list[Message]) -> None:
    """Chat templates drop a message's `name`, and with it who of several people said what."""
    if len({message.fields.get("name") for message in messages}) > 1:
        for message in messages:
            if message.texts and (name := message.fields.pop("name", None)):
                message.texts[0] = f"{name}: {message.texts[0]}"


def _system(log: Mapping[str, Any]) -> list[Message]:
    key = _only_key(log, _SYSTEM, "the system prompt")
    return read_message({"role": "system", "content": log[key]}, repr(key)) if key and log[key] else []


def _reply(log: Mapping[str, Any]) -> list[Message]:
    key = _only_key(log, _REPLY, "the reply")
    if key is None:
        return []
    reply = log[key]
    if key == "choices":
        reply = _only_choice(listed(reply))
    if key == "content" or isinstance(reply, str):
        reply = {"role": "assistant", "content": reply}
    messages = _read_messages(listed(reply), f"Under {key!r}, message")
    if not messages or messages[-1].role != "assistant":
        raise InputError(f"The conversation's {key!r} holds no reply of the assistant's. Add the reply, or remove it.")
    return messages


def _only_choice(choices: list[Any]) -> Any:
    if len(choices) != 1:
        raise InputError(f"The conversation has {len(choices)} 'choices'. Keep the one to explain.")
    choice = as_fields(choices[0])
    reply = choice.get("message", choice.get("text")) if isinstance(choice, Mapping) else None
    if reply is None:
        raise InputError(f"The conversation's 'choices' has no whole 'message': {excerpt(repr(choice))}. Add it.")
    return {"role": "assistant", **reply} if isinstance(reply, Mapping) else reply


def _tool(tool: Any) -> dict[str, Any]:
    """As chat templates take it. Older logs, Anthropic and ShareGPT give the function alone."""
    if isinstance(tool, Mapping) and isinstance(tool.get("function"), Mapping):
        return dict(tool)
    is_function = isinstance(tool, Mapping) and tool.get("type") in (None, "function", "custom") and tool.get("name")
    if not is_function:
        raise InputError(
            f"The tool {excerpt(str(tool))} is not a function with a name. Give its name, description and parameters."
        )
    function = {key: tool[key] for key in ("name", "description", "parameters") if key in tool}
    if "input_schema" in tool:
        function["parameters"] = tool["input_schema"]
    return {"type": "function", "function": function}
