"""Pitfalls of hooks, layers and wrapped models."""

import oracle
import pytest
import tiny
import torch
from tiny import attributes, lora

import introspection_probes as ip

PROMPT = [3, 4, 5, 6, 7]


def test_a_layer_is_a_blocks_output_before_the_final_norm(model):
    hidden = model.module(torch.tensor([PROMPT]), output_hidden_states=True).hidden_states
    captured = ip.capture(model, [PROMPT])[0]  # the hooks that transformers has just left behind are no user's
    torch.testing.assert_close(captured[:-1], torch.cat(hidden[1:-1])[:, -1], atol=1e-5, rtol=0)
    torch.testing.assert_close(model.module.model.norm(captured[-1]), hidden[-1][0, -1], atol=1e-5, rtol=0)


def test_blocks_that_return_tuples():
    model = tiny.model("bloom")
    returned = []
    with model.stack.blocks[0].register_forward_hook(lambda block, args, output: returned.append(type(output))):
        expected = oracle.logprob(model.module, PROMPT, [8], [(1, 2, None, tiny.vector().add)])
    assert returned == [tuple]
    assert ip.logprobs(model, ip.Trial(PROMPT, ip.Inject(tiny.vector(), 1, 2)), [[8]]).item() == pytest.approx(expected)


def test_an_adapter_is_used_and_can_be_switched_off():
    base = ip.logprobs(tiny.model(), [PROMPT], [[8]]).item()
    wrapped = lora(tiny.module())
    model = ip.load(wrapped, tiny.tokenizer())
    adapted = ip.logprobs(model, [PROMPT], [[8]]).item()
    assert model.packed
    assert adapted == pytest.approx(oracle.logprob(model.module, PROMPT, [8]).item(), abs=1e-5)
    assert abs(adapted - base) > 0.01
    with wrapped.disable_adapter():
        assert ip.logprobs(model, [PROMPT], [[8]]).item() == pytest.approx(base, abs=1e-5)


def test_an_adapter_folder_loads_with_its_bases_tokenizer(model_folder, tmp_path):
    wrapped = lora(ip.load(model_folder).module)
    wrapped.save_pretrained(tmp_path)
    model = ip.load(tmp_path)
    expected = wrapped(torch.tensor([PROMPT])).logits[0, -1].log_softmax(-1)[8]
    assert ip.logprobs(model, [PROMPT], [[8]]).item() == pytest.approx(expected.item(), abs=1e-5)
    assert model.tokenizer.chat_template == tiny.TEMPLATE
    assert model.fingerprint != ip.load(model_folder).fingerprint


def test_a_compiled_model_is_unwrapped(model):
    compiled = ip.load(torch.compile(tiny.module(), backend="eager"), tiny.tokenizer())
    assert ip.logprobs(compiled, [PROMPT], [[8]]) == ip.logprobs(model, [PROMPT], [[8]])


@pytest.mark.parametrize("kind", ["llama", "qwen3_5"])
@pytest.mark.parametrize(("start", "stop"), [(-1, 5), (-1, None), (5, None), (7, 9)])
def test_an_injection_lands_on_the_same_positions_while_generating(kind, start, stop):
    model, vector = tiny.model(kind), tiny.vector() * 9
    (reply,) = ip.generate(model, ip.Trial(PROMPT, ip.Inject(vector, 1, start, stop)), 8)
    assert reply.tokens == oracle.greedy(model.module, PROMPT, 8, [(1, 4 if start < 0 else start, stop, vector.add)])
    assert reply.tokens != oracle.greedy(model.module, PROMPT, 8)


@pytest.mark.parametrize("kind", ["llama", "bloom"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt, RuntimeError])
def test_a_fault_in_mid_pass_leaves_nothing_behind(kind, fault):
    model = tiny.model(kind)
    before, expected, block = attributes(model.module), ip.capture(model, [PROMPT]), model.stack.blocks[2]

    def failing(*args, **kwargs):
        raise fault

    with model.reuse():
        block.forward = failing
        with pytest.raises(fault):
            ip.capture(model, [PROMPT])
        del block.forward
        assert torch.equal(ip.capture(model, [PROMPT]), expected)
    assert attributes(model.module) == before


def test_a_block_swapped_in_after_loading_is_not_passed_over():
    model = tiny.model("bloom")
    model.module.transformer.h[1] = tiny.module("bloom", seed=1).transformer.h[1]
    with pytest.raises(ip.InputError, match="Load it again"):
        ip.logprobs(model, ip.Trial(PROMPT, ip.Inject(tiny.vector(), 1)), [[8]])


def test_dropout_is_off_and_the_training_flag_is_kept():
    module = tiny.module("gpt2").train()
    model = ip.load(module, tiny.tokenizer())
    assert ip.logprobs(model, [PROMPT], [[8]]) == ip.logprobs(tiny.model("gpt2"), [PROMPT], [[8]])
    assert all(each.training for each in module.modules())


