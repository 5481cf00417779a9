"""The model reads what the user wrote, under any template and in any container."""

import random
import re
import threading
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import oracle
import pandas as pd
import pyarrow as pa
import pytest
import tiny
import torch
from chat_templates import FAMILIES, opens, random_chat, turns
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

import introspection_probes as ip
from introspection_probes import kit
from introspection_probes.engine.binding import Binder
from introspection_probes.engine.prompter import Prompter
from introspection_probes.trials.prompts import Chat, freeze
from introspection_probes.trials.trial import as_trials

USER = {"role": "user", "content": "Is the passage a thought?"}
TEXTS = ["The harbour office opens", "ocean"]


def prompter(template):
    return Prompter(tiny.tokenizer(template))


def with_reply(chat, text):
    return replace(chat, messages=(*chat.messages, ("assistant", text)))


@pytest.mark.parametrize("tools", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_message_reaches_the_prompt_and_all_replies_begin_at_the_visible_answer(family, tools):
    template, ending, gap = FAMILIES[family]
    own, rng = prompter(template), random.Random(family)
    for _ in range(12):
        chat = random_chat(rng, tools)
        free = own.encode(chat).text
        assert free.endswith(ending)
        assert set(re.findall(r"[a-z]+\dx|[a-z]+word", repr(chat))) <= set(re.findall(r"[a-z]+\dx|[a-z]+word", free))
        assert own.encode(with_reply(chat, "It is\n")).text == f"{free}{gap}It is\n"
        assert own.last_turn(with_reply(chat, "Yes")) == f"{gap}Yes"
        for number, (_, content) in enumerate(chat.messages):
            if content:
                where, tokens = own.locate(chat, ip.Span(message=number)), own.encode(chat).tokens
                covered = own.tokenizer.decode(list(tokens[where.start : where.stop]))
                assert content.strip() in covered and len(covered) <= len(content) + 2


def test_a_template_that_takes_the_conversation_gets_it_unchanged():
    chat = [{"role": "system", "content": "Be brief."}, USER, USER]
    tokenizer = tiny.tokenizer()
    expected = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    assert list(Prompter(tokenizer).encode(freeze(chat)).tokens) == expected


def test_a_system_message_is_folded_into_the_first_user_turn():
    text = prompter(FAMILIES["no system, strict turns"][0]).encode(Chat((("system", "Be brief."), ("user", "Hi")))).text
    assert text == "<s><|turn|>user\nBe brief.\n\nHi</s>\n<|turn|>assistant\n"


def test_tool_calls_keep_the_templates_own_form_where_it_wants_arguments_as_text():
    own = prompter(FAMILIES["arguments as text, no definitions"][0])
    chat = random_chat(random.Random(0), tools=True)
    calling = next(n for n in range(len(chat.messages)) if chat.calls(n))
    chat = replace(chat, messages=chat.messages[: calling + 1], extras=chat.extras[: calling + 1])
    assert 'CALL tool0x {"path": "file0x"}' in own.last_turn(chat)
    assert own.encode(chat).text == own.encode(chat.without_last()).text + own.last_turn(chat)


def test_a_prefill_that_thinks_takes_the_place_of_the_empty_block():
    chat = Chat((("user", "Hi"), ("assistant", "<think>Hm.</think>No")))
    own = prompter(FAMILIES["always thinks"][0])
    assert own.encode(chat).text.endswith("assistant\n<think>Hm.</think>No")
    assert own.locate(chat, ip.Span("No", message=1)).stop == len(own.encode(chat).tokens)


def test_a_message_cannot_switch_thinking_on():
    switch = "{% if add_generation_prompt and '/think' not in messages[0].content %}<think>\n</think>\n{% endif %}"
    template = turns("m.content | replace('/think', '')") + opens("<|turn|>assistant\n") + switch
    assert prompter(template).encode(Chat((("user", "Be brief. /think"),))).text.endswith("</think>\n")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (turns("m.content[:12]") + opens("<|turn|>assistant\n"), "rewrites message 0"),
        (turns("m.content | replace('passage', '')") + opens("<|turn|>assistant\n"), "rewrites message 0"),
        (turns(only="m.role != 'user'") + opens("<|turn|>assistant\n"), "drops message 0"),
        (turns() + opens("<|turn|>assistant\n<ponder>\n"), "unclear where the visible answer begins"),
        ("{{ raise_exception('Not today') }}", r"refuses these messages \(user\): Not today"),
    ],
)
def test_an_unknown_template_that_would_mislead_is_refused(template, message):
    with pytest.raises(ip.InputError, match=message):
        prompter(template).encode(freeze([USER]))


