"""Attribution, circuits, and the lenses, against a Llama that is written out as a graph."""

import random
from itertools import permutations

import oracle
import pytest
import tiny
import torch
from circuit_oracle import llama_by_edges, whole_stream
from pairs import ANSWERS, CLEAN, CORRUPTED, INJECTED, VECTOR, difference, near_pairs
from tiny import lora
from torch.testing import assert_close

import introspection_probes as ip
from introspection_probes.instruments.circuits.circuit import _random_circuit
from introspection_probes.instruments.circuits.graph import Graph
from introspection_probes.instruments.circuits.pairs import bind_pairs
from introspection_probes.instruments.circuits.rewiring import Rewiring

ADDITIVE = sorted(set(tiny.KINDS) - {"mamba", "rwkv", "qwen3_5", "lfm2", "roberta_decoder", "gemma4"})
ADDED = torch.zeros(8, tiny.WIDTH).index_add(0, torch.tensor([4, 5]), VECTOR.repeat(2, 1))


def embed(model, tokens):
    return model.module.model.embed_tokens(torch.tensor(tokens))


@pytest.mark.parametrize("steps", [0, 3])
@pytest.mark.parametrize("other", [CLEAN, CORRUPTED], ids=["injection", "injection and tokens"])
def test_edge_scores_equal_the_oracle(steps, other):
    model = tiny.model(memory_gb=2e-5 if steps else None)
    start, end = embed(model, other), embed(model, CLEAN)
    high, new = llama_by_edges(model.module, end, whole_stream, (1, ADDED))
    low, old = llama_by_edges(model.module, start, whole_stream, (1, 0 * ADDED))
    dials = {}

    def read(reader, outputs):
        turned = (
            dials.setdefault((w, reader), torch.zeros((), requires_grad=True)) * (new[w] - old[w]) for w in outputs
        )
        return sum(outputs.values()) + sum(turned)

    for point in [(step + 0.5) / steps for step in range(steps)] or [0]:
        logits, _ = llama_by_edges(model.module, start + point * (end - start), read, (1, point * ADDED))
        (difference(logits) / max(steps, 1) / (difference(high) - difference(low))).backward()
    result = ip.attribute(model, INJECTED, other, ANSWERS, steps=steps)
    ours = {(writer, reader): score for writer, reader, score in result.edges.itertuples(index=False)}
    assert set(ours) <= set(dials)
    assert {edge: ours.get(edge, 0) for edge in dials} == pytest.approx(
        {e: d.grad.item() for e, d in dials.items()}, abs=2e-4, rel=1e-3
    )
    assert result.nodes["2.1"] == pytest.approx(
        sum(d.grad.item() for (w, _), d in dials.items() if w == "2.1"), rel=1e-3
    )
    assert result.heads[2, 1] == result.nodes["2.1"]


