"""GGUF control vectors, as llama.cpp reads and writes them.

llama.cpp adds the tensor `direction.N` to the output of zero-based block N at every position, which is layer N here.
It keeps no tensor for block 0 (`common_control_vector_load` and `llama_adapter_cvec` in its source).
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..engine.binding import Binder
from ..engine.model import Model
from ..errors import InputError, first_line
from ..files import check_version, new_file
from ..trials.interventions import Inject
from ..trials.trial import Trial

VERSION = 1
_OURS = "introspection_probes."
_DIRECTION = re.compile(r"direction\.(0|[1-9]\d*)")


def export_gguf(model: Model, injections: Inject | Iterable[Inject], path: str | Path, overwrite: bool = False) -> None:
    """Write a control vector that, at strength 1, does in llama.cpp what these injections do here.

    >>> export_gguf(model, [Inject(vectors["ocean", 18], 18, dose=0.5)], "ocean.gguf")
    """
    from gguf import GGUFWriter

    trial = Trial([0], injections)
    if not trial.interventions:
        raise InputError("No injections were given to export.")
    for each in trial.interventions:
        if type(each) is not Inject or each.start != 0 or each.stop is not None:
            raise InputError(f"A control vector is added at every token, so it cannot hold {each!r}.")
        if each.layer == 0:
            raise InputError("llama.cpp cannot add a control vector at layer 0. Use layer 1 or above.")
    directions: dict[int, Tensor] = {}
    with model.in_use():
        for edit in Binder(model).bind(trial).edits:
            assert edit.intervention.vector is not None
            directions[edit.layer] = directions.get(edit.layer, 0) + edit.intervention.vector.detach() * edit.scale
        origin = {"format_version": VERSION} | model.origin

    with new_file(Path(path), overwrite) as draft:
        writer = GGUFWriter(draft, "controlvector")
        writer.add_string("controlvector.model_hint", model.module.config.model_type)
        writer.add_uint32("controlvector.layer_count", len(directions))
        for name, value in origin.items():
            writer.add_string(_OURS + name, str(value or ""))
        for layer, direction in sorted(directions.items()):
            writer.add_tensor(f"direction.{layer}", direction.numpy())
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def read_gguf(path: Path) -> tuple[dict[int, Tensor], dict[str, Any]]:
    """Each layer's direction, and the origin if `export_gguf` wrote the file. Layers that add zero are left out."""
    from gguf import GGUFReader

    try:
        file = GGUFReader(path)
        fields = {name: field.contents() for name, field in file.fields.items() if name.startswith(_OURS)}
    except (OSError, ValueError, IndexError, KeyError) as error:  # the last two where a file is cut short or damaged
        raise InputError(f"Cannot read {path} as a GGUF file: {first_line(error)}.") from error
    origin = {name.removeprefix(_OURS): value for name, value in fields.items() if value}
    check_version(path, origin.pop("format_version", VERSION), VERSION)
    directions = {}
    for tensor in file.tensors:
        name = _DIRECTION.fullmatch(tensor.name)
        if not name:
            raise InputError(f"{path} is not a control vector: it holds {tensor.name!r}, not only direction.N tensors.")
        if tensor.data.dtype.kind != "f":
            raise InputError(f"{path} holds {tensor.name} as {tensor.tensor_type.name}. Save it as F32.")
        if tensor.data.any():
            directions[int(name[1])] = torch.from_numpy(tensor.data.astype("float32"))
    return directions, origin
