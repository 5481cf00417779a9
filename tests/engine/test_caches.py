"""Pitfalls of caches, memory, precision and sampling; and that shared work is really done once."""

from unittest.mock import Mock

import oracle
import pytest
import tiny
import torch
from accelerate import dispatch_model

import introspection_probes as ip
from introspection_probes.engine import attention, kernels, layouts
from introspection_probes.engine.readouts import divergence

PROMPT = list(range(3, 23))


def count_tokens(module):
    """A list that gets the number of tokens in each call of `module`."""
    seen, forward = [], module.forward

    def counting(hidden, *args, **kwargs):
        seen.append(hidden.shape[:-1].numel())
        return forward(hidden, *args, **kwargs)

    module.forward = Mock(spec=[], side_effect=counting)  # a bare function would count as a change of the model
    return seen


def sweep(layer=1, count=6):
    return [ip.Trial(PROMPT, ip.Inject(tiny.vector(seed), layer, 15)) for seed in range(count)]


def test_each_distinct_state_is_computed_once(model):
    counts = [count_tokens(block.mlp) for block in model.stack.blocks]
    unembedded = count_tokens(model.module.model.norm)
    ip.logprobs(model, sweep() + sweep(), [[4], [5]])
    assert [sum(count) for count in counts] == [20, 20, 15 + 6 * 5, 15 + 6 * 5]
    assert unembedded == [6]


@pytest.mark.parametrize("kind", ["llama", "qwen3_5"])
def test_blocks_above_the_highest_read_layer_are_skipped(kind):
    model = tiny.model(kind)
    counts = [count_tokens(block.mlp) for block in model.stack.blocks]
    ip.capture(model, [PROMPT], [0, 1])
    assert [sum(count) for count in counts] == [20, 20, 0, 0]


def test_later_calls_extend_kept_states(model):
    seen = count_tokens(model.stack.blocks[0].mlp)
    with model.reuse():
        (reply,) = ip.generate(model, [PROMPT], 4)
        ip.logprobs(model, [PROMPT + reply.tokens + [9]], [[4]])
    assert seen == [20, 1, 1, 1, 2]


def test_a_change_of_weights_is_never_hidden_by_kept_states(model):
    weight = model.stack.blocks[0].mlp.down_proj.weight

    def agrees():
        return ip.logprobs(model, [PROMPT], [[4]]).item() == pytest.approx(
            oracle.logprob(model.module, PROMPT, [4]).item()
        )

    assert agrees()
    weight.data.mul_(2)  # invisible to torch's version counter
    assert agrees()
    with model.reuse():
        assert agrees()
        weight.mul_(2)
        assert agrees()
    model.module.double()
    assert agrees()


@pytest.mark.parametrize("kind", ["gemma3", "qwen3_5"])
def test_branches_from_a_prefix_longer_than_the_window(kind):
    model = tiny.model(kind)
    prompts = [[*PROMPT, 5, 6, 7, 8, 9, 10], [*PROMPT, 11], PROMPT[:9], [*PROMPT[:9], 4]]
    with model.reuse():
        for prompt in prompts:
            assert ip.generate(model, [prompt], 8)[0].tokens == oracle.greedy(model.module, prompt, 8, end=1)


def test_memory_stays_within_the_budget():
    model = tiny.model(memory_gb=2e-4)
    passes, unembedded = count_tokens(model.stack.blocks[-1].mlp), count_tokens(model.module.model.norm)
    ip.logprobs(model, sweep(count=300), [[4]])
    store = model._layout.store
    assert store.bytes_per_node * max(store.needed, store.capacity) <= 0.75 * model.budget.total
    assert max(unembedded) * tiny.VOCABULARY * 4 < 0.25 * model.budget.total
    assert sum(passes) == 15 + 300 * 5  # the shared prefix outlives every eviction