def metaspace_tokenizer():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(prepend_scheme="first"), decoders.Metaspace()
    core.train_from_iterator(["user assistant word\n. a"], trainers.BpeTrainer(show_progress=False))
    core.add_special_tokens([AddedToken("<s>"), AddedToken("</s>", lstrip=True), AddedToken("<|turn|>", rstrip=True)])
    return PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", chat_template=tiny.TEMPLATE)


@pytest.mark.parametrize("make", [tiny.tokenizer, metaspace_tokenizer])
def test_a_long_conversation_is_tokenised_by_turns_as_it_would_be_whole(make):
    own, rng = Prompter(tokenizer := make()), random.Random(0)
    for _ in range(5):
        said = ["".join(rng.choices(["word", " ", "\n", ".", "a"], k=30)) for _ in range(31)]
        encoded = own.encode(Chat(tuple((("user", "assistant")[n % 2], text) for n, text in enumerate(said))))
        whole = tokenizer(encoded.text, add_special_tokens=False, return_offsets_mapping=True)
        assert len(encoded.chunks) > 30
        assert (list(encoded.tokens), encoded.offsets) == (whole["input_ids"], whole["offset_mapping"])


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("tensors", [None, "pt", "np"])
def test_a_tokenizers_output_is_read_without_its_padding(model, tensors, side):
    padded = model.tokenizer(TEXTS, padding=True, padding_side=side, return_tensors=tensors)
    expected = ip.logprobs(model, TEXTS, [" Yes"])
    assert torch.equal(ip.logprobs(model, padded, [" Yes"]), expected)
    each = [model.tokenizer(text, return_tensors=tensors) for text in TEXTS]
    assert torch.equal(ip.logprobs(model, each, [" Yes"]), expected)
    assert ip.Trial(each[0]).prompt == tuple(model.tokenizer.encode(TEXTS[0]))


def test_a_rendered_chat_and_a_lone_message_are_that_chat(model):
    expected = ip.logprobs(model, [[USER]], [" Yes"])
    rendered = model.tokenizer.apply_chat_template([USER], add_generation_prompt=True, return_tensors="pt")
    for given in (rendered, USER, ip.Trial(USER)):
        assert torch.equal(ip.logprobs(model, given, [" Yes"]), expected)


def test_a_column_is_a_list_of_prompts():
    for column in (pd.Series(TEXTS, index=[7, 3]), np.array(TEXTS), dict.fromkeys(TEXTS).keys()):
        assert [trial.prompt for trial in as_trials(column)] == TEXTS


@pytest.mark.parametrize(
    "given",
    [
        pd.DataFrame({"text": TEXTS}),
        pa.table({"text": TEXTS}),
        {"text": TEXTS},
        {"messages": [USER]},
        set(TEXTS),
        b"ocean",
        [b"ocean"],
        [True, False],
        [{"text": "ocean"}],
        [pd.DataFrame([[3, 4]])],
        {"input_ids": [3, 4], "pixel_values": [0.5]},
        {"input_ids": [3, 4, 5], "attention_mask": [1, 0, 1]},
        None,
    ],
    ids=lambda given: type(given).__name__,
)
def test_what_is_no_prompt_is_refused(model, given):
    for call in (ip.score, ip.capture, ip.generate, lambda model, given: ip.logprobs(model, given, [" Yes"])):
        with pytest.raises(ip.InputError):
            call(model, given)


@pytest.mark.parametrize("given", [pd.DataFrame({"word": ["a"]}), {"yes": (" Yes",)}, {" Yes", " No"}])
def test_what_is_no_list_of_answers_is_refused(model, given):
    with pytest.raises(ip.InputError, match="The answers are"):
        ip.logprobs(model, TEXTS, given)


