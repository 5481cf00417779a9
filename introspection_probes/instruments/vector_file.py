"""Concept vectors on disk. Ours are safetensors, with a tensor named `CONCEPT/LAYER` for each and the origin inside."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from .control_vectors import read_gguf
from .numpy_vectors import read_npy, read_npz
from .tensor_file import read_tensors, write_tensors
from .vectors import ConceptVectors, checked_words

FORMAT = "introspection-probes-vectors"
VERSION = 1
_PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle")
_IN_A_FOLDER = (".safetensors", ".gguf", ".npy", ".npz", *_PICKLES)

Vectors = dict[tuple[str, int], Tensor]  # by concept and layer


def save_vectors(vectors: ConceptVectors, path: Path, overwrite: bool = False) -> None:
    tensors = {
        f"{concept}/{layer}": vectors[concept, layer] for concept in vectors.concepts for layer in vectors.layers
    }
    details = {name: getattr(vectors, name) for name in ("concepts", "layers", "origin")}
    write_tensors(path, FORMAT, VERSION, tensors, details, overwrite)


def load_vectors(
    path: str | Path, *, concepts: Iterable[str] | str | None = None, layers: Iterable[int] | int | None = None
) -> ConceptVectors:
    """Open a file that `save` wrote, a GGUF control vector, a `.npy` array, or a folder of such files.

    Any safetensors or `.npz` file will do whose tensors are named like `ocean/18`. A `.npy` array has no names:
    `concepts` and `layers` say what its rows are. Without them, the file's name is the concept and row N is layer N.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() != ".npy" and (concepts is not None or layers is not None):
        raise InputError(f"`concepts` and `layers` name the rows of a .npy array. Leave them out for {path}.")
    if path.is_dir():
        return _assembled(path, *_in_folder(path))
    names = (
        None if concepts is None else checked_words([concepts] if isinstance(concepts, str) else concepts, "concept")
    )
    numbers = None if layers is None else list(map(int, layers if isinstance(layers, Iterable) else [layers]))
    return _assembled(path, *_in_file(path, names, numbers))


def _in_file(
    path: Path, concepts: Sequence[str] | None = None, layers: Sequence[int] | None = None
) -> tuple[Vectors, dict[str, Any]]:
    """The vectors, and what the file says of their `origin` and of the order of their `concepts` and `layers`."""
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        raise InputError(
            f"{path} is a pickle, which can run code when it is opened. If you trust it, open it yourself and save "
            "each vector by concept and layer: safetensors.torch.save_file({'ocean/18': vector}, 'ocean.safetensors')."
        )
    if suffix == ".gguf":
        directions, origin = read_gguf(path)
        return {(path.stem, layer): vector for layer, vector in directions.items()}, {"origin": origin}
    if suffix == ".npy":
        vectors, origin = read_npy(path, concepts, layers)
        return vectors, {"origin": origin} | ({"concepts": concepts} if concepts else {})
    named, details = (read_npz(path), None) if suffix == ".npz" else read_tensors(path, FORMAT, VERSION)
    vectors = {_key(name, path): tensor.squeeze() for name, tensor in named.items()}
    if len(vectors) < len(named):
        raise InputError(f"{path} names one concept and layer twice, as 'ocean/1' and 'ocean/01' do. Keep one.")
    return vectors, details or {}


def _in_folder(folder: Path) -> tuple[Vectors, dict[str, Any]]:
    files = [file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in _IN_A_FOLDER]
    together: Vectors = {}
    origin: dict[str, Any] = {}
    for file in files:
        vectors, details = _in_file(file)
        if repeated := together.keys() & vectors.keys():
            concept, layer = min(repeated)
            raise InputError(f"{file} holds {concept!r} at layer {layer}, as another file there does. Keep one.")
        together |= vectors
        own = details.get("origin", {})
        for name in own.keys() & {"model", "fingerprint", "assumed_layers"}:
            if origin.setdefault(name, own[name]) != own[name] and name != "model":
                raise InputError(f"{file} is from another model than the files before it. Keep one model's.")
    return together, {"origin": origin}


def _assembled(path: Path, vectors: Vectors, details: Mapping[str, Any]) -> ConceptVectors:
    if not vectors:
        raise InputError(f"{path} holds no vectors.")
    concepts = details.get("concepts") or sorted({concept for concept, _ in vectors})
    layers = details.get("layers") or sorted({layer for _, layer in vectors})
    shapes = {tuple(tensor.shape) for tensor in vectors.values()}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise InputError(f"{path} must hold vectors of one width, but its shapes are {sorted(shapes)}.")
    missing = [f"{concept}/{layer}" for concept in concepts for layer in layers if (concept, layer) not in vectors]
    if missing:
        raise InputError(f"{path} lacks {missing[0]!r}. Every concept needs a vector at every layer.")
    tensor = torch.stack([torch.stack([vectors[concept, layer] for layer in layers]) for concept in concepts])
    return ConceptVectors(tuple(concepts), tuple(layers), tensor, details.get("origin", {}))


def _key(name: str, path: Path) -> tuple[str, int]:
    concept, _, layer = name.rpartition("/")
    if not concept or not layer.isdecimal():
        raise InputError(f"{path} has a tensor named {name!r}. Name each CONCEPT/LAYER, such as 'ocean/18'.")
    return concept, int(layer)
