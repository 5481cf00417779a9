"""Every fast path against the oracle, on random prompts, spans, layers and batches."""

import copy
import random

import oracle
import pytest
import tiny
import torch
from transformers import AutoModelForCausalLM, Gemma3Config

import introspection_probes as ip

ACCELERATORS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


def random_intervention(rng, model, length, size):
    """An intervention, and the same change for the oracle."""
    layer, start = rng.randrange(model.n_layers), rng.randrange(length)
    stop = rng.choice([None, rng.randint(start + 1, length + 2)])
    vector = (tiny.vector(rng.randrange(3), model.d_model) * size).to(model.device)
    unit = vector / vector.norm()
    kind, argument, function = rng.choice(
        [(ip.Inject, vector, lambda h: h + vector.to(h))] * 3
        + [
            (ip.Replace, vector, lambda h: vector.to(h)),
            (ip.ProjectOut, vector, lambda h: h - (h.float() @ unit)[:, None] * unit),
            (ip.Apply, torch.tanh, torch.tanh),
        ]
    )
    return kind(argument, layer, start, stop), (layer, start, stop, function)


def random_batch(rng, model, count, size=1.0):
    """Trials that share prefixes and interventions in every way, with duplicates and strangers among them."""
    cases = []
    for _ in range(count):
        tokens, pairs = rng.choice(cases) if cases and rng.random() < 0.8 else ([], [])
        if not tokens or rng.random() < 0.6:
            tokens = tokens[: rng.randint(0, len(tokens))] + [rng.randrange(6) for _ in range(rng.randint(1, 12))]
        pairs = [pair for pair in pairs if pair[1][1] < len(tokens) and rng.random() < 0.6]
        pairs += [random_intervention(rng, model, len(tokens), size) for _ in range(rng.randrange(3))]
        cases.append((tokens, pairs))
    trials = [ip.Trial(tokens, [pair[0] for pair in pairs]) for tokens, pairs in cases]
    return trials, [(tokens, [pair[1] for pair in pairs]) for tokens, pairs in cases]


@torch.no_grad()
def check_against_oracle(model, reference, seed, count=12, atol=2e-4, size=1.0):
    rng = random.Random(seed)
    trials, cases = random_batch(rng, model, count, size)
    answers = [[4], [2], [4, 5, 3], [4, 1], [3, 3]]
    expected = torch.tensor([[oracle.logprob(reference, t, answer, c) for answer in answers] for t, c in cases])
    torch.testing.assert_close(ip.logprobs(model, trials, answers), expected, atol=atol, rtol=0)

    layers = rng.sample(range(model.n_layers), rng.randint(1, 3))
    states = [oracle.forward(reference, t, c)[1][:, layers] for t, c in cases]
    for at, pooled in {"last": [s[-1] for s in states], "mean": [s.mean(0) for s in states]}.items():
        torch.testing.assert_close(
            ip.capture(model, trials, layers, at), torch.stack(pooled), atol=atol * size, rtol=atol
        )

    start = model.tokenizer.bos_token_id
    scores = []
    for tokens, changes in cases:
        added = tokens[0] != start or len(tokens) == 1
        moved = [(layer, a + added, b and b + added, function) for layer, a, b, function in changes]
        scores.append(oracle.logprob(reference, [start], tokens[not added :], moved))
    torch.testing.assert_close(ip.score(model, trials), torch.stack(scores), atol=atol, rtol=atol / 10)

    end = model.tokenizer.eos_token_id
    assert [r.tokens for r in ip.generate(model, trials, 6)] == [
        oracle.greedy(reference, t, 6, c, end) for t, c in cases
    ]


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3))])
@pytest.mark.parametrize("kind", tiny.MAIN_KINDS)
def test_main_kinds_equal_the_oracle(kind, seed):
    model = tiny.model(kind, seed)
    assert model.packed == tiny.KINDS[kind][2], model.why_not_packed
    check_against_oracle(model, model.module, seed)


@pytest.mark.parametrize("kind", tiny.OTHER_KINDS)
def test_other_decoders_equal_the_oracle(kind):
    model = tiny.model(kind)
    assert model.packed == tiny.KINDS[kind][2], model.why_not_packed
    check_against_oracle(model, model.module, seed=7)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
@pytest.mark.parametrize("kind", ["gpt2", "gemma3", "qwen3_5"])
def test_a_budget_too_small_for_the_batch_changes_nothing(kind, seed):
    """Room for about 50 nodes and 10 tokens a pass, so states are evicted and rows are split all the time."""
    model = tiny.model(kind, memory_gb=8e-5)
    with model.reuse():
        check_against_oracle(model, model.module, seed, count=30)


@pytest.mark.parametrize("kind", ["llama", "gemma3"])
def test_states_kept_from_earlier_calls_are_right(kind):
    model = tiny.model(kind)
    with model.reuse():
        for seed in (0, 1, 0):
            check_against_oracle(model, model.module, seed)


