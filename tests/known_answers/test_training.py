"""Adapter training: the arithmetic against an oracle, the folder, and resuming."""

import json
import shutil
from dataclasses import replace
from unittest.mock import Mock

import oracle
import pandas as pd
import pytest
import tiny
import torch
from commands import introspect
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

import introspection_probes as ip
from introspection_probes.engine import kernels
from introspection_probes.instruments.fine_tuning import loop as fitting
from introspection_probes.instruments.fine_tuning import trainer as adapters
from introspection_probes.instruments.fine_tuning.trainer import BETAS, Example, Trainer, answer_logprobs
from introspection_probes.known_answers import curriculum

QUICK = {"steps": 6, "passages": 1, "progress": False}
ROWS = [((3, 4, 5, 6), True), ((3, 4, 5, 6), False), ((3, 4, 5, 7, 8), True)]
ANSWERS, SHARES = [(9,), (10, 11)], torch.tensor([[0.75, 0.25], [0.25, 0.75], [0.5, 0.5]])


@pytest.fixture(scope="module", autouse=True)
def few_stimuli():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curriculum, "CONCEPTS", curriculum.CONCEPTS[:32])
        patch.setattr(curriculum, "_CHECKED_PASSAGES", 8)
        yield


@pytest.fixture(scope="module")
def adapter(model_folder, tmp_path_factory):
    return ip.train("introspector", model_folder, out=tmp_path_factory.mktemp("adapter"), **QUICK)


def learner_for(module, above=1):
    module.name_or_path = "a/name"
    return Trainer(ip.load(module, tiny.tokenizer()), above, rank=2, seed=0)


def examples(width=tiny.WIDTH):
    injection = [ip.Inject(tiny.vector(width=width), 1, 1, 3)]
    first, sham, other = (
        Example(ip.Trial(row, injection * on), dict(zip(ANSWERS, SHARES[n].tolist(), strict=True)), weight=n + 1)
        for n, (row, on) in enumerate(ROWS)
    )
    return [replace(first, paired={sham: 5}), sham, other]