def test_a_prompt_longer_than_the_budget_is_still_shared():
    model = tiny.model(memory_gb=2e-4)
    prompt, seen = list(range(3, 403)), count_tokens(model.stack.blocks[-1].mlp)
    assert model._layout.capacity < len(prompt)
    ip.logprobs(model, [ip.Trial(prompt, ip.Inject(tiny.vector(seed), 1, 390)) for seed in range(100)], [[4]])
    assert sum(seen) == 390 + 100 * 10
    assert model._layout.store.needed <= 1.5 * len(prompt)


def test_logits_are_not_rounded_to_bfloat16():
    module = tiny.module().bfloat16()
    module.lm_head.weight.mul_(10)
    values = ip.logprobs(ip.load(module, tiny.tokenizer()), [PROMPT], [[token] for token in range(tiny.VOCABULARY)])
    rounded = oracle.forward(module, PROMPT)[0][-1]
    assert len(rounded.unique()) < 800
    assert len(values.unique()) > 990


def test_an_overflow_in_float16_is_an_error():
    model = ip.load(tiny.module().half(), tiny.tokenizer())
    with pytest.raises(ip.InputError, match="overflowed or became NaN in float16"):
        ip.logprobs(model, ip.Trial(PROMPT, ip.Inject(tiny.vector() * 1e6, 1)), [[4]])


