"""From a name, a folder or an object in memory to a `Model`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import SafetensorError

from ..errors import InputError, first_line
from .adapters import CONFIG_FILE, SavedAdapter
from .bridge import is_bridge, unbridge
from .checkpoints import read_checkpoint
from .hub import HUB_OPTIONS, Repository
from .model import Model
from .placement import OWN_DTYPE, checked_device, checked_device_map, checked_dtype
from .quantised import settle
from .tokenizer import given_tokenizer, processor_template, read_tokenizer
from .wrappers import unwrap


def load(
    source: Any,
    tokenizer: Any = None,
    *,
    dtype: str | torch.dtype | None = None,
    device: str | torch.device | None = None,
    memory_gb: float | None = None,
    **options: Any,
) -> Model:
    """Load a hub name, a folder, an adapter folder, a transformers or peft model, or a TransformerLens bridge.

    A name or folder loads on a CUDA device if there is one. There, and wherever float32 would not fit, it keeps its
    checkpoint's dtype; elsewhere it loads in float32. `options` (`revision`, `device_map`, `trust_remote_code`, ...)
    go to transformers. A model in memory is used as it is. `memory_gb` is what the engine may take beside the weights:
    by default 1, or half of what is free on a CUDA device.
    """
    if memory_gb is not None and not memory_gb > 0:
        raise InputError(f"memory_gb must be above zero, not {memory_gb}.")
    if "torch_dtype" in options:
        raise InputError("Give the dtype as dtype=..., not as torch_dtype.")
    if tokenizer is not None:
        tokenizer = given_tokenizer(tokenizer)
    if isinstance(source, str | os.PathLike):
        return _load_by_name(os.fspath(source), tokenizer, memory_gb, _with_defaults(options, dtype, device))

    if isinstance(source, Model):
        if tokenizer is None and memory_gb is None:
            _require_placement(source.module, dtype, device, options)
            return source
        module = source.module
        own_tokenizer = source.tokenizer
    elif is_bridge(source):
        module, own_tokenizer = unbridge(source)
    else:
        module = unwrap(source)
        own_tokenizer = None
    tokenizer = own_tokenizer if tokenizer is None else tokenizer
    if tokenizer is None:
        raise InputError("A model in memory needs its tokenizer: load(model, tokenizer).")
    _require_placement(module, dtype, device, options)
    settle(module)
    model = Model(module, tokenizer, module.name_or_path or type(module).__name__, memory_gb=memory_gb)
    if is_bridge(source):
        model.bridge = source
    return model


def _with_defaults(options: dict[str, Any], dtype: Any, device: Any) -> dict[str, Any]:
    """Transformers' options. A dtype of None is decided once the model's size is known."""
    if "device_map" in options and device is not None:
        raise InputError("Give either device or device_map, not both.")
    return {
        "dtype": None if dtype is None else checked_dtype(dtype),
        "trust_remote_code": False,
        "use_safetensors": True,
        **options,
        "device_map": checked_device_map(options["device_map"]) if "device_map" in options else checked_device(device),
    }


def _load_by_name(name: str, tokenizer: Any, memory_gb: float | None, options: dict[str, Any]) -> Model:
    repository = Repository.at(name, options)
    options = {key: value for key, value in options.items() if key not in HUB_OPTIONS}
    with _explaining_failure(repository):
        adapter = SavedAdapter.read(repository, options)
    base = adapter.base if adapter else repository
    with _explaining_failure(base):
        module = adapter.load_base(options) if adapter else read_checkpoint(base, options)
        # An adapter often comes without a tokenizer.
        owner = repository if adapter and repository.find("tokenizer_config.json") else base
        if tokenizer is None:
            tokenizer = read_tokenizer(owner, options, module.config)
            tokenizer.chat_template = tokenizer.chat_template or processor_template([owner, base])
        settle(module)
        revision = repository.commit(CONFIG_FILE if adapter else "config.json")
    if adapter:
        module = adapter.attach(module, len(tokenizer) if owner is repository else 0)
    return Model(unwrap(module), tokenizer, repository.name, revision, memory_gb)


@contextmanager
def _explaining_failure(repository: Repository) -> Iterator[None]:
    from huggingface_hub.errors import StrictDataclassError

    try:
        yield
    except InputError:
        raise
    except (ImportError, OSError, TypeError, ValueError, SafetensorError, StrictDataclassError) as error:
        raise InputError(f"Cannot load the model {repository.name!r}: {_cause_and_cure(repository, error)}") from error


def _cause_and_cure(repository: Repository, error: Exception) -> str:
    from huggingface_hub import constants
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    cause = first_line(error).rstrip(".: ")
    if isinstance(error, ImportError):  # transformers' own words say what to install
        return f"it needs a library that is not installed. {' '.join(str(error).split())}"
    if isinstance(error, TypeError) and "unexpected keyword" in cause:
        return f"{cause}. Check the options against those of transformers' from_pretrained."
    if isinstance(error.__cause__, GatedRepoError):
        page = f"{constants.ENDPOINT}/{repository.name}"
        return f"it is gated. Ask for access at {page}, and then log in with `hf auth login`, or set HF_TOKEN."
    if isinstance(error.__cause__, RepositoryNotFoundError):
        return "it is neither a folder nor a model on the hub. If it is a private one, log in with `hf auth login`."
    if repository.out_of_reach:
        return (
            "the hub cannot be reached, and its cache here does not hold all of it. "
            "Connect to the network, or give the model's folder."
        )
    if "trust_remote_code" in str(error):
        return "it brings code of its own. If you trust that, load it in Python with trust_remote_code=True."
    if isinstance(error, OSError) and "model.safetensors" in cause:
        return "it has no safetensors weights. If it has pickled ones that you trust, load with use_safetensors=False."
    return f"{cause}. Give the hub name or the folder of a decoder with safetensors weights."


def _require_placement(module: Any, dtype: Any, device: Any, options: dict[str, Any]) -> None:
    if options:
        raise InputError(f"{', '.join(options)} can only be given with a model's name or folder.")
    other_dtype = dtype and checked_dtype(dtype) not in (module.dtype, OWN_DTYPE)
    other_device = device and checked_device(device).type != module.device.type
    if other_dtype or other_device:
        raise InputError(f"The model is in {module.dtype} on {module.device}. Convert it with .to() before loading.")