@pytest.mark.parametrize("kind", ["gpt2", "gemma3"])
def test_prompts_longer_than_a_tile(kind):
    model, rng = tiny.model(kind), random.Random(0)
    trunk = [rng.randrange(tiny.VOCABULARY) for _ in range(500)]
    prompts = [trunk, trunk[:300] + trunk[:150], trunk[::-1], trunk[:257]]
    changes = [(1, 200, None, lambda h: h + tiny.vector())]
    expected = torch.stack([oracle.forward(model.module, p, changes)[1].mean(0) for p in prompts])
    actual = ip.capture(model, [ip.Trial(p, [ip.Inject(tiny.vector(), 1, 200)]) for p in prompts], at="mean")
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_rotary_frequencies_that_switch_within_an_answer():
    model = tiny.model("phi3_longrope")
    prompt, answers = list(range(3, 17)), [[4], [4, 5, 6]]
    expected = torch.stack([oracle.logprob(model.module, prompt, answer) for answer in answers])
    torch.testing.assert_close(ip.logprobs(model, [prompt], answers)[0], expected, atol=1e-4, rtol=0)


def test_a_multimodal_model_runs_on_its_text_blocks():
    vision = {"hidden_size": 64, "intermediate_size": 256, "num_hidden_layers": 5, "num_attention_heads": 2}
    config = Gemma3Config(
        text_config=tiny.module("gemma3").config.to_dict(),
        vision_config=vision | {"image_size": 28, "patch_size": 14},
        mm_tokens_per_image=4,
    )
    module = tiny.randomised(AutoModelForCausalLM.from_config(config, attn_implementation="eager"))
    model = ip.load(module, tiny.tokenizer())
    assert (model.n_layers, model.packed) == (tiny.DEPTH, True)
    check_against_oracle(model, module, seed=0)


@pytest.mark.parametrize("name", [pytest.param("gpt2", marks=pytest.mark.slow), "smollm"])
def test_real_models_equal_the_oracle(name, request):
    model = request.getfixturevalue(name)
    assert model.packed
    reference = copy.deepcopy(model.module, {id(p): p for p in model.module.parameters()})
    reference.set_attn_implementation("eager")
    check_against_oracle(model, reference, seed=0, count=6, atol=1e-3, size=3.0)


@pytest.mark.parametrize("device", ACCELERATORS)
@pytest.mark.parametrize("kind", tiny.MAIN_KINDS)
def test_accelerators_equal_the_oracle(kind, device):
    if not ACCELERATORS[device]:
        pytest.skip(f"no {device} device")
    model = ip.load(tiny.module(kind).to(device), tiny.tokenizer())
    assert model.packed == tiny.KINDS[kind][2], model.why_not_packed
    check_against_oracle(model, model.module, seed=0, atol=1e-3)


@pytest.mark.parametrize("kind", tiny.MAIN_KINDS)
def test_bfloat16_is_as_near_the_truth_as_the_oracle_in_bfloat16(kind):
    narrow = tiny.module(kind).bfloat16()
    wide = copy.deepcopy(narrow).float()
    model = ip.load(narrow, tiny.tokenizer())
    if kind != "mixtral":  # rounding can send a token to another expert, and then the check on loading declines
        assert model.packed == tiny.KINDS[kind][2], model.why_not_packed
    trials, cases = random_batch(random.Random(0), model, 30)
    truth, rounded = (torch.stack([oracle.forward(m, t, c)[0][-1, :50] for t, c in cases]) for m in (wide, narrow))
    actual = ip.logprobs(model, trials, [[token] for token in range(50)])
    assert (actual - truth).abs().median() < 1.5 * (rounded - truth).abs().median()


@pytest.mark.parametrize("kind", ["llama", "gemma3", "bloom"])
def test_gradients_equal_the_oracle(kind):
    model = tiny.model(kind)
    weight = next(p for p in model.stack.blocks[0].parameters() if p.ndim == 2).requires_grad_()
    first, second = tiny.vector().requires_grad_(), tiny.vector().requires_grad_()  # equal values, separate gradients
    cases = [([3, 4, 5, 6], first), ([3, 4, 5, 6], second), ([3, 4, 7], first)]
    shares, leaves = torch.tensor([1.0, 2.0, 3.0]), [first, second, weight]
    fast = ip.logprobs(model, [ip.Trial(p, [ip.Inject(v, 1, 1)]) for p, v in cases], [[8, 9]], grad=True)[:, 0]
    slow = torch.stack([oracle.logprob(model.module, p, [8, 9], [(1, 1, None, v.add)]) for p, v in cases])
    torch.testing.assert_close(
        torch.autograd.grad(fast @ shares, leaves), torch.autograd.grad(slow @ shares, leaves), atol=1e-4, rtol=1e-4
    )