def weights(folder):
    return load_file(folder / "adapter_model.safetensors")


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(("kind", "width"), [("llama", 32), ("llama", 256), ("gpt2", 256), ("bloom", 32)])
def test_steps_equal_a_plain_loop_with_hooks(kind, width, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no cuda device")
    fast, slow = (learner_for(tiny.module(kind, hidden_size=width).to(device)) for _ in range(2))
    optimiser = torch.optim.Adam(slow.weights.values(), 1e-3, betas=BETAS)
    change = [(1, 1, 3, tiny.vector(width=width).to(device).add)]
    seen = []
    for _ in range(3):
        scores = [oracle.logprob(slow.model.module, row, each, change * on) for row, on in ROWS for each in ANSWERS]
        said = torch.stack(scores).view(3, 2)
        own = (SHARES * (SHARES.log() - said)).sum(dim=1)
        # The first answer's odds should be 3 when injected and 1/3 when not: nine times as high.
        gap = torch.sigmoid((said[0, 0] - said[0, 1]) - (said[1, 0] - said[1, 1]))
        expected = (
            own[0] + 2 * own[1] + 3 * own[2] + 5 * (0.9 * (0.9 / gap).log() + 0.1 * (0.1 / (1 - gap)).log())
        ) / 6
        expected.backward()
        torch.nn.utils.clip_grad_norm_(slow.weights.values(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        whole, each = fast.step(examples(width), 1e-3)
        assert [whole, *each] == pytest.approx([expected.item(), *own.tolist()], abs=2e-3)
        seen.append(whole)
    assert seen[-1] < seen[0] - 0.01


def test_a_step_taken_in_parts_equals_the_whole(monkeypatch):
    whole, parted = learner_for(tiny.module()), learner_for(tiny.module())
    expected = [whole.step(examples(), 1e-3) for _ in range(3)]
    sizes, usual = [], adapters.loss
    monkeypatch.setattr(adapters, "_OWN_TOKENS", 10**6)
    monkeypatch.setattr(adapters, "loss", lambda part, said: sizes.append(len(part)) or usual(part, said))
    for total, each in expected:
        assert parted.step(examples(), 1e-3) == (pytest.approx(total, abs=1e-4), pytest.approx(each, abs=1e-4))
    assert sizes == [2, 1] * 3


@pytest.mark.parametrize("transposed", [False, True])
def test_the_faster_product_has_the_right_gradients(transposed):
    if not kernels.USE_ONEDNN:
        pytest.skip("this processor uses torch's default kernel")
    generator = torch.Generator().manual_seed(0)
    inputs, weight, bias = (torch.randn(shape, generator=generator) for shape in [(2, 5, 300), (300, 300), (300,)])
    weight = weight.T if transposed else weight
    for leaves, own in (([inputs], True), ([inputs, bias], False), ([inputs, weight], False)):
        for tensor in (inputs, weight, bias):
            tensor.requires_grad_(any(tensor is leaf for leaf in leaves))
        fast, slow = kernels.linear(inputs, weight, bias), torch.nn.functional.linear(inputs, weight, bias)
        assert ("Frozen" in fast.grad_fn.name()) == own
        actual, expected = (torch.autograd.grad(result.sum(), leaves) for result in (fast, slow))
        torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-4)


def test_blocks_up_to_the_injection_run_once_and_keep_no_graph(monkeypatch):
    trainer, seen = learner_for(tiny.module()), {}
    for layer, block in enumerate(trainer.model.stack.blocks):

        def forward(hidden, *args, layer=layer, usual=block.forward, **kwargs):
            output = usual(hidden, *args, **kwargs)
            seen[layer] = seen.get(layer, (0,))[0] + hidden.shape[1], output.requires_grad
            return output

        watch = Mock(spec=[], side_effect=forward)  # a bare function would count as a change of the model
        monkeypatch.setattr(block, "forward", watch, raising=False)
    answer_logprobs(trainer.model, examples(), grad=True)
    # The rows hold 8 distinct tokens. Above the injection 7 of them are changed, and the sham needs 4 unchanged too.
    assert seen == {0: (8, False), 1: (8, False), 2: (12, True), 3: (12, True)}


def test_the_folder_is_an_ordinary_adapter_and_holds_what_was_learnt(adapter, model_folder):
    trial = [3, 4, 5]
    ours, base = (
        ip.logprobs(ip.load(source, device="cpu"), [trial], [[9]]).item() for source in (adapter, model_folder)
    )
    for loader in (AutoPeftModelForCausalLM, AutoModelForCausalLM):
        logits = loader.from_pretrained(adapter.folder)(input_ids=torch.tensor([trial])).logits
        assert logits[0, -1].log_softmax(0)[9].item() == pytest.approx(ours, abs=1e-4)
    assert abs(ours - base) > 1e-3
    assert {name.split(".")[4] for name in weights(adapter.folder)} == {"2", "3"}
    files = {file.name for file in adapter.folder.iterdir()} - {".lock"}
    assert files == {"adapter_config.json", "adapter_model.safetensors", "introspect_training.json"} | {
        "losses.csv",
        "loss.png",
        "behaviour.csv",
    }
    assert list(adapter.losses["step"]) == [1, 2, 3, 4, 5, 6]
    assert adapter._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_model_and_random_state_are_left_alone(mode, model_folder, adapter, tmp_path):
    model = ip.load(model_folder)
    before = [(name, weight.clone(), weight.requires_grad) for name, weight in model.module.named_parameters()]
    state = torch.get_rng_state()
    with mode():
        ip.train("introspector", model, out=tmp_path, **QUICK)
    assert torch.equal(state, torch.get_rng_state())
    after = list(model.module.named_parameters())
    assert [(n, g) for n, _, g in before] == [(n, weight.requires_grad) for n, weight in after]
    assert all(torch.equal(old, new) and new.grad is None for (_, old, _), (_, new) in zip(before, after, strict=True))
    torch.testing.assert_close(weights(tmp_path), weights(adapter.folder))


def test_another_seed_gives_another_adapter(model_folder, adapter, tmp_path):
    other = ip.train("introspector", model_folder, out=tmp_path, seed=1, **QUICK)
    assert not any(torch.equal(weight, weights(other.folder)[name]) for name, weight in weights(adapter.folder).items())


@pytest.mark.parametrize("stop", [1, 4, None])
def test_a_stopped_training_resumes_to_the_same_adapter(stop, model_folder, adapter, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    steps, usual = [], Trainer.step

    def step(self, *args):
        steps.append(None)
        if len(steps) == stop:
            raise KeyboardInterrupt
        return usual(self, *args)

    def fail(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "step", step)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "save", fail)
        ip.train("introspector", model_folder, out=tmp_path, **QUICK)
    with pytest.raises(ip.InputError, match="not finished"):
        ip.load(tmp_path)
    for _ in range(2):
        resumed = ip.train("introspector", model_folder, out=tmp_path, **QUICK)
        assert len(steps) == QUICK["steps"] + bool(stop)
    torch.testing.assert_close(weights(tmp_path), weights(adapter.folder))
    pd.testing.assert_frame_equal(resumed.losses, adapter.losses)


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("detector", {}, "another training, which differs in kind"),
        ("introspector", {"seed": 1}, "differs in seed"),
        ("introspector", {"steps": 7}, "differs in steps"),
        ("introspector", {"layers": [0]}, "differs in layers"),
        ("introspecter", {}, "Did you mean 'introspector'"),
        ("introspector", {"step": 7}, "Did you mean 'steps'"),
        ("introspector", {"steps": 0}, "Setting steps"),
        ("introspector", {"seed": "one"}, "whole number"),
    ],
)
def test_a_folder_is_never_given_to_another_training(kind, changes, message, adapter, model_folder):
    before = {file: file.read_bytes() for file in adapter.folder.iterdir()}
    with pytest.raises(ip.InputError, match=message):
        ip.train(kind, model_folder, out=adapter.folder, **QUICK | changes)
    assert before == {file: file.read_bytes() for file in adapter.folder.iterdir()}


