"""Control vectors, read back with the gguf library and run in llama.cpp."""

import subprocess

import gguf
import numpy as np
import pytest
import tiny
import torch
from commands import introspect
from llama import program, write_llama

import introspection_probes as ip

PROMPT = "The door was open and"


def test_the_file_holds_each_layers_sum_at_its_dose(model, tmp_path):
    first, second = tiny.vector(0), tiny.vector(1)
    injections = [ip.Inject(first, 3, dose=0.5), ip.Inject(first, 1), ip.Inject(second, 1)]
    ip.export_gguf(model, injections, tmp_path / "a.gguf")
    file = gguf.GGUFReader(tmp_path / "a.gguf")
    tensors = {tensor.name: tensor.data for tensor in file.tensors}
    assert file.fields["general.architecture"].contents() == "controlvector"
    assert list(tensors) == ["direction.1", "direction.3"]
    assert np.allclose(tensors["direction.1"], (first + second).numpy())
    assert np.linalg.norm(tensors["direction.3"]) == pytest.approx(0.5 * model.residual_norm(3))


@pytest.mark.parametrize(
    ("injections", "message"),
    [
        (ip.Inject(tiny.vector(), 0), "layer 0"),
        (ip.Inject(tiny.vector(), 1, start=2), "every token"),
        (ip.ProjectOut(tiny.vector(), 1), "every token"),
        (ip.Inject(tiny.vector(width=5), 1), "width 5"),
        ([], "No injections"),
    ],
)
def test_what_llama_cpp_cannot_do_is_refused(model, tmp_path, injections, message):
    with pytest.raises(ip.InputError, match=message):
        ip.export_gguf(model, injections, tmp_path / "a.gguf")
    assert not list(tmp_path.iterdir())


def in_llama_cpp(folder, vector):
    """The next token's log-probabilities."""
    words = ["-m", "model.gguf", "-p", PROMPT, "--control-vector", vector, "-ctk", "f32", "-ctv", "f32", "-fa", "off"]
    subprocess.run(
        [program("llama-debug"), *words, "--save-logits", "--logits-output-dir", "out"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return torch.from_numpy(np.fromfile(folder / "out" / "llamacpp-model.bin", dtype=np.float32)).log_softmax(0)


def gaps(model, vector, theirs):
    """How far llama.cpp is from the same injection here, at each layer."""
    trials = [ip.Trial(PROMPT, [ip.Inject(vector, layer)]) for layer in range(model.n_layers)]
    top = theirs.topk(50)
    return (ip.logprobs(model, trials, top.indices[:, None].tolist()) - top.values).abs().amax(dim=1)


@pytest.mark.parametrize("layer", [1, 2, 3])
def test_llama_cpp_adds_it_at_the_same_layer(model, tmp_path, layer):
    write_llama(model, tmp_path / "model.gguf", "gpt-2")
    ip.export_gguf(model, ip.Inject(tiny.vector(), layer), tmp_path / "a.gguf")
    found = gaps(model, tiny.vector(), in_llama_cpp(tmp_path, "a.gguf"))
    assert found[layer] < 1e-3
    assert found.sort().values[1] > 0.05


@pytest.mark.slow
def test_the_commands_vector_in_llama_cpp_on_a_real_model(smollm, tmp_path):
    write_llama(smollm, tmp_path / "model.gguf", "smollm")
    assert introspect("vectors", "ocean", "--layer", 18, "--dose", 0.4, "--out", tmp_path / "ocean.gguf").exit_code == 0
    vector = ip.concept_vectors(smollm, ["ocean"], 18)["ocean", 18]
    found = gaps(smollm, vector / vector.norm() * 0.4 * smollm.residual_norm(18), in_llama_cpp(tmp_path, "ocean.gguf"))
    assert found[18] < 1e-3
    assert found.sort().values[1] > 0.05