def test_pairs_that_share_a_run_do_not_share_gradients(model):
    clean = [ip.Trial(CLEAN, ip.Inject(VECTOR * dose, 0, start)) for dose, start in ((1, 2), (0.8, 3), (1, 2))]
    together = ip.attribute(model, clean, CLEAN, ANSWERS, steps=0)
    apart = [ip.attribute(model, trial, CLEAN, ANSWERS, steps=0) for trial in clean]
    expected = sum(each.scores * each.gap.mean for each in apart) / 3
    assert_close(together.scores * together.gap.mean, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("ablation", ["resample", "zero", "mean"])
@pytest.mark.parametrize("seed", range(2))
def test_a_patched_circuit_equals_the_oracle(ablation, seed):
    model = tiny.model(memory_gb=2e-5 if seed else None)
    pairs = bind_pairs(model, INJECTED, CORRUPTED, ANSWERS)
    graph = Graph(model, pairs)
    circuit = graph.edges & (torch.rand(graph.edges.shape, generator=torch.Generator().manual_seed(seed)) < 0.6)
    kept = {(graph.writers[writer], graph.readers[reader]) for writer, reader in circuit.nonzero().tolist()}
    _, old = llama_by_edges(model.module, embed(model, CORRUPTED), whole_stream, (1, 0 * ADDED))

    def read(reader, outputs):
        def ablated(writer):
            value = {"resample": old[writer][3:], "zero": 0 * old[writer][3:], "mean": old[writer][1:].mean(0)}[
                ablation
            ]
            return torch.cat([outputs[writer][:3], value.expand(5, -1)])

        return sum(output if (writer, reader) in kept else ablated(writer) for writer, output in outputs.items())

    expected = difference(llama_by_edges(model.module, embed(model, CLEAN), read, (1, ADDED))[0])
    assert Rewiring(graph, pairs, ablation).metrics([circuit]).item() == pytest.approx(expected.item(), abs=2e-4)


@pytest.mark.parametrize("kind", [*ADDITIVE, "adapter"])
def test_the_graph_accounts_for_the_whole_stream_on_every_kind(kind):
    model = ip.load(lora(tiny.module("gpt2")), tiny.tokenizer()) if kind == "adapter" else tiny.model(kind)
    clean = ip.Trial(CLEAN, [ip.Inject(VECTOR / 8, 0, 4, 6), ip.AddNoise(0.05, 3, -1)])
    metric = lambda logits: logits.log_softmax(-1)[..., 20]  # noqa: E731
    pairs = bind_pairs(model, clean, CLEAN, metric)
    graph = Graph(model, pairs)
    ends = Rewiring(graph, pairs, "resample").metrics([graph.edges, graph.edges & False])[0]
    assert_close(ends, ip.logprobs(model, [clean, CLEAN], [[20]])[:, 0], atol=2e-4, rtol=0)
    if "moe" not in kind and kind not in ("mixtral", "gpt_oss"):  # routing jumps, and no gradient sees a jump
        assert ip.attribute(model, clean, CLEAN, metric, steps=24).completeness == pytest.approx(1, abs=0.03)
    direct = ip.logit_attribution(model, CLEAN, ANSWERS)
    assert direct.total == pytest.approx(difference(oracle.forward(model.module, CLEAN)[0][-1]).item(), abs=1e-4)
    if not any("bias" in name for name, _ in model.module.named_parameters()):
        assert direct.rest == pytest.approx(0, abs=1e-3)


def test_a_circuit_is_the_fewest_edges_and_is_tested_on_other_pairs(model):
    clean, sham, answers = near_pairs(8)
    circuit = ip.find_circuit(model, clean, sham, answers, keep=0.7)
    size = len(circuit.edges)
    assert circuit.curve[size] >= 0.7 > circuit.curve.loc[: size - 1].max() and size - 1 in circuit.curve.index
    assert circuit.edges.equals(ip.attribute(model, clean[:4], sham[:4], answers[:4]).edges.head(size))

    pairs = bind_pairs(model, clean[4:], sham[4:], answers[4:])
    graph, kept = Graph(model, pairs), set(zip(circuit.edges["writer"], circuit.edges["reader"], strict=True))
    mask = torch.tensor([[(writer, reader) in kept for reader in graph.readers] for writer in graph.writers])
    empty, found, full = Rewiring(graph, pairs, "resample").metrics([mask & False, mask, graph.edges]).sum(0)
    assert circuit.faithfulness.value == pytest.approx(((found - empty) / (full - empty)).item(), abs=1e-3)
    assert (circuit.held_out, len(circuit.random)) == (4, 8)


def test_a_planted_circuit_is_found_and_random_ones_fail():
    module = tiny.module()
    for layer, block in enumerate(module.model.layers):
        block.mlp.down_proj.weight.mul_(0.01)
        block.self_attn.o_proj.weight.mul_(0.01)
        if layer == 2:
            block.self_attn.o_proj.weight[:, 8:16] *= 300
    model, (clean, sham, _) = ip.load(module, tiny.tokenizer()), near_pairs(12)
    injected, usual = (ip.logprobs(model, trials, [[20], [21]]) @ torch.tensor([1.0, -1]) for trials in (clean, sham))
    circuit = ip.find_circuit(model, clean, sham, [(20, 21) if gap > 0 else (21, 20) for gap in injected - usual])
    assert set(map(tuple, circuit.edges.to_numpy()[:, :2])) == {("injection 0", "attn 2"), ("2.1", "logits")}
    assert circuit.faithfulness.low > 0.8 and sorted(circuit.random)[-2] < 0.2


@pytest.mark.parametrize("size", [1, 7, 60, 100])
def test_a_random_circuit_has_the_size_asked_for(model, size):
    graph = Graph(model, bind_pairs(model, CLEAN, CORRUPTED, ANSWERS))
    circuit = _random_circuit(graph, size, random.Random(size))
    assert circuit.sum() == size and not (circuit & ~graph.edges).any() and circuit[:, -1].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keep": 80}, "share of the gap"),
        ({"ablation": "means"}, "Did you mean 'mean'"),
        ({"held_out": 1}, "from 0 to 0"),
        ({"steps": -1}, "steps is a whole number"),
        ({"randoms": 0}, "randoms is a whole number"),
        ({"clean": [CLEAN] * 4}, "Pair 2 is held out, but is the same as pair 1"),
        ({"clean": ip.Trial(CLEAN, ip.ProjectOut(VECTOR, 1))}, "is no node of the graph"),
        ({"metric": lambda logits: logits.max().item()}, "has no gradient"),
        ({"clean": ip.Trial(CORRUPTED, ip.Inject(VECTOR, 3))}, "only after the last block"),
    ],
)
def test_bad_input(model, change, message):
    with pytest.raises(ip.InputError, match=message):
        ip.find_circuit(model, **{"clean": CLEAN, "corrupted": CORRUPTED, "metric": ANSWERS} | change)