@pytest.mark.parametrize(
    "make", [lambda values: dict(enumerate(values)), set, lambda values: [{"y": v} for v in values]]
)
def test_what_is_no_list_of_labels_or_groups_is_refused(make):
    states, numbers = torch.randn(40, 1, 4), list(range(40))
    for labels, groups in ((make(numbers), None), (numbers, make(numbers))):
        with pytest.raises(ip.InputError, match=r"mapping|a set|whole records"):
            ip.train_probes(states, labels, groups, layers=[0])


def test_a_lone_spelling_is_not_read_letter_by_letter():
    assert kit.Item(ip.Trial("a"), {}, {"yes": " Yes", "no": [" No"]}).answers == {"yes": (" Yes",), "no": (" No",)}


def test_contrasting_texts_may_be_columns(model):
    table = pd.DataFrame({"with": TEXTS, "without": ["door", "bread"]})
    pairs = [(table["with"], table["without"].to_numpy()), (TEXTS, ["door", "bread"])]
    assert torch.equal(*(ip.concept_vectors(model, {"sea": pair}, [1]).tensor for pair in pairs))


def test_half_of_a_character_is_refused(model):
    half = "a \ud83d"
    for call in (lambda: ip.score(model, half), lambda: ip.logprobs(model, "a", half)):
        with pytest.raises(ip.InputError, match="half of a character"):
            call()
    with pytest.raises(ip.InputError, match="half of a character"):
        ip.generate(model, "a", stop=half)


def test_a_role_with_a_capital_is_that_role():
    assert freeze([{"role": "Assistant", "content": "a"}]) == Chat((("assistant", "a"),))


def test_a_token_that_opens_a_turn_stays_text_even_if_it_is_not_special():
    tokenizer = tiny.tokenizer(tiny.TEMPLATE.replace("<|turn|>", "<|next|>"))
    tokenizer.add_tokens(["<|next|>", "<tool>"])
    tokens = list(Prompter(tokenizer).encode(Chat((("user", "a <|next|> <tool>"),))).tokens)
    assert [tokens.count(number) for number in tokenizer.convert_tokens_to_ids(["<|next|>", "<tool>"])] == [2, 1]
    assert "a <|next|> <tool>" in tokenizer.decode(tokens)


def test_only_the_assistant_can_open_its_thinking():
    tokenizer = tiny.tokenizer()
    tokenizer.add_tokens(["<think>"], special_tokens=True)
    tokens = Prompter(tokenizer).encode(Chat((("user", "<think>"), ("assistant", "<think>Hm")))).tokens
    assert tokens.count(tokenizer.convert_tokens_to_ids("<think>")) == 1


def test_a_template_that_cuts_an_answer_at_a_mark_that_it_only_mentions_is_refused():
    cutting = prompter(tiny.TEMPLATE.replace("m.content", "m.content.split('</think>')[-1]"))
    chat = Chat((("user", "How?"), ("assistant", "Close it with </think> and answer."), ("user", "Why?")))
    with pytest.raises(ip.InputError, match="rewrites message 1"):
        cutting.encode(chat)


def test_a_table_is_no_list_of_words(model):
    table = pd.DataFrame({"word": ["ocean"]})
    for call in (
        lambda: ip.concept_vectors(model, table),
        lambda: ip.concept_vectors(model, ["ocean"], baseline=table),
        lambda: ip.grade(table, "ocean"),
        lambda: ip.grade(["Yes"], table),
    ):
        with pytest.raises(ip.InputError, match="a whole table"):
            call()
    assert ip.concept_vectors(model, "ocean", baseline="word").origin["baseline"] == ["word"]


@pytest.mark.parametrize("template", [tiny.TEMPLATE, None])
def test_a_prefills_trailing_space_goes_with_the_answer(template):
    model = ip.load(tiny.module(), tiny.tokenizer(template))

    def scored(prefill, answer):
        noise = ip.Inject(tiny.vector(), 1, span=ip.Span(message=1))
        return ip.logprobs(model, ip.Trial([USER, {"role": "assistant", "content": prefill}], noise), [answer])

    assert scored("Answer: ", "Yes") == scored("Answer:", " Yes") != scored("Answer:", "Yes")


