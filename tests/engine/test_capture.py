"""Activations at every kind of place, during generation, and on disk."""

import json
import signal
import subprocess
import sys
import time

import oracle
import pytest
import tiny
import torch
from torch.testing import assert_close

import introspection_probes as ip
from introspection_probes.engine import capture, shards

TEXTS = ["The door was open.", "The door", "Bread and the ocean", "The door was open.", "Is the passage a thought? 🌊"]
CLOSE = {"atol": 2e-4, "rtol": 1e-4}


def expected(model, text, changes=()):
    return oracle.forward(model.module, model.tokenizer.encode(text), changes)[1]


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(capture, "_SHARD_TRIALS", 2)


@pytest.fixture
def written(monkeypatch):
    numbers, write = [], shards.ShardFolder.write
    monkeypatch.setattr(shards.ShardFolder, "write", lambda self, n, *rest: (numbers.append(n), write(self, n, *rest)))
    return numbers


@pytest.mark.parametrize("kind", tiny.MAIN_KINDS)
def test_every_token(kind):
    model = tiny.model(kind)
    for text, states in zip(TEXTS, ip.capture(model, TEXTS, [3, 1], at="all"), strict=True):
        assert_close(states, expected(model, text)[:, [3, 1]], **CLOSE)


def test_a_span_for_each_trial_and_a_spans_last_token(model):
    first, second = ip.capture(model, TEXTS[:2], at=[ip.Span("The door was", last=True), "The door"])
    assert_close(first, expected(model, "The door was")[-1], **CLOSE)
    assert_close(second, expected(model, "The door").mean(0), **CLOSE)
    with pytest.raises(ip.InputError, match="lists 1 spans, but there are 2"):
        ip.capture(model, TEXTS[:2], at=["door"])


@pytest.mark.parametrize("kind", tiny.MAIN_KINDS)
def test_during_generation(kind):
    model, vector = tiny.model(kind), tiny.vector()
    trials = [ip.Trial(text, [ip.Inject(vector, 1, start=1)]) for text in TEXTS]
    for text, reply in zip(TEXTS, ip.generate(model, trials, 5, temperature=1, capture=[0, 2]), strict=True):
        prompt = model.tokenizer.encode(text)
        _, states = oracle.forward(model.module, prompt + reply.tokens[:-1], [(1, 1, None, lambda h: h + vector)])
        assert_close(reply.activations, states[len(prompt) - 1 :, [0, 2]], **CLOSE)


def test_a_middle_layer_runs_only_the_blocks_below_it(model, monkeypatch):
    for block in model.stack.blocks[2:]:
        monkeypatch.setattr(block.mlp, "forward", None)
    assert ip.capture(model, TEXTS, [1]).shape == (5, 1, tiny.WIDTH)
    with pytest.raises(TypeError):
        ip.capture(model, TEXTS, [2])


def test_the_embeddings_are_of_the_tokens_that_the_state_has_seen(model):
    table = model.module.get_input_embeddings().weight[model.tokenizer.encode("The door was")]
    both = torch.stack([table.mean(0), table[-1]])
    assert_close(ip.capture(model, TEXTS[:1], at=ip.Span("was", last=True)).embeddings[0], both)
    assert_close(ip.capture(model, TEXTS[:1], at="all")[0].embeddings[len(table) - 1], both)


def test_a_captured_tensor_keeps_its_origin_through_torchs_safe_loader(model, tmp_path):
    torch.save(ip.capture(model, TEXTS, [2], at="mean"), tmp_path / "a.pt")
    assert torch.load(tmp_path / "a.pt", weights_only=True).origin["layers"] == [2]


@pytest.mark.parametrize("at", ["last", "mean", "all"])
def test_the_folder_holds_what_memory_would(model, tmp_path, small_shards, at):
    ip.capture(model, TEXTS, [3, 0], at, out=tmp_path / "a")
    stored, parts = ip.load_activations(tmp_path / "a"), ip.capture(model, TEXTS, [3, 0], at)
    parts = parts if at == "all" else [parts]
    assert len(list(stored.path.glob("*.safetensors"))) == 3
    assert_close(torch.stack([stored.layer(3), stored.layer(0)], 1), torch.cat(parts), **CLOSE)
    assert_close(stored.embeddings, torch.cat([part.embeddings for part in parts]))


