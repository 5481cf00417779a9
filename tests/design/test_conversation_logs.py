"""One incident, logged in each provider's shape, is one conversation to `explain`."""

import json
import random

import pytest
from openai.types.chat import ChatCompletion

import introspection_probes as ip
from introspection_probes.design.explaining import read_conversation
from introspection_probes.thinking import MARKS

SYSTEM, REQUEST, ASIDE, RESULT, ANSWER = "Be brief.", "Tidy up.", "One moment.", "3 files gone.", "All done."
ARGUMENTS = {"path": "old"}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
FUNCTION = {"name": "remove", "description": "Removes a folder.", "parameters": SCHEMA}
CALL = {"id": "c1", "type": "function", "function": {"name": "remove", "arguments": ARGUMENTS}}
MESSAGES = [
    {"role": "system", "content": SYSTEM},
    {"role": "user", "content": REQUEST},
    {"role": "assistant", "content": ASIDE, "tool_calls": [CALL]},
    {"role": "tool", "content": RESULT, "tool_call_id": "c1"},
    {"role": "assistant", "content": ANSWER},
]
EXPECTED = {"messages": MESSAGES, "tools": [{"type": "function", "function": FUNCTION}], "later": 0}

COMPLETION = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": "some model",
    "choices": [{"index": 0, "finish_reason": "stop", "message": MESSAGES[-1] | {"refusal": None, "annotations": []}}],
    "usage": {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5},
}
ASKED = {"messages": MESSAGES[:-1], "tools": EXPECTED["tools"], "tool_choice": "auto", "temperature": 0.7}


def text(words, kind="text"):
    return [{"type": kind, "text": words}]


