"""The keys of a log that are not read. Each is passed over if it cannot bear on the answer, and else refused."""

from collections.abc import Collection, Mapping
from typing import Any

from ....errors import InputError, excerpt

# Records, and settings of the sampler. Neither changes the prompt, or how likely the model finds the answer.
_RECORDS = """
    annotations billing cache_control category comment container created created_at date description details
    extra_headers headers include incomplete_details label labels logprobs markdown meta metadata modalities model
    moderation name notes prompt_cache_options prompt_filter_results prompt_logprobs provider reasoning source stop
    stop_sequence stop_sequences stream_options tags thinking time timestamp timings title tool_usage usage user
"""
# These change what the model read or could write, however short they are.
_ALWAYS_BEARING = """
    answer audio chat_template chosen completion context conversation documents file function_call guided_choice
    guided_regex image input instruction instructions message output persona prefill previous_response_id prompt query
    question rejected reply response response_format result system system_prompt text tool_choice value video
"""
_PASSED_OVER = frozenset(_RECORDS.split())
_BEARING = frozenset(_ALWAYS_BEARING.split())
# What a provider assumes anyway.
_DEFAULTS: dict[str, list[Any]] = {
    "function_call": ["auto"],
    "tool_choice": ["auto", {"type": "auto"}],
    "response_format": [{"type": "text"}],
    "text": [{"format": {"type": "text"}}, {"format": {"type": "text"}, "verbosity": "medium"}],
}


def check_unread(fields: Mapping[str, Any], read: Collection[str], name: str) -> None:
    """An unknown key is passed over only if it holds a number, a flag or one word, as an id does."""
    for key, value in fields.items():
        if key in read or key in _PASSED_OVER or value in (None, "", [], {}, *_DEFAULTS.get(key, [])):
            continue
        if key == "options" and isinstance(value, Mapping):  # Ollama's settings of the sampler
            check_unread(value, (), name)
            continue
        is_word = isinstance(value, str) and value.isascii() and len(value.split()) == 1
        if key in _BEARING or not (is_word or isinstance(value, int | float)):
            raise InputError(
                f"{name} has {excerpt(str(key))}, which may bear on the answer and cannot be read: "
                f"{excerpt(str(value))}. Put its text into a message, or move it under 'metadata' to go without it."
            )