def test_only_missing_and_damaged_shards_are_computed_again(model, tmp_path, small_shards, written):
    whole = ip.capture(model, TEXTS, out=tmp_path).layer(2)
    (tmp_path / "shard-00000.safetensors").unlink()
    damaged = tmp_path / "shard-00002.safetensors"
    damaged.write_bytes(damaged.read_bytes()[:-9])
    with pytest.raises(ip.InputError, match="2 of the 3 shards"):
        ip.load_activations(tmp_path)
    assert_close(ip.capture(model, TEXTS, [2], out=tmp_path).layer(2), whole, **CLOSE)
    assert ip.capture(model, TEXTS, out=tmp_path).layers == [0, 1, 2, 3]
    assert written == [0, 1, 2, 0, 2]


@pytest.mark.slow
def test_a_killed_capture_resumes(model_folder, tmp_path, written):
    texts = [f"The door {number}" for number in range(6000)]
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    code = (
        "import sys, json, introspection_probes as ip; ip.capture(ip.load(sys.argv[1]), "
        "json.load(open('texts.json')), out='a')"
    )
    process = subprocess.Popen([sys.executable, "-c", code, model_folder], cwd=tmp_path)
    while process.poll() is None and not list(tmp_path.glob("a/shard*")):
        time.sleep(0.002)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    model = ip.load(model_folder)
    assert_close(ip.capture(model, texts, out=tmp_path / "a").layer(3), ip.capture(model, texts, 3)[:, 0], **CLOSE)
    assert 0 < len(written) < 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trials": TEXTS[::-1]}, "texts"),
        ({"at": "last"}, "place that is read"),
        ({"at": "all"}, "place that is read"),
        ({"layers": [1, 2]}, "layers"),
        ({"model": 1}, "weights"),
    ],
)
def test_a_folder_of_other_activations_is_refused_and_kept(tmp_path, change, message):
    first = {"model": 0, "trials": TEXTS, "layers": [1], "at": "mean", "out": tmp_path}
    before = ip.capture(**first | {"model": tiny.model()}).layer(1)
    with pytest.raises(ip.InputError, match=f"differ in the.*{message}"):
        ip.capture(**first | change | {"model": tiny.model(seed=change.get("model", 0))})
    assert torch.equal(ip.load_activations(tmp_path).layer(1), before)


def test_an_edit_that_the_fingerprint_misses_is_caught(model, tmp_path):
    ip.capture(model, TEXTS, out=tmp_path)
    before = model.fingerprint
    model.stack.blocks[0].mlp.down_proj.weight.data[0, 1] += 20
    assert model.fingerprint == before
    with pytest.raises(ip.InputError, match="differ in the model's weights"):
        ip.capture(model, TEXTS, out=tmp_path)


def test_foreign_folders_and_newer_formats_are_refused(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ip.InputError, match="files that are not activations"):
        ip.capture(model, TEXTS, out=tmp_path)
    (tmp_path / "activations.json").write_text('{"format_version": 2}')
    with pytest.raises(ip.InputError, match="Upgrade"):
        ip.load_activations(tmp_path)


@pytest.mark.parametrize("at", ["last", "all"])
def test_retyped_texts_are_marked_alike_across_captures(model, tmp_path, at):
    injected = ip.Trial("The door was open.", ip.Inject(tiny.vector(), 1))
    stored = ip.capture(model, ["The door was open.", "The door was shut.", injected], 1, at, out=tmp_path)
    retyped = ip.capture(model, ["the door  was OPEN"], 1, at)
    hashes = (retyped[0] if at == "all" else retyped).alike
    assert set(stored.trial[torch.isin(stored.alike, hashes)].tolist()) == {0}
