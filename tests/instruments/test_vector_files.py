"""Vectors that other tools saved."""

from pathlib import Path

import gguf
import numpy as np
import pytest
import tiny
import torch

import introspection_probes as ip
from introspection_probes.experiments.injected_thoughts import EXPERIMENT

STORED = Path(__file__).parents[1] / "stored"
ARRAY = np.random.default_rng(0).standard_normal((8, 4, 32)).astype(np.float32)


def write_gguf(path, tensors):
    writer = gguf.GGUFWriter(path, "controlvector")
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def test_our_control_vector_comes_back_with_its_origin(model, tmp_path):
    injection = ip.Inject(tiny.vector(), 2, dose=0.5)
    ip.export_gguf(model, injection, tmp_path / "ocean.gguf")
    again = ip.Trial("a b", ip.Inject(ip.load_vectors(tmp_path / "ocean.gguf")["ocean", 2], 2))
    torch.testing.assert_close(ip.capture(model, again), ip.capture(model, ip.Trial("a b", injection)))
    with pytest.raises(ip.InputError, match="other weights"):
        ip.capture(tiny.model(seed=1), again)


def test_the_first_releases_control_vector():
    vector = ip.load_vectors(STORED / "control-1.gguf")["control-1", 1]
    torch.testing.assert_close(vector, ip.load_vectors(STORED / "vectors-1.safetensors")["ocean", 1])
    assert ip.score(ip.load(STORED / "model"), ip.Trial("ocean", ip.Inject(vector, 1))).isfinite().all()


def test_another_tools_control_vector(tmp_path):
    write_gguf(
        tmp_path / "a.GGUF", {"direction.10": ARRAY[0, 0], "direction.2": ARRAY[0, 1], "direction.3": 0 * ARRAY[0, 2]}
    )
    vectors = ip.load_vectors(tmp_path / "a.GGUF")
    assert (vectors.concepts, vectors.layers) == (("a",), (2, 10))
    assert np.array_equal(vectors.tensor[0], ARRAY[0, [1, 0]])


def test_a_control_vector_cut_short_anywhere_is_refused(tmp_path):
    whole = (STORED / "control-1.gguf").read_bytes()
    for length in range(0, len(whole) - 32, 7):
        (tmp_path / "a.gguf").write_bytes(whole[:length])
        with pytest.raises(ip.InputError, match=r"a\.gguf"):
            ip.load_vectors(tmp_path / "a.gguf")


@pytest.mark.parametrize(
    ("name", "array", "given", "concepts", "layers"),
    [
        ("ocean", ARRAY[0], {}, ("ocean",), (0, 1, 2, 3)),
        ("ocean", ARRAY[0, :, None].astype(">f8"), {"layers": range(5, 9)}, ("ocean",), (5, 6, 7, 8)),
        ("ocean", ARRAY[0, 0], {"layers": 18}, ("ocean",), (18,)),
        ("ice cream_layer18", ARRAY[0, :1], {}, ("ice cream",), (18,)),
        ("v", ARRAY[:2, 0], {"concepts": ["z", "a"], "layers": 3}, ("z", "a"), (3,)),
        ("v", np.asfortranarray(ARRAY[:2]), {"concepts": ["z", "a"]}, ("z", "a"), (0, 1, 2, 3)),
    ],
    ids=range(6),
)
def test_an_array(tmp_path, name, array, given, concepts, layers):
    np.save(tmp_path / f"{name}.npy", array)
    vectors = ip.load_vectors(tmp_path / f"{name}.npy", **given)
    assert (vectors.concepts, vectors.layers) == (concepts, layers)
    assert np.array_equal(vectors.tensor.reshape(-1, 32), array.reshape(-1, 32))


def test_an_archive(tmp_path):
    np.savez(tmp_path / "v.npz", **{"ocean/18": ARRAY[0, 0]})
    assert np.array_equal(ip.load_vectors(tmp_path / "v.npz")["ocean", 18], ARRAY[0, 0])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda path: np.save(path, ARRAY[0, 0]), "ocean_layer18.npy"),
        ("a.npy", lambda path: np.save(path, ARRAY), r"shape \(8, 4, 32\)"),
        ("a_layer3.npy", lambda path: np.save(path, ARRAY[0]), "unclear which"),
        ("a.npy", lambda path: np.save(path, {"ocean": ARRAY}), "Save plain arrays"),
        ("a.npy", lambda path: np.save(path, ARRAY[0].astype(str)), "Save plain arrays"),
        ("a_layer-1.npy", lambda path: np.save(path, ARRAY[0, 0]), "unclear which"),
        ("a.npz", lambda path: np.savez(path, **{"a/1": ARRAY[0, 0], "a/01": ARRAY[0, 1]}), "twice"),
        ("a.npy", Path.touch, "Cannot read"),
        ("a.npz", Path.touch, "Cannot read"),
        ("a.npz", lambda path: np.savez(path, ARRAY[0, 0]), "CONCEPT/LAYER"),
        ("a.pt", lambda path: torch.save(torch.ones(3), path), "is a pickle.*save_file"),
        ("a.gguf", lambda path: write_gguf(path, {"output.weight": ARRAY[0]}), "not a control vector"),
        ("a", Path.mkdir, "holds no vectors"),
    ],
    ids=range(13),
)
def test_an_unclear_file_is_refused(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(ip.InputError, match=message):
        ip.load_vectors(tmp_path / name)


def test_a_folder_serves_an_experiment_if_its_rows_can_be_the_layers(model, tmp_path):
    for name, rows in zip("abcdefgh", ARRAY, strict=True):
        np.save(tmp_path / name, rows)
    assert EXPERIMENT.settings.parse({"vectors": tmp_path}).for_model(model).concepts == tuple("abcdefgh")
    for name, rows in zip("abcdefgh", ARRAY, strict=True):  # as transformers' hidden states, the embeddings first
        np.save(tmp_path / name, np.concatenate([rows[:1], rows]))
    with pytest.raises(ip.InputError, match=r"has 5 rows .* has 4 layers"):
        EXPERIMENT.settings.parse({"vectors": tmp_path}).for_model(model)


def test_a_folder_of_two_models_vectors_is_refused(tmp_path):
    for seed in (0, 1):
        ip.export_gguf(tiny.model(seed=seed), ip.Inject(tiny.vector(), 1), tmp_path / f"{seed}.gguf")
    with pytest.raises(ip.InputError, match=r"1\.gguf is from another model"):
        ip.load_vectors(tmp_path)
