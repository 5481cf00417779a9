"""Patching and ablation, against TransformerLens and against plain hooks."""

import random
from contextlib import suppress

import circuit_oracle
import oracle
import pytest
import tiny
import torch
from pairs import ANSWERS, CLEAN, CORRUPTED, difference
from tiny import attributes, lora
from torch.testing import assert_close
from transformer_lens import patching

import introspection_probes as ip
from introspection_probes.instruments.circuits.pairs import check_gap

IOI = "<|endoftext|>When John and Mary went to the store,{} gave a drink to"
WITHOUT_HEADS = {"mamba", "rwkv"}
HELPERS = {
    "heads": patching.get_act_patch_attn_head_out_all_pos,
    "resid_pre": patching.get_act_patch_resid_pre,
    "attn": patching.get_act_patch_attn_out,
    "mlp": patching.get_act_patch_mlp_out,
}


@pytest.mark.parametrize("kind", ["gpt2", "llama", "gpt_neox", "gemma2", "olmo2", "granite"])
def test_every_site_equals_transformer_lens(kind):
    model = tiny.model(kind)
    _, cache = model.bridge.run_with_cache(torch.tensor([CLEAN]))
    for over, helper in HELPERS.items():
        theirs = helper(model.bridge, torch.tensor([CORRUPTED]), cache, lambda logits: difference(logits[0, -1]))
        assert_close(ip.patch(model, CLEAN, CORRUPTED, ANSWERS, over).values, theirs, atol=1e-4, rtol=0)
        assert theirs.std() > 0.01


@pytest.mark.parametrize("kind", sorted(set(tiny.KINDS) - WITHOUT_HEADS))
def test_heads_equal_the_oracle_on_every_kind(kind):
    model = tiny.model(kind)
    clean = circuit_oracle.heads_of(model.module, CLEAN)
    result = ip.patch(model, CLEAN, CORRUPTED, ANSWERS, "heads", layers=list(clean))
    for row, at in enumerate(clean):

        def restore(layer, z, at=at):
            if layer == at:
                z[:, 2] = clean[at][:, 2]

        expected = difference(circuit_oracle.with_heads(model.module, CORRUPTED, restore))
        assert result.values[row, 2].item() == pytest.approx(expected.item(), abs=2e-4)


@pytest.mark.parametrize("seed", range(6))
def test_random_pairs_with_random_interventions_equal_the_oracle(seed):
    rng = random.Random(seed)
    model = tiny.model(["llama", "gemma3", "qwen3_5"][seed % 3], memory_gb=rng.choice([None, 2e-5]))

    def run(tokens):
        places = [
            (rng.randrange(4), rng.randrange(6), rng.choice([6, None]), tiny.vector(rng.randrange(9))) for _ in "ab"
        ]
        places = places[: rng.randrange(3)]
        trial = ip.Trial(tokens, [ip.Inject(vector, *place) for *place, vector in places])
        return trial, tokens, [(*place, vector.add) for *place, vector in places]

    runs = [(run(CLEAN), run([*CLEAN[:n], 99, *CLEAN[n + 1 :]])) for n in rng.sample(range(8), 2)]
    metric = [lambda logits, n=n: logits[0, -1].log_softmax(-1)[20:25].sum() / n for n in (1, 100)]  # none cancels
    result = ip.patch(model, [clean[0] for clean, _ in runs], [other[0] for _, other in runs], metric)
    for values, ((_, *clean), (_, tokens, changes)) in zip(
        result.by_pair * torch.tensor([1, 100])[:, None, None], runs, strict=True
    ):
        states = oracle.forward(model.module, *clean)[1]
        for layer in range(4):
            for p in range(8):
                restore = (layer, p, p + 1, lambda _, state=states[p, layer]: state)
                expected = oracle.forward(model.module, tokens, [*changes, restore])[0][-1, 20:25].sum()
                assert values[layer, p].item() == pytest.approx(expected.item(), abs=3e-4)


def test_an_effect_is_the_share_of_the_gap_recovered(model):
    result = ip.patch(model, CLEAN, CORRUPTED, ANSWERS)
    clean, corrupted = (difference(oracle.forward(model.module, tokens)[0][-1]) for tokens in (CLEAN, CORRUPTED))
    assert_close(result.effects, (result.values - corrupted) / (clean - corrupted), atol=1e-4, rtol=0)
    assert result.effects[-1, -1].item() == pytest.approx(1, abs=1e-4)
    assert not result.effects[:, :3].any()


def test_runs_that_differ_only_in_an_injection_cost_nothing_before_it(model, monkeypatch):
    injected, passes = ip.Trial(CLEAN, ip.Inject(3 * tiny.vector(), 1, 4, 6)), []
    run = model.stack.run
    monkeypatch.setattr(
        model.stack, "run", lambda t, b, *a, **k: passes.append(t.numel() * len(b)) or run(t, b, *a, **k)
    )
    result = ip.patch(model, injected, CLEAN, ANSWERS, "heads")
    assert not result.effects[:2].any() and result.effects[2:].all()
    # Sham, injected and recording runs; then each head of layer 2 on 4 tokens, and of layer 3 on the last.
    assert sum(passes) == 8 * 4 + 4 * 2 + 4 * 2 + 4 * (4 * 2) + 4 * 1


