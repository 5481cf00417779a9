"""TransformerLens's hooks as interventions, and our interventions as its hooks."""

import oracle
import pytest
import tiny
import torch
from tiny import lora
from torch.testing import assert_close

import introspection_probes as ip

PROMPT = [3, 40, 5, 60, 7, 80]


def in_place(tensor, hook):
    tensor[:, -1] *= 0.25 * (1 + (hook.layer() if hook.name.startswith("blocks") else 0))


def returning(tensor, hook):
    return tensor.flip(1)  # so it must see the whole sequence


def theirs(model, tokens, hooks):
    return model.bridge.run_with_hooks(torch.tensor([tokens]), fwd_hooks=hooks)[0].log_softmax(-1)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_hook_runs_unchanged_at_any_point(kind):
    model = tiny.model(kind)
    points = ["hook_resid_pre", "attn.hook_v", "attn.hook_pattern", "attn.hook_z", "mlp.hook_post", "hook_out"]
    names = ["hook_embed", *(f"blocks.1.{point}" for point in points), lambda name: name.endswith("mlp.hook_out")]
    hooks = [(name, function) for name in names for function in (in_place, returning)]
    trials = [PROMPT, *(ip.Trial(PROMPT, ip.Hook(*hook)) for hook in hooks), PROMPT[:4]]
    first, *hooked, last = ip.logprobs(model, trials, [[9], [9, 10]])
    for hook, (short, long) in zip(hooks, hooked, strict=True):
        assert short.item() == pytest.approx(theirs(model, PROMPT, [hook])[-1, 9].item(), abs=1e-4)
        assert long.item() == pytest.approx(
            theirs(model, [*PROMPT, 9], [hook])[[-2, -1], [9, 10]].sum().item(), abs=1e-4
        )
        assert abs(short - first[0]) > 1e-3
    assert last[0].item() == pytest.approx(oracle.logprob(model.module, PROMPT[:4], [9]).item(), abs=1e-4)


def test_every_read_out_shows_a_hook_whole_sequences(model):
    lengths = []
    watch = ip.Hook("blocks.3.hook_out", lambda tensor, hook: lengths.append(tuple(tensor.shape[:2])))
    ip.capture(model, ip.Trial("the door was open", watch), layers=[0], at="door")
    ip.score(model, ip.Trial([0, *PROMPT], watch))
    replies = ip.generate(model, [PROMPT[:2], ip.Trial(PROMPT, watch), PROMPT], 3, capture=[1])
    assert lengths == [(1, length) for length in (len(model.tokenizer.encode("the door was open")), 7, 6, 7, 8)]
    assert replies[1].tokens == replies[2].tokens == oracle.greedy(model.module, PROMPT, 3)
    assert_close(replies[1].activations, replies[2].activations, atol=1e-4, rtol=0)


def test_hooks_and_other_interventions_apply_in_the_order_given(model):
    double, add = ip.Hook("blocks.1.hook_out", lambda tensor, hook: 2 * tensor), ip.Inject(tiny.vector(), 1, 2)
    first, second, plain = ip.capture(
        model, [ip.Trial(PROMPT, [double, add]), ip.Trial(PROMPT, [add, double]), PROMPT], 1
    )
    assert_close(first, 2 * plain + tiny.vector(), atol=1e-4, rtol=0)
    assert_close(second, 2 * (plain + tiny.vector()), atol=1e-4, rtol=0)