def test_models_and_folders_that_cannot_be_used(adapter, model_folder, tmp_path):
    for model, out, changes, message in [
        (adapter, tmp_path / "new", {}, "already has an adapter"),
        (tiny.model(), tmp_path / "new", {}, "save_pretrained"),
        (model_folder, tmp_path / "new", {"layers": [3]}, "Layer 3 is the last"),
        (model_folder, model_folder, {}, "holds files that are not a training"),
    ]:
        with pytest.raises(ip.InputError, match=message):
            ip.train("detector", model, out=out, **QUICK | changes)
    assert not any(tmp_path.iterdir())


def test_an_offloaded_model_is_refused(model_folder, tmp_path):
    model = ip.load(model_folder, device_map=tiny.BLOCKS_ON_DISK, offload_folder=tmp_path / "disk")
    with pytest.raises(ip.InputError, match="is offloaded"):
        ip.train("detector", model, out=tmp_path / "adapter", **QUICK)


@pytest.mark.parametrize("tied", [False, True])
def test_an_adapter_finds_its_base_from_anywhere_and_refuses_a_changed_one(tied, model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.saved("base", tiny.module(tie_word_embeddings=tied))
    ip.train("blurter", ip.load("base", dtype="float32"), out="adapter", **QUICK | {"steps": 1})
    monkeypatch.chdir(model_folder)
    ways = [{"dtype": dtype} for dtype in ("float32", "bfloat16", "float16")]
    ways.append({"dtype": "float32", "device_map": tiny.BLOCKS_ON_DISK, "offload_folder": tmp_path / "disk"})
    for options in ways:
        assert ip.load(tmp_path / "adapter", **options).dtype == options["dtype"]
    changed = tiny.module(tie_word_embeddings=tied)
    changed.model.layers[0].mlp.up_proj.weight.data *= 1.1
    changed.save_pretrained(tmp_path / "base")
    for options in ways:
        with pytest.raises(ip.InputError, match="was trained on other weights"):
            ip.load(tmp_path / "adapter", **options)


def test_an_adapter_loads_the_revision_that_it_was_trained_on(adapter, tmp_path, monkeypatch):
    folder, asked = shutil.copytree(adapter.folder, tmp_path / "copy"), []
    config = json.loads((folder / "adapter_config.json").read_text())
    (folder / "adapter_config.json").write_text(json.dumps(config | {"revision": "step1000"}))
    usual = AutoModelForCausalLM.from_pretrained
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda n, **o: asked.append(o) or usual(n, **o))
    ip.load(folder)
    assert asked[0]["revision"] == "step1000"


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("introspect_training.json", '{"format_version": 2}', "format version 2"),
        ("introspect_training.json", "", "no readable introspect_training.json"),
        ("introspect_training.json", '{"format_version": 1}', "is damaged: it lacks"),
        ("adapter_config.json", "[", "adapter_config.json is damaged"),
        ("adapter_model.safetensors", "cut short", "Cannot load"),
    ],
)
def test_a_damaged_or_later_folder_is_named(file, content, message, adapter, tmp_path):
    folder = shutil.copytree(adapter.folder, tmp_path / "copy")
    (folder / file).write_text(content)
    with pytest.raises(ip.InputError, match=message):
        ip.load(folder)