def test_a_model_spread_by_a_device_map(tmp_path):
    places = {"model.layers.0": "cpu", "model.layers.1": "disk", "model.layers.2": "cpu", "model.layers.3": "disk"}
    if torch.cuda.is_available():
        places["model.layers.2"] = 0
    rest = dict.fromkeys(["model.embed_tokens", "model.norm", "model.rotary_emb", "lm_head"], "cpu")
    spread = ip.load(dispatch_model(tiny.module(), places | rest, offload_dir=tmp_path), tiny.tokenizer())
    assert spread.packed
    torch.testing.assert_close(ip.logprobs(spread, sweep(), [[4]]), ip.logprobs(tiny.model(), sweep(), [[4]]))


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_the_faster_matrix_product_gives_the_same_numbers(kind):
    if not kernels.USE_ONEDNN:
        pytest.skip("this processor uses torch's default kernel")
    module = tiny.module(kind, hidden_size=256, intermediate_size=256)
    model = ip.load(module, tiny.tokenizer())
    with torch.profiler.profile() as profile:
        actual = ip.logprobs(model, [PROMPT], [[4]]).item()
    assert any("mkldnn" in event.key for event in profile.key_averages())
    assert actual == pytest.approx(oracle.logprob(module, PROMPT, [4]).item(), abs=1e-3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_widened_product_gives_the_numbers_and_gradients_of_a_narrow_one(dtype, monkeypatch):
    if not kernels.USE_ONEDNN:
        pytest.skip("this processor uses torch's default kernel")
    monkeypatch.setattr(kernels, "_emulated_dtypes", lambda: {dtype})
    monkeypatch.setattr(kernels, "_WIDENED_WEIGHTS", 2**15)
    inputs, weight, bias = (tiny.vector(n, n * 256).view(n, 256).to(dtype) for n in (20, 300, 2))
    inputs.requires_grad_()
    with torch.profiler.profile() as profile:
        fast = kernels.linear(inputs, weight, bias.flatten()[:300])
    slow = torch.nn.functional.linear(inputs, weight, bias.flatten()[:300])
    assert any("_linear_pointwise" in event.key for event in profile.key_averages())
    both = [(each, torch.autograd.grad(each.sum(), inputs)) for each in (fast, slow)]
    torch.testing.assert_close(*both, atol=0.05, rtol=2 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma3"])
def test_attention_by_products_gives_the_same_numbers(kind, monkeypatch):
    if not kernels.USE_ONEDNN:
        pytest.skip("this processor uses torch's default kernel")
    model = tiny.model(kind)
    expected = ip.logprobs(model, sweep(), [[4]])
    monkeypatch.setattr(attention, "_BY_PRODUCTS", range(10**9))
    monkeypatch.delattr(torch.nn.functional, "scaled_dot_product_attention")
    torch.testing.assert_close(ip.logprobs(model, sweep(), [[4]]), expected, atol=1e-4, rtol=0)


def test_the_check_on_loading_catches_state_that_crosses_branches():
    module = tiny.module()
    forward = module.model.layers[2].mlp.forward
    module.model.layers[2].mlp.forward = lambda hidden: forward(hidden + 0.05 * hidden.cumsum(dim=1))
    model = ip.load(module, tiny.tokenizer())
    assert model.why_not_packed == "packed results differ from the plain forward"


def test_a_hybrid_is_not_packed_even_if_its_layer_kinds_go_unnoticed(monkeypatch):
    monkeypatch.setattr(layouts, "_check_architecture", lambda stack: None)
    assert not tiny.model("qwen3_5").packed


@pytest.mark.parametrize("kind", ["qwen3_5", "bloom", "mamba"])
def test_plain_rows_decode_with_the_models_own_cache(kind):
    model = tiny.model(kind)
    seen = count_tokens(model.stack.blocks[0])
    ip.generate(model, [PROMPT], 3)
    assert seen == [20, 1, 1]


def test_samples_follow_the_temperature_and_not_the_models_generation_config(model):
    model.module.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0, temperature=0.1)
    expected = (oracle.forward(model.module, PROMPT)[0][-1] / 0.4).softmax(-1)
    draws = torch.tensor([reply.tokens[0] for reply in ip.generate(model, [PROMPT] * 4000, 1, temperature=0.4)])
    shares = draws.bincount(minlength=tiny.VOCABULARY) / len(draws)
    assert expected.max() < 0.5
    assert ((shares - expected).abs() < 4 * (expected / len(draws)).sqrt() + 1e-3).all()


def test_a_sample_depends_on_the_seed_the_trial_and_its_index_alone(model):
    def sampled(model, trials, seed=0):
        return [tuple(reply.tokens) for reply in ip.generate(model, trials, 8, temperature=1, seed=seed)]

    together = sampled(model, sweep())
    assert sampled(model, sweep()[::-1]) == together[::-1]
    assert [sampled(tiny.model(), [trial])[0] for trial in sweep()] == together
    assert sampled(tiny.model(memory_gb=1e-4), sweep()) == together
    with model.unpacked():
        assert sampled(model, sweep()) == together
    assert not set(sampled(model, sweep(), seed=1)) & set(together)
    repeats = sampled(model, [PROMPT] * 3)
    assert len(set(repeats)) == 3
    assert sampled(model, [ip.Trial(PROMPT, sample=2)]) == repeats[2:]


@pytest.mark.parametrize("kind", ["llama", "qwen3_5"])
def test_a_reply_stops_at_its_own_end_token(kind):
    model = tiny.model(kind)
    whole = [reply.tokens for reply in ip.generate(model, [PROMPT, PROMPT[::-1]], 8)]
    model.module.generation_config.eos_token_id = [1, whole[0][2]]
    first, second = ip.generate(model, [PROMPT, PROMPT[::-1]], 8)
    assert (first.tokens, first.finished, first.text) == (whole[0][:3], True, model.tokenizer.decode(whole[0][:2]))
    assert (second.tokens, second.finished) == (whole[1], False)


def test_the_context_is_a_hard_limit():
    model = tiny.model("gpt2")
    assert ip.logprobs(model, [[3] * 512], [[4]]).isfinite().all()
    for call in (
        lambda: ip.capture(model, [[3] * 513]),
        lambda: ip.logprobs(model, [[3] * 512], [[4, 5]]),
        lambda: ip.generate(model, [[3] * 500], 14),
    ):
        with pytest.raises(ip.InputError, match="context of GPT2LMHeadModel holds 512"):
            call()


def test_divergence_equals_the_oracle(model):
    p, q = (oracle.forward(model.module, PROMPT, c)[0][-1] for c in ([], [(1, 15, None, tiny.vector().add)]))
    assert divergence(model, sweep(count=1)).item() == pytest.approx((p.exp() * (p - q)).sum().item(), abs=1e-5)


def test_calls_inside_and_outside_inference_mode(model):
    with torch.inference_mode():
        inside = ip.logprobs(model, sweep(), [[4]])
    assert torch.equal(ip.logprobs(model, sweep(), [[4]]), inside)