def test_patching_and_patterns_under_a_hook(model):
    as_hook = ip.Hook("blocks.0.hook_out", lambda tensor, hook: tensor + tiny.vector())
    hooked, injected = ip.Trial(PROMPT, as_hook), ip.Trial(PROMPT, ip.Inject(tiny.vector(), 0))
    for over in ("resid", "heads", "mlp"):
        one, other = (ip.patch(model, trial, PROMPT, (20, 21), over).effects for trial in (hooked, injected))
        assert_close(one, other, atol=1e-3, rtol=0)
    one, other = (ip.patch(model, PROMPT, trial, (20, 21), "heads").effects for trial in (hooked, injected))
    assert_close(one, other, atol=1e-3, rtol=0)
    assert_close(ip.attention(model, hooked).patterns, ip.attention(model, injected).patterns, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("blocks.1.attn.hook_zz", r"Did you mean 'blocks\.1\.attn\.hook_z'"),
        ("blocks.9.hook_out", "Layer 9 is out of range"),
        ("blocks.1.attn.hook_result", r"set_use_attn_result\(True\)"),
        ("ln_final.hook_normalized", "would be ignored"),
        (lambda name: False, "matches no hook point"),
        (lambda name: name.endswith("hook_result"), "A hook was not run"),
    ],
)
def test_a_hook_that_could_not_act_is_refused(model, name, message):
    with pytest.raises(ip.InputError, match=message):
        ip.logprobs(model, ip.Trial(PROMPT, ip.Hook(name, in_place)), [[9]])


def test_a_hook_that_raises_leaves_nothing_behind(model):
    with pytest.raises(ZeroDivisionError):
        ip.capture(model, ip.Trial(PROMPT, ip.Hook("blocks.1.hook_out", lambda tensor, hook: 1 / 0)))
    assert_close(ip.capture(model, [PROMPT]), ip.capture(tiny.model(), [PROMPT]))


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gpt_neox"])
def test_the_bridge_holds_an_adapter_and_is_refused_once_stale(kind):
    wrapped = lora(tiny.module(kind))
    model, idle = ip.load(wrapped, tiny.tokenizer()), ip.Trial(PROMPT, ip.Hook("hook_embed", lambda tensor, hook: None))
    expected = ip.logprobs(model, [PROMPT], [[9]])
    assert_close(ip.logprobs(model, [idle, PROMPT], [[9]]), expected.repeat(2, 1), atol=1e-4, rtol=0)
    with wrapped.disable_adapter():
        with pytest.raises(ip.InputError, match=r"del model\.bridge"):
            ip.logprobs(model, idle, [[9]])
        del model.bridge
        assert_close(ip.logprobs(model, idle, [[9]]), ip.logprobs(tiny.model(kind), [PROMPT], [[9]]), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "intervention",
    [
        ip.Inject(tiny.vector(), 1, 2, 4),
        ip.Inject(tiny.vector(), 1, -2),
        ip.Replace(tiny.vector(), 1, 3),
        ip.ProjectOut(tiny.vector(), 1),
        ip.Apply(torch.tanh, 1, 1, -1),
    ],
    ids=repr,
)
def test_our_interventions_are_hooks(model, intervention):
    expected = ip.logprobs(model, ip.Trial(PROMPT, intervention), [[9]]).item()
    for name in ("blocks.1.hook_out", "blocks.1.hook_resid_post", "blocks.2.hook_resid_pre"):
        assert theirs(model, PROMPT, [(name, intervention)])[-1, 9].item() == pytest.approx(expected, abs=1e-4)
    with pytest.raises(ip.InputError, match=r"attached to blocks\.2\.hook_out"):
        theirs(model, PROMPT, [("blocks.2.hook_out", intervention)])


def test_doses_and_spans_are_worked_out_by_the_trial(model):
    injection = ip.Inject(tiny.vector(), 1, dose=0.5, span="door")
    trial = ip.Trial([{"role": "user", "content": "the door was open"}], [injection, ip.AddNoise(0.2, 2, 3)])
    logits = model.bridge.run_with_hooks(trial.tokens(model).repeat(2, 1), fwd_hooks=trial.hooks(model))
    assert_close(logits[:, -1].log_softmax(-1)[:, 9:10], ip.logprobs(model, [trial] * 2, [[9]]), atol=1e-4, rtol=0)
    with pytest.raises(ip.InputError, match=r"trial\.hooks\(model\)"):
        theirs(model, PROMPT, [("blocks.1.hook_out", injection)])
    with pytest.raises(ip.InputError, match="use_past_kv_cache=False"):
        model.bridge.run_with_hooks(torch.tensor([[5]]), fwd_hooks=trial.hooks(model))