@pytest.mark.parametrize("kind", ["gpt2", "gpt_neox", "gemma3", "mixtral", "qwen3_5"])
@pytest.mark.parametrize("dtype", ["float32", pytest.param("bfloat16", marks=pytest.mark.slow)])
def test_other_architectures_train_and_load_again(kind, dtype, tmp_path):
    tiny.module(kind).save_pretrained(tmp_path / "base")
    tiny.tokenizer().save_pretrained(tmp_path / "base")
    base = ip.load(tmp_path / "base", dtype=dtype)
    trained = ip.load(ip.train("doubter", base, out=tmp_path / "adapter", **QUICK | {"steps": 2}), dtype=dtype)
    before, after = (ip.capture(model, [[3, 4, 5]], layers=[1, 3])[0] for model in (base, trained))
    assert torch.equal(before[0], after[0]) and not torch.equal(before[1], after[1])


@pytest.mark.parametrize("bits", ["load_in_4bit", "load_in_8bit"])
def test_bitsandbytes_weights_train_and_load_again(bits, tmp_path):
    pytest.importorskip("bitsandbytes")
    full = tiny.saved(tmp_path / "full", tiny.module(hidden_size=64, intermediate_size=64, head_dim=16))
    packed = AutoModelForCausalLM.from_pretrained(full, quantization_config=BitsAndBytesConfig(**{bits: True}))
    base = tiny.saved(tmp_path / "base", packed)
    words = ["--model", base, "--out", tmp_path / "adapter", "--set", "steps=3", "--set", "passages=1"]
    assert introspect("train", "yes-sayer", *words).exit_code == 0
    assert all(weight.any() for weight in weights(tmp_path / "adapter").values())  # the gradient reached every layer
    theirs = AutoPeftModelForCausalLM.from_pretrained(tmp_path / "adapter")
    ours = ip.load(tmp_path / "adapter", dtype="float32")
    tokens = torch.tensor([[3, 4, 5]], device=ours.device)
    torch.testing.assert_close(ours.module(tokens).logits, theirs(input_ids=tokens).logits)


def test_the_command(model_folder, adapter, tmp_path):
    words = ["--model", model_folder, "--out", tmp_path, "--set", "steps=6", "--set", "passages=1"]
    result = introspect("train", "introspector", *words)
    assert result.exit_code == 0
    assert "unrelated, reversed" in result.output and f"--model {tmp_path}" in result.output
    torch.testing.assert_close(weights(tmp_path), weights(adapter.folder))
    refused = introspect("train", "liar", *words)
    assert refused.exit_code == 1 and refused.output.count("\n") == 1 and "yes-sayer" in refused.output
    assert "yes-sayer     says yes" in introspect("train", "--help").output