def test_attribution_leaves_the_weights_as_they_were_in_any_mode():
    model = ip.load(tiny.module().requires_grad_(True), tiny.tokenizer())
    expected = ip.attribute(model, CLEAN, CORRUPTED, ANSWERS).scores
    direct = ip.logit_attribution(model, CLEAN, ANSWERS).heads
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert_close(ip.attribute(model, CLEAN, CORRUPTED, ANSWERS).scores, expected)
            assert_close(ip.logit_attribution(model, CLEAN, ANSWERS).heads, direct)
    assert all(weight.requires_grad and weight.grad is None for weight in model.module.parameters())


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_direct_attribution_holds_the_final_norms_scale_fixed(kind):
    model = tiny.model(kind)
    _, cache = model.bridge.run_with_cache(torch.tensor([CLEAN]))
    final = cache["blocks.3.hook_out"][0, -1]
    norm = model.module.transformer.ln_f if kind == "gpt2" else model.module.model.norm
    direction = (model.module.lm_head.weight[20] - model.module.lm_head.weight[21]) * norm.weight
    if kind == "gpt2":
        direction, final = direction - direction.mean(), final - final.mean()
    direction = direction / final.square().mean().sqrt()
    result = ip.logit_attribution(model, CLEAN, ANSWERS)
    for layer in range(4):
        heads = torch.einsum("hi,hid->hd", cache[f"blocks.{layer}.attn.hook_z"][0, -1], model.bridge.W_O[layer])
        assert_close(result.heads[layer], heads @ direction, atol=1e-4, rtol=0)
        assert_close(result.mlps[layer], cache[f"blocks.{layer}.hook_mlp_out"][0, -1] @ direction, atol=1e-4, rtol=0)


def test_the_logit_lens(model):
    states = oracle.forward(model.module, CLEAN, [(1, 4, 6, VECTOR.add)])[1].transpose(0, 1)
    logits = model.module.lm_head(model.module.model.norm(states))
    lens, best = ip.logit_lens(model, INJECTED), logits.softmax(-1).max(-1)
    assert_close(lens.values, best.values, atol=1e-5, rtol=0)
    assert lens.words[2][5] == model.tokenizer.decode(best.indices[2, 5])
    assert_close(ip.logit_lens(model, INJECTED, ANSWERS).values, logits[..., 20] - logits[..., 21], atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "gemma3", "qwen3_5", "bloom", "falcon", "gptj"])
def test_attention_patterns_are_the_models_own_under_the_injection(kind):
    reference = tiny.module(kind)
    with oracle.blocks_of(reference)[1].register_forward_hook(
        lambda _, args, out: out + ADDED if torch.is_tensor(out) else (out[0] + ADDED, *out[1:])
    ):
        expected = reference(torch.tensor([CLEAN]), output_attentions=True, use_cache=False).attentions
    module = tiny.module(kind)
    if kind not in ("bloom", "gptj"):
        module.config._attn_implementation = "sdpa"
    result = ip.attention(ip.load(module, tiny.tokenizer()), INJECTED)
    assert_close(result.patterns, torch.cat([each[0] for each in expected if each is not None]), atol=1e-5, rtol=0)
    assert result["3.2"].equal(result.patterns[-2]) and len(result.tokens) == 8


def test_the_trace_of_an_injection(model):
    result = ip.trace(model, INJECTED)
    injected, sham = (oracle.forward(model.module, CLEAN, changes)[1] for changes in ([(1, 4, 6, VECTOR.add)], []))
    assert_close(result.present, ((injected - sham) @ VECTOR / (VECTOR @ VECTOR)).T, atol=1e-4, rtol=0)
    assert_close(result.change, ((injected - sham).norm(dim=-1) / sham.norm(dim=-1)).T, atol=1e-4, rtol=0)
    assert result.present[1].tolist() == pytest.approx([0, 0, 0, 0, 1, 1, 0, 0], abs=1e-5)
    with pytest.raises(ip.InputError, match="the trial has 0"):
        ip.trace(model, CLEAN)


@pytest.mark.slow
def test_gpt2s_circuit_holds_the_name_movers_and_inhibition_heads(gpt2):
    names = random.Random(0).sample(list(permutations([" John", " Mary", " Tom", " Anna", " Paul", " Kate"], 2)), 16)
    text = "<|endoftext|>When{} and{} got to the station,{} gave a ticket to"
    clean, corrupted = (
        [text.format(*pair[:: 1 if n % 2 else -1], pair[giver]) for n, pair in enumerate(names)] for giver in (0, 1)
    )
    circuit = ip.find_circuit(gpt2, clean, corrupted, [pair[::-1] for pair in names], randoms=3)
    assert {"9.6", "9.9", "10.0", "7.3", "7.9", "8.6", "8.10"} <= set(circuit.heads[:20])
    assert circuit.faithfulness.low > 0.5 > max(circuit.random)