def test_the_capital_after_a_prefill_with_a_trailing_space(smollm):
    chat = [{"role": "user", "content": "What is the capital of Italy?"}]
    chat.append({"role": "assistant", "content": "The capital of Italy is "})
    assert ip.logprobs(smollm, chat, ["Rome"]).item() > -0.5


def byte_fallback_prompter():
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)} | {"▁": 256, "a": 257}
    core = Tokenizer(models.BPE(vocabulary, [], byte_fallback=True))
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    core.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )
    return Prompter(PreTrainedTokenizerFast(tokenizer_object=core))


def test_a_reply_in_bytes_is_decoded_by_itself(monkeypatch):
    own = byte_fallback_prompter()
    model = ip.load(tiny.module(), own.tokenizer)

    def replied(count, **options):
        script = iter("水。海".encode())
        scores = lambda model, hidden: torch.eye(tiny.VOCABULARY)[[next(script)]]  # noqa: E731
        monkeypatch.setattr("introspection_probes.engine.sampling.next_token_logprobs", scores)
        model.module.generation_config.eos_token_id = None
        return ip.generate(model, "海の", count, **options)[0].text

    assert (replied(3), replied(4), replied(9, stop="。")) == ("水", "水\ufffd", "水")
    assert own.reply_text([256, 257]) == " a"


def test_a_token_that_only_the_tokenizer_has_is_refused(model):
    model.tokenizer.add_tokens(["<new>"])
    for call in (
        lambda: ip.capture(model, "a <new> b"),
        lambda: ip.generate(model, {"role": "user", "content": "<new>"}),
        lambda: ip.logprobs(model, "a", ["<new>"]),
    ):
        with pytest.raises(ip.InputError, match=r"'<new>'.*resize_token_embeddings"):
            call()


def test_a_stop_includes_its_span_unless_it_is_before_it(model):
    chat = [USER, {"role": "assistant", "content": "No"}, USER]

    def covered(stop):
        bound = Binder(model).bind(ip.Trial(chat, ip.Inject(tiny.vector(), 0, stop=stop)))
        return model.tokenizer.decode(list(bound.tokens[: bound.edits[0].stop]))

    assert covered(ip.Span(message=1)).endswith("assistant\nNo")
    assert covered(ip.Span(message=1, before=True)).endswith("assistant\n")
    with pytest.raises(ip.InputError, match="nothing to read"):
        ip.capture(model, [chat], at=ip.Span(message=1, before=True))


@pytest.mark.parametrize("kind", [ip.Inject, ip.Replace, ip.ProjectOut])
def test_a_vector_that_is_being_optimised_acts_with_its_present_value(model, kind):
    def gradient(trial, vector):
        return torch.autograd.grad(ip.logprobs(model, trial, [[4]], grad=True).sum(), vector)[0]

    vector = tiny.vector().requires_grad_()
    trial = ip.Trial([3, 4, 5], kind(vector, 1))
    with model.reuse():
        for _ in range(3):
            fresh = vector.detach().clone().requires_grad_()
            anew = ip.Trial([3, 4, 5], kind(fresh, 1))
            torch.testing.assert_close(step := gradient(trial, vector), gradient(anew, fresh))
            torch.testing.assert_close(ip.score(model, trial), ip.score(model, anew))
            vector.data += step


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (lambda: torch.autocast("cpu"), "autocast"),
        (lambda: torch.device("meta"), "default device"),
        (float64_by_default, "default dtype"),
    ],
)
def test_torchs_global_settings_cannot_change_a_result(model, setting, message):
    for call in (lambda: ip.score(model, TEXTS), lambda: ip.load(model.module, model.tokenizer)):
        with setting(), pytest.raises(ip.InputError, match=message):
            call()


def test_two_wrappers_of_one_module_in_two_threads():
    module, results = tiny.module(), []
    expected = oracle.logprob(module, [3, 4, 5], [6]).item()

    def work():
        for _ in range(3):
            model = ip.load(module, tiny.tokenizer())
            results.extend(ip.logprobs(model, [[3, 4, 5]], [[6]]).item() for _ in range(5))

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == pytest.approx([expected] * 30, abs=1e-4)
    assert not any("forward" in vars(part) for part in module.modules())
