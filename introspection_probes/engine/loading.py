"""From a name, a folder or an object in memory to a `Model`."""

import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from ..errors import InputError, first_line, unknown
from .adapters import check_base, read_config
from .bridge import is_bridge, unbridge
from .hub import find_file, hub_options, is_out_of_reach
from .model import Model

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def load(
    source: Any,
    tokenizer: Any = None,
    *,
    dtype: str | torch.dtype | None = None,
    device: str | torch.device | None = None,
    memory_gb: float | None = None,
    **options: Any,
) -> Model:
    """Load a hub name, a folder, an adapter folder, a transformers model or a TransformerLens bridge.

    A name or folder loads in float32, on a CUDA device if there is one, and `options` (`revision`, `device_map`,
    `trust_remote_code`, ...) go to transformers. A model in memory is used as it is. `memory_gb` is what the engine
    may take beside the weights: by default 1, or half of what is free on a CUDA device.
    """
    if memory_gb is not None and not memory_gb > 0:
        raise InputError(f"memory_gb must be above zero, not {memory_gb}.")
    if isinstance(source, str | os.PathLike):
        return _load_by_name(os.fspath(source), tokenizer, _dtype(dtype or "float32"), device, memory_gb, options)

    if isinstance(source, Model):
        if tokenizer is None and memory_gb is None:
            _require_placement(source.module, dtype, device, options)
            return source
        module, own_tokenizer = source.module, source.tokenizer
    elif is_bridge(source):
        module, own_tokenizer = unbridge(source)
    else:
        module, own_tokenizer = _unwrap(source), None
    tokenizer = own_tokenizer if tokenizer is None else tokenizer
    if tokenizer is None:
        raise InputError("A model in memory needs its tokenizer: load(model, tokenizer).")
    _require_placement(module, dtype, device, options)
    model = Model(module, tokenizer, module.name_or_path or type(module).__name__, memory_gb=memory_gb)
    if is_bridge(source):
        model.bridge = source
    return model


def _load_by_name(
    name: str, tokenizer: Any, dtype: torch.dtype, device: Any, memory_gb: float | None, options: dict[str, Any]
) -> Model:
    if "device_map" not in options:
        options["device_map"] = _device(device)
    elif device is not None:
        raise InputError("Give either device or device_map, not both.")
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    if name.startswith((".", os.sep)) and not Path(name).is_dir():
        raise InputError(f"Cannot load the model {name!r}: there is no such folder.")

    adapter_config = read_config(Path(name))
    pinned = {"revision": wanted} if (wanted := adapter_config.get("revision")) else {}

    from transformers import AutoModelForCausalLM, AutoTokenizer

    options = {"trust_remote_code": False, "use_safetensors": True, **pinned, **options}
    weights_from = adapter_config.get("base_model_name_or_path") or name
    offline = "local_files_only" not in options and is_out_of_reach(weights_from)
    cached = {"local_files_only": True} if offline else {}
    options, pinned = options | cached, pinned | cached
    hub = hub_options(options)
    # Transformers looks for an adapter without being told where the cache is, or to keep to it.
    options.setdefault("adapter_kwargs", {key: hub[key] for key in ("cache_dir", "local_files_only") if key in hub})
    try:
        module, report = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, output_loading_info=True, **options)
        if tokenizer is None:
            # An adapter folder often comes without a tokenizer.
            adapter = next(iter(getattr(module, "peft_config", {}).values()), None)
            borrowed = adapter is not None and find_file(name, "tokenizer_config.json", **hub) is None
            source, where = (adapter.base_model_name_or_path, pinned) if adapter and borrowed else (name, hub)
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=options["trust_remote_code"], **where)
    except (OSError, ValueError, SafetensorError) as error:
        if offline:
            raise InputError(
                f"Cannot load the model {name!r}: the hub cannot be reached, and its cache here does not hold all of "
                "it. Connect to the network, or give the model's folder."
            ) from error
        raise InputError(
            f"Cannot load the model {name!r}: {first_line(error).rstrip('.')}. "
            "Give the hub name or the folder of a decoder with safetensors weights."
        ) from error
    if report["missing_keys"]:
        raise InputError(
            f"{name!r} lacks weights that a language model needs, such as {min(report['missing_keys'])}. "
            "They would be random."
        )
    config_file = None if Path(name).is_dir() else find_file(name, "config.json", **hub)
    revision = Path(config_file).parts[Path(config_file).parts.index("snapshots") + 1] if config_file else None
    model = Model(_unwrap(module), tokenizer, name, revision, memory_gb)
    check_base(Path(name), model)
    return model


def _unwrap(module: Any) -> Any:
    """The transformers model inside torch.compile's and peft's wrappers. Adapter layers stay in place."""
    module = getattr(module, "_orig_mod", module)
    if hasattr(module, "get_base_model"):
        if module.active_peft_config.is_prompt_learning:
            raise InputError("Prompt-tuning adapters add virtual tokens, which the engine does not support.")
        return _unwrap(module.get_base_model())
    if not hasattr(module, "generate") or not hasattr(module, "config") or module.config.is_encoder_decoder:
        raise InputError(f"Expected a decoder with a language-model head, not {type(module).__name__}.")
    return module


def _require_placement(module: Any, dtype: Any, device: Any, options: dict[str, Any]) -> None:
    if options:
        raise InputError(f"{', '.join(options)} can only be given with a model's name or folder.")
    if (dtype and _dtype(dtype) != module.dtype) or (device and _device(device).type != module.device.type):
        raise InputError(f"The model is in {module.dtype} on {module.device}. Convert it with .to() before loading.")


def _dtype(dtype: str | torch.dtype) -> torch.dtype:
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise unknown("dtype", name, _DTYPES)
    return _DTYPES[name]


def _device(device: str | torch.device | None) -> torch.device:
    try:
        return torch.empty(0, device=device or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {device!r} is not available: {first_line(error)[:120]}") from error