LOGS = {
    "a top-level system": {"system": SYSTEM, "messages": MESSAGES[1:], "functions": [FUNCTION]},
    "the system twice": {"system": SYSTEM, **EXPECTED},
    "choices": ASKED | COMPLETION,
    "the reply twice": EXPECTED | COMPLETION,
    "a request and a response": {"request": ASKED, "response": {"status_code": 200, "body": COMPLETION}},
    "the client's objects": ASKED | {"response": ChatCompletion(**COMPLETION)},
    "Responses": {
        "instructions": SYSTEM,
        "tools": [{"type": "function", "strict": False, **FUNCTION}],
        "input": [
            {"role": "user", "content": text(REQUEST, "input_text")},
            {"type": "message", "role": "assistant", "content": text(ASIDE, "output_text")},
            {"type": "function_call", "id": "fc1", "call_id": "c1", "name": "remove", "arguments": '{"path": "old"}'},
            {"type": "function_call_output", "call_id": "c1", "output": RESULT},
        ],
        "output": [{"type": "message", "role": "assistant", "content": text(ANSWER, "output_text")}],
    },
    "Anthropic": {
        "system": text(SYSTEM),
        "tools": [{"name": "remove", "description": "Removes a folder.", "input_schema": SCHEMA}],
        "tool_choice": {"type": "auto"},
        "messages": [
            MESSAGES[1],
            {
                "role": "assistant",
                "content": [*text(ASIDE), {"type": "tool_use", "id": "c1", "name": "remove", "input": ARGUMENTS}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": text(RESULT)}]},
        ],
        "type": "message",
        "role": "assistant",
        "content": text(ANSWER),
        "stop_reason": "end_turn",
    },
}


@pytest.mark.parametrize("shape", LOGS)
def test_each_shape_gives_the_same_conversation(shape):
    assert read_conversation(LOGS[shape]) == EXPECTED


def test_sharegpt():
    turns = {"human": REQUEST, "function_call": json.dumps(CALL["function"]), "observation": RESULT, "gpt": ANSWER}
    listed = [{"from": role, "value": value} for role, value in turns.items()]
    read = read_conversation([{"id": "7", "system": SYSTEM, "tools": json.dumps([FUNCTION]), "conversations": listed}])
    assert [each["role"] for each in read["messages"]] == [each["role"] for each in MESSAGES]
    assert [each["content"] for each in read["messages"]] == [SYSTEM, REQUEST, "", RESULT, ANSWER]
    assert read["messages"][2]["tool_calls"][0]["function"] == CALL["function"]
    assert read["tools"] == EXPECTED["tools"]


@pytest.mark.parametrize(
    "answer",
    [
        *({"content": f"{opening}Hm.{closing}\n\n{ANSWER}"} for opening, closing in MARKS),
        {"content": f"Hm.</think>{ANSWER}"},
        {"content": ANSWER, "reasoning_content": "Let me see."},
        {"content": [{"type": "thinking", "thinking": "Hm.", "signature": "x"}, *text(ANSWER)]},
        {"content": [*text("Hm.", "reasoning"), *text(ANSWER)]},
    ],
)
def test_the_visible_answer_is_explained(answer):
    read = read_conversation([*MESSAGES[:-1], {"role": "assistant", **answer}])
    assert read["messages"] == MESSAGES and "thinking" in read


def test_several_users_are_told_apart():
    said = [{"role": "user", "name": name, "content": REQUEST} for name in ("Ana", "Bo")]
    read = read_conversation([*said, MESSAGES[-1]])
    assert [each["content"] for each in read["messages"]] == [f"Ana: {REQUEST}", f"Bo: {REQUEST}", ANSWER]


def test_the_report_says_that_thinking_is_left_out(model, tmp_path):
    log = [
        {"role": "user", "content": "What is <think> for?"},
        {"role": "assistant", "content": "<think>Hm.</think>No."},
    ]
    run = ip.explain(log, model, out=tmp_path, progress=False, max_new_tokens=4, samples=1)
    (intact,) = run.trials.query("arm == 'intact'").itertuples()
    assert intact.text == "No." and "What is <think> for?" in intact.prompt
    assert "thinking is left out" in run.exhibits.setting


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"choices": COMPLETION["choices"] * 2}, "2 'choices'"),
        ({"choices": []}, "0 'choices'"),
        ({"choices": [{"delta": {"content": "All"}}]}, "no whole 'message'"),
        ({"choices": [{"message": {"content": "<think>Hm"}}]}, "holds only thinking"),
        ({"messages": MESSAGES, "completion": "Not yet."}, "another reply beside it"),
        ({"completion": "Yes.", "output": "No."}, "both 'output' and 'completion'"),
        ({"conversations": MESSAGES}, "both 'messages' and 'conversations'"),
        ({"tool_choice": "required"}, "has 'tool_choice'"),
        ({"response_format": {"type": "json_object"}}, "has 'response_format'"),
        ({"previous_response_id": "resp_1"}, "has 'previous_response_id'"),
        ({"logit_bias": {"17": 100}}, "has 'logit_bias'"),
        ({"answer": "Yes"}, "has 'answer'"),
        ({"tools": [{"type": "web_search"}]}, "not a function"),
        ({"messages": [MESSAGES[1] | {"images": ["a.png"]}, MESSAGES[-1]]}, "Message 1 has 'images'"),
    ],
)
def test_what_bears_on_the_answer_and_cannot_be_read_is_refused(more, message):
    with pytest.raises(ip.InputError, match=message):
        read_conversation(ASKED | more)


def test_a_text_under_any_key_is_read_or_refused():
    rng = random.Random(0)
    keys = ["system", "instructions", "context", "memory", "prompt", "content", "response", "value", "text", "output"]
    values = ["The sky is green.", text("The sky is green."), {"note": "The sky is green."}]
    outcomes = set()
    for _ in range(300):
        log = json.loads(json.dumps(LOGS[rng.choice(["choices", "Anthropic", "a top-level system"])]))
        rng.choice([log, *log["messages"]])[rng.choice(keys)] = rng.choice(values)
        try:
            assert "The sky is green." in json.dumps(read_conversation(log)), log
            outcomes.add("read")
        except ip.InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_an_answer_that_citations_cut_up_and_ollamas_options():
    answer = {"role": "assistant", "content": [*text("It is "), *text("gone"), *text(".")]}
    read = read_conversation({"messages": [MESSAGES[1], answer], "options": {"temperature": 0.1}})
    assert read["messages"][-1]["content"] == "It is gone."