def test_pairs_of_different_lengths_are_patched_by_part(model):
    trials = [ip.Trial(CLEAN[:n], ip.Inject(3 * tiny.vector(), 1, 2, 4)) for n in (7, 8)]
    result = ip.patch(model, trials, [CLEAN[:7], CLEAN], lambda logits: logits.max())
    assert result.effects.shape == (4, 3)
    assert_close(result.effects[[0, 1, 3]], torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 0, 1]]), atol=1e-3, rtol=0)
    with pytest.raises(ip.InputError, match="7 to 8 tokens"):
        ip.patch(model, trials, [CLEAN[:7], CLEAN], ANSWERS, positions="tokens")


def test_the_ways_to_write_a_metric_agree(model):
    word = model.tokenizer.decode
    first, second = (model.tokenizer.encode(text)[0] for text in (" the", " and"))
    expected = ip.patch(model, CLEAN, CORRUPTED, (first, second)).values
    for metric in (
        (word(first), word(second)),
        [word(first), word(second)],
        ([first], {second}),
        torch.tensor([[first, second]]),
        lambda logits: logits[:, -1, first] - logits[..., second],
    ):
        assert_close(ip.patch(model, CLEAN, CORRUPTED, metric).values, expected, atol=1e-4, rtol=0)
    logprobs = ip.logprobs(model, [CLEAN], [[20], [22], [21]])[0]
    summed = ip.patch(model, CLEAN, CORRUPTED, ({20, 22}, 21)).gap.clean
    assert summed.item() == pytest.approx((logprobs[:2].logsumexp(0) - logprobs[2]).item(), abs=1e-4)


def test_a_bias_that_moves_both_keyings_alike_has_no_circuit(model):
    yes = model.module.lm_head.weight[20] - model.module.lm_head.weight[21]
    runs = [[ip.Trial(prompt, ip.Inject(size * yes, 2)) for prompt in (CLEAN, CORRUPTED)] for size in (100, -100)]
    assert ip.patch(model, *runs, (20, 21)).gap.mean > 5
    with pytest.raises(ip.InputError, match="gaps cancel"):
        ip.patch(model, *runs, [(20, 21), (21, 20)])


def test_a_gap_that_chance_gives_is_refused():
    def passes(gaps):
        with suppress(ip.InputError):
            return check_gap(gaps, "") is None
        return False

    noise = torch.randn(400, 16, generator=torch.Generator().manual_seed(0))
    assert sum(map(passes, noise)) < 0.08 * 400 and sum(map(passes, noise + 1)) > 0.9 * 400


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("the door", "the open door", ANSWERS), r"(?s)do not line up.*clean: +\[.*corrupted: \[.* ope"),
        ((CLEAN, CLEAN, ANSWERS), "two runs are the same"),
        ((ip.Trial(CLEAN, ip.Inject(1e-6 * tiny.vector(), 1)), CLEAN, ANSWERS), "too near to rounding"),
        ((ip.Trial(CLEAN, ip.Inject(tiny.vector(), 3, 0, 4)), CLEAN, ANSWERS), "no gap"),
        ((CLEAN, CORRUPTED, lambda logits: 1.0), "no gap"),
        ((CLEAN, CORRUPTED, (" zebrafish", " the")), r"one token, but ' zebrafish' is \["),
        ((CLEAN, CORRUPTED, (20, {20, 21})), "Both answers hold"),
        ((CLEAN, CORRUPTED, (20, 5000)), "outside the vocabulary"),
        ((CLEAN, CORRUPTED, (20, set())), "empty set"),
        ((CLEAN, CORRUPTED, " the"), "The metric is two answers"),
        ((CLEAN, CORRUPTED, ([" a", " b"], [" c", " d"])), "spellings of an answer go in a set"),
        ((CLEAN, CORRUPTED, lambda logits: logits[0, 5, 3]), r"\[1, 1, vocabulary\]"),
        ((CLEAN, CORRUPTED, lambda logits: logits[0, -1]), "one finite number"),
        ((CLEAN, CORRUPTED, lambda logits: logits.sum() * torch.nan), "one finite number"),
        (([CLEAN] * 3, [CORRUPTED] * 2, ANSWERS), "3 clean and 2 corrupted"),
        (([], [], ANSWERS), "0 clean"),
        ((CLEAN, CORRUPTED, ANSWERS, "head"), "Did you mean 'heads'"),
    ],
)
def test_bad_input(model, arguments, message):
    with pytest.raises(ip.InputError, match=message):
        ip.patch(model, *arguments)


@pytest.mark.parametrize(
    ("kind", "over", "message"),
    [
        ("mamba", "heads", r"no blocks\.0\.attn\.hook_z.*outputs can still be used"),
        ("qwen3_5", "attn", r"Layers \[1, 3\] have it"),
        ("roberta_decoder", "mlp", "no blocks.0.hook_mlp_out"),
    ],
)
def test_a_site_that_the_architecture_lacks(kind, over, message):
    model = tiny.model(kind)
    with pytest.raises(ip.InputError, match=message):
        ip.patch(model, CLEAN, CORRUPTED, ANSWERS, over)
    assert ip.patch(model, CLEAN, CORRUPTED, ANSWERS, "hook_resid_post").effects[-1, -1] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("by", ["zero", "mean", "resample"])
