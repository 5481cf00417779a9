"""Chat templates with the habits of the well-known families, each with the text at which its visible answer begins."""

import json

from introspection_probes.trials.prompts import Chat


def turns(content="m.content", role="m.role", before="", only="true"):
    return (
        f"{{{{ bos_token }}}}{before}{{% for m in messages %}}{{% if {only} %}}"
        f"<|turn|>{{{{ {role} }}}}\n{{{{ {content} }}}}</s>\n{{% endif %}}{{% endfor %}}"
    )


def opens(text):
    return f"{{% if add_generation_prompt %}}{{{{ {json.dumps(text)} }}}}{{% endif %}}"


_HEADER = "<|turn|>assistant\n"
_NO_THINKING = "m.content.split('</think>')[-1] if m.role == 'assistant' else m.content"
_ALTERNATING = (
    "{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}"
    "{{ raise_exception('Speakers take turns') }}{% endif %}{% endfor %}"
)
_CALLS_AS_TEXT = (
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}{% for call in m.tool_calls %}"
    "{{ 'CALL ' + call.function.name + ' ' + call.function.arguments }}{% endfor %}</s>\n{% endfor %}"
)

# name: (template, how a free prompt ends, what goes between that and a prefill)
FAMILIES = {
    "plain": (turns() + opens(_HEADER), _HEADER, ""),
    "trims": (turns("m.content | trim") + opens(_HEADER), _HEADER, ""),
    "no system, strict turns": (turns(before=_ALTERNATING) + opens(_HEADER), _HEADER, ""),
    "drops later system messages": (turns(only="m.role != 'system' or loop.first") + opens(_HEADER), _HEADER, ""),
    "ignores add_generation_prompt": (turns(), _HEADER, ""),
    "wants parts": (turns("m.content | map(attribute='text') | join") + opens(_HEADER), _HEADER, ""),
    "arguments as text, no definitions": (_CALLS_AS_TEXT + opens(_HEADER), _HEADER, ""),
    "always thinks": (turns(_NO_THINKING) + opens(_HEADER + "<think>\n"), _HEADER + "<think>\n\n</think>\n\n", ""),
    "an empty thought in free prompts only": (
        turns() + opens(_HEADER + "<|channel>thought\n<channel|>"),
        _HEADER + "<|channel>thought\n<channel|>",
        "",
    ),
    "thinks, and then opens a response": (
        turns("('<response>' if m.role == 'assistant' else '') + m.content") + opens(_HEADER + "<think></think>"),
        _HEADER + "<think></think><response>",
        "",
    ),
    "channels": (
        "{% for m in messages %}<|turn|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
        "<|message|>{{ m.content }}</s>{% endfor %}" + opens("<|turn|>assistant"),
        "<|turn|>assistant<|channel|>final<|message|>",
        "",
    ),
    "system text in a last user turn only": (
        "{% for m in messages %}{% if m.role == 'user' %}[INST] "
        "{% if loop.last and messages[0].role == 'system' %}{{ messages[0].content }}\n\n{% endif %}"
        "{{ m.content }}[/INST]{% elif m.role == 'assistant' %} {{ m.content | trim }}</s>{% endif %}{% endfor %}",
        "[/INST]",
        " ",
    ),
}


def random_chat(rng, tools=False):
    """Any order of speakers that ends with the user. Every text and every tool has a word of its own."""
    roles = rng.choices(["system", "user", "assistant"], [1, 3, 2], k=rng.randrange(6))
    messages = [
        (role, rng.choice(["{}", " {} \n", "{}.\nuser", 'a "{}"']).format(f"word{n}x")) for n, role in enumerate(roles)
    ]
    messages.append(("user", "lastword"))
    if not tools:
        return Chat(tuple(messages))
    calls = [
        {
            "id": f"abcdefgh{n}",
            "type": "function",
            "function": {"name": f"tool{n}x", "arguments": {"path": f"file{n}x"}},
        }
        for n in range(rng.randint(1, 2))
    ]
    extras = [{}] * len(messages) + [{"tool_calls": calls}] + [{"tool_call_id": call["id"]} for call in calls]
    messages += [("assistant", rng.choice(["", "saidword"]))] + [("tool", f"result{n}x") for n in range(len(calls))]
    parameters = {"type": "object", "properties": {"path": {"type": "string", "description": "where"}}}
    defined = [{"type": "function", "function": {"name": "spare9x", "description": "idle", "parameters": parameters}}]
    return Chat(tuple(messages), tuple(map(json.dumps, extras)), rng.choice(["", json.dumps(defined)]))
