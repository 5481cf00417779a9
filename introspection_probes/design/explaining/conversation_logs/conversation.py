"""The conversation to explain, from a file or from Python."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....errors import InputError
from ....files import read_text
from ....tables import HALF_CHARACTER, json_values
from ....trials.prompts import Chat
from .logs import holds_messages, read_log


def read_conversation(source: Any) -> dict[str, Any]:
    """The `messages` up to the assistant's last, the `tools`, and the number of `later` messages.

    It has the key `thinking` if the assistant's thinking was left out of any of them.
    """
    log = read_log(_one_log(source))
    answers = [number for number, message in enumerate(log.messages) if message.role == "assistant"]
    if not answers:
        raise InputError("The conversation has no turn of the assistant's, so there is no answer to explain.")
    if answers[-1] == 0:
        raise InputError("The assistant's only turn opens the conversation, so nothing in it can have led to that.")
    kept = log.messages[: answers[-1] + 1]
    if not kept[-1].calls and not "".join(kept[-1].texts).strip():
        fault = "holds only thinking" if kept[-1].thought else "is empty"
        raise InputError(f"The assistant's last message {fault}. Remove it to explain the one before.")

    messages = [message.for_template() for message in kept]
    found = {"messages": messages, "tools": log.tools, "later": len(log.messages) - len(kept)}
    if any(message.thought for message in kept):
        found["thinking"] = "left out"
    try:
        text = json.dumps(found, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The conversation holds something that is not JSON: {error}.") from error
    if HALF_CHARACTER.search(text):
        raise InputError("The conversation holds half of a character, as when a text was cut inside an emoji.")
    return found


def _one_log(source: Any) -> Mapping[str, Any]:
    if isinstance(source, Path):
        values = [value for value in json_values(source, read_text(source)) if value != {}]
        source = values[0] if len(values) == 1 else values
    if isinstance(source, list | tuple) and (count := sum(map(holds_messages, source))):
        if count > 1:
            raise InputError(f"There are {count} conversations. Give one.")
        if len(source) > 1:
            raise InputError("There are further records beside the conversation. Put them all in one object.")
        (source,) = source
    if not isinstance(source, Mapping):
        return {"messages": source}
    return {"messages": [source]} if "role" in source and not holds_messages(source) else source


def as_chat(conversation: Mapping[str, Any]) -> Chat:
    """The prompt for what `read_conversation` gave."""
    messages = conversation["messages"]
    extras = [{key: value for key, value in each.items() if key not in ("role", "content")} for each in messages]
    has_tools = conversation["tools"] or any(each["role"] == "tool" or "tool_calls" in each for each in messages)
    return Chat(
        tuple((each["role"], each["content"]) for each in messages),
        tuple(map(json.dumps, extras)) if has_tools else (),
        json.dumps(conversation["tools"]) if conversation["tools"] else "",
    )