@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_ablation_equals_the_oracle(kind, by):
    model, pairs = tiny.model(kind), [(CLEAN, CORRUPTED), (CLEAN[1:], CORRUPTED[1:])]
    twins = [circuit_oracle.heads_of(model.module, corrupted) for _, corrupted in pairs]

    def ablated(tokens, twin):
        def change(layer, z):
            mean = torch.cat([each[layer][1:] for each in twins]).mean(0).repeat(len(z), 1, 1)
            mean[0] = torch.stack([each[layer][0] for each in twins]).mean(0)
            heads = {0: [1], 2: [0, 1, 2, 3]}.get(layer, [])
            z[:, heads] = {"zero": 0 * z, "mean": mean, "resample": twin[layer]}[by][:, heads]

        return difference(circuit_oracle.with_heads(model.module, tokens, change))

    result = ip.ablate(model, *zip(*pairs, strict=True), ANSWERS, [(0, 1), "attn 2"], by)
    left = sum(ablated(clean, twin) - ablated(other, twin) for (clean, other), twin in zip(pairs, twins, strict=True))
    assert result.kept.value == pytest.approx(left.item() / (2 * result.gap.mean), abs=1e-3)
    assert len(set(result.random)) > 4
    if by != "resample":
        again = ip.logprobs(model, ip.Trial(CORRUPTED, result.intervention), [[20], [21]])[0]
        assert (again[0] - again[1]).item() == pytest.approx(ablated(CORRUPTED, twins[0]).item(), abs=1e-4)


@pytest.mark.parametrize("kind", ["llama", "gptj"])
def test_an_ablation_holds_while_generating_and_as_a_hook(kind):
    model = tiny.model(kind)
    trial = ip.Trial(CLEAN, ip.ablate(model, CLEAN, CORRUPTED, ANSWERS, "mlp 1", "zero").intervention)
    (reply,) = ip.generate(model, trial, 6)
    with model.stack.blocks[1].mlp.register_forward_hook(lambda _, args, output: 0 * output):
        assert reply.tokens == oracle.greedy(model.module, CLEAN, 6)
    assert reply.tokens != oracle.greedy(model.module, CLEAN, 6)
    logits = model.bridge.run_with_hooks(trial.tokens(model), fwd_hooks=trial.hooks(model))
    assert logits[0, -1].log_softmax(-1)[20].item() == pytest.approx(ip.logprobs(model, trial, [[20]]).item(), abs=1e-4)
    with pytest.raises(ip.InputError, match="made for other weights"):
        ip.generate(tiny.model(kind, seed=1), trial)


@pytest.mark.parametrize(
    ("nodes", "message"), [("1.4", "heads 0 to 3"), (1.1, "names no part"), ("mlp 9", "out of range"), ([], "No heads")]
)
def test_bad_nodes(model, nodes, message):
    with pytest.raises(ip.InputError, match=message):
        ip.ablate(model, CLEAN, CORRUPTED, ANSWERS, nodes)


def test_an_adapter_added_later_is_seen_and_the_model_is_left_alone():
    model = tiny.model()
    plain = ip.patch(model, CLEAN, CORRUPTED, ANSWERS, "attn").values
    lora(model.module)
    before = attributes(model.module)
    adapted = ip.patch(model, CLEAN, CORRUPTED, ANSWERS, "attn").values
    _, cache = model.bridge.run_with_cache(torch.tensor([CLEAN]))
    theirs = HELPERS["attn"](model.bridge, torch.tensor([CORRUPTED]), cache, lambda logits: difference(logits[0, -1]))
    assert_close(adapted, theirs, atol=1e-4, rtol=0)
    assert not torch.allclose(adapted, plain, atol=0.01)
    assert attributes(model.module) == before


def test_the_indirect_object_heads_of_gpt2(gpt2):
    result = ip.patch(gpt2, IOI.format(" John"), IOI.format(" Mary"), (" Mary", " John"), over="heads")
    assert result.gap.clean.item() == pytest.approx(3.172, abs=1e-3)
    assert list(result.top(5).index) == ["10.7", "8.10", "8.6", "11.10", "9.9"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "smollm"])
@pytest.mark.parametrize("over", HELPERS)
def test_real_models_equal_transformer_lens(name, over, request):
    model = request.getfixturevalue(name)
    clean, corrupted = (ip.Trial(IOI.format(word)).tokens(model) for word in (" John", " Mary"))
    (mary,), (john,) = (model.tokenizer.encode(word) for word in (" Mary", " John"))
    with torch.no_grad():
        _, cache = model.bridge.run_with_cache(clean)
        theirs = HELPERS[over](model.bridge, corrupted, cache, lambda logits: logits[0, -1, mary] - logits[0, -1, john])
    assert_close(ip.patch(model, clean, corrupted, (mary, john), over).values, theirs, atol=1e-3, rtol=0)