def test_a_users_hook_on_the_model_is_refused_and_kept(model):
    calls = []
    with model.stack.blocks[1].mlp.register_forward_hook(lambda *_: calls.append(1)):
        with pytest.raises(ip.InputError, match=r"hook on model\.layers\.1\.mlp"):
            ip.capture(model, [PROMPT])
        model.module(torch.tensor([PROMPT]))
    assert calls == [1]


def test_a_users_hook_on_the_bridge_is_refused(model):
    model.bridge.add_hook("blocks.1.hook_out", lambda state, hook: state * 0)
    with pytest.raises(ip.InputError, match=r"hook on the bridge's blocks\.1\.hook_out"):
        ip.capture(model, [PROMPT])
    model.bridge.reset_hooks()
    assert ip.capture(model, [PROMPT]).any()


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_the_bridge_shows_the_same_stream_and_leaves_the_model_alone(kind):
    model = tiny.model(kind)
    before = attributes(model.module)
    _, cache = model.bridge.run_with_cache(torch.tensor([PROMPT]))
    seen = torch.stack([cache[f"blocks.{layer}.hook_out"][0, -1] for layer in range(tiny.DEPTH)])
    torch.testing.assert_close(ip.capture(model, [PROMPT])[0], seen, atol=1e-4, rtol=0)
    assert attributes(model.module) == before
    assert {p.data_ptr() for p in model.module.parameters()} <= {p.data_ptr() for p in model.bridge.parameters()}


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_bridge_loads_as_a_packed_model(kind):
    model = tiny.model(kind)
    from_bridge = ip.load(model.bridge)
    assert from_bridge.packed
    assert from_bridge.bridge is model.bridge
    assert from_bridge.fingerprint == model.fingerprint
    as_the_bridge_reads_it = model.bridge.to_tokens("The harbour")
    torch.testing.assert_close(ip.capture(from_bridge, ["The harbour"]), ip.capture(model, as_the_bridge_reads_it))


def test_a_bridge_with_folded_weights_is_refused():
    bridge = tiny.model("gpt2").bridge
    bridge.enable_compatibility_mode(disable_warnings=True)
    with pytest.raises(ip.InputError, match="folded or centred"):
        ip.load(bridge)


def test_a_vector_from_another_layer_or_model_needs_consent(model):
    vector = ip.concept_vectors(model, ["ocean"], [1])["ocean", 1]
    for target, layer, message in ((model, 2, "read at layer 1"), (tiny.model(seed=1), 1, "other weights")):
        with pytest.raises(ip.InputError, match=message):
            ip.capture(target, ip.Trial(PROMPT, ip.Inject(vector, layer)))
        allowed = ip.capture(target, ip.Trial(PROMPT, ip.Inject(vector, layer, allow_foreign=True)), layer)
        torch.testing.assert_close(allowed - ip.capture(target, [PROMPT], layer), vector[None, None], atol=1e-5, rtol=0)


def test_changing_a_tensor_later_does_not_change_its_intervention(model):
    vector = tiny.vector()
    trial = ip.Trial(PROMPT, ip.Inject(vector, 1))
    before = ip.capture(model, trial)
    vector.zero_()
    assert torch.equal(ip.capture(model, trial), before)


@pytest.mark.parametrize("make", [lambda: ip.Inject(tiny.vector(), 1, 2, dose=0.3), lambda: ip.AddNoise(0.3, 1, 2)])
def test_a_dose_is_a_share_of_the_typical_norm(model, make):
    change = ip.capture(model, ip.Trial(PROMPT, make()), 1) - ip.capture(model, [PROMPT], 1)
    assert change.norm().item() == pytest.approx(0.3 * model.residual_norm(1), rel=1e-4)


def test_the_typical_norm_leaves_out_the_huge_first_token(smollm):
    states = oracle.forward(smollm.module, smollm.tokenizer.encode("A parcel was left by the side door today."))[1]
    norms = states[:, 18].norm(dim=-1)
    assert norms[0] > 20 * smollm.residual_norm(18)
    assert smollm.residual_norm(18) == pytest.approx(norms[1:].median().item(), rel=0.2)


def test_noise_depends_on_its_seed_and_position_alone():
    packed = tiny.model()

    trials = [ip.Trial(PROMPT[:n], ip.AddNoise(0.5, 1, seed=seed)) for n, seed in ((5, 0), (5, 1), (4, 0))]
    noise = ip.capture(packed, trials, 1) - ip.capture(packed, [trial.prompt for trial in trials], 1)
    assert torch.pdist(noise[:, 0]).min() > 0.1
    with packed.unpacked():
        one_by_one = torch.cat([ip.capture(packed, trial) for trial in trials])
    torch.testing.assert_close(ip.capture(packed, trials), one_by_one, atol=1e-4, rtol=0)
