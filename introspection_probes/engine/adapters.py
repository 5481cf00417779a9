"""Adapter folders: putting one on its base model, which must hold the weights that it was trained on."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any, Self

import torch
from torch import Tensor

from ..errors import InputError, first_line
from ..files import read_manifest
from .checkpoints import read_checkpoint
from .hub import Repository
from .identity import fingerprint
from .memory import is_lack_of_memory
from .model import Model
from .placement import checked_dtype, is_offloaded, total_memory
from .quantised import settle
from .stack import swapped
from .wrappers import refuse_adapters

FORMAT_VERSION = 1
CONFIG_FILE = "adapter_config.json"
TRAINING_FILE = "introspect_training.json"
_WEIGHTS_FILE = "adapter_model.safetensors"
_PICKLED_FILE = "adapter_model.bin"
_PREFIX = "base_model.model."  # of the names under which peft saves weights
_SAVED_TWICE = re.compile(r"\.(modules_to_save|token_adapter)\.")  # beside resized embeddings, peft saves copies
_NEEDED = ("model", "fingerprint", "dtype", "settings")


def read_training(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / TRAINING_FILE, "a trained adapter", FORMAT_VERSION, _NEEDED)


def base_name(model: Model) -> str:
    """The name by which an adapter finds this model again, from any working folder."""
    if not model.module.name_or_path:
        raise InputError("An adapter names its base model. Save this one with save_pretrained, and give its folder.")
    return str(Path(model.name).resolve()) if Path(model.name).is_dir() else model.name


@dataclass(frozen=True)
class SavedAdapter:
    """A peft adapter in a folder or on the hub. `shapes` are its weights', by the names under which peft saved them."""

    repository: Repository
    base: Repository
    config: Any
    folder: Path
    shapes: dict[str, torch.Size]

    @classmethod
    def read(cls, repository: Repository, options: Mapping[str, Any]) -> Self | None:
        """None if the repository holds no adapter."""
        config_file = repository.find(CONFIG_FILE)
        if config_file is None:
            if repository.is_folder and repository.find(TRAINING_FILE):
                raise InputError(
                    f"The training in {repository.name} is not finished. Give the same command again to resume it."
                )
            within = sorted(Path(repository.name).glob(f"*/{CONFIG_FILE}")) if repository.is_folder else []
            if within and not repository.find("config.json"):
                raise InputError(f"{repository.name} holds adapters in folders. Give one, such as {within[0].parent}.")
            return None
        config = _config(config_file, repository.read_json(CONFIG_FILE))
        refuse_adapters([config])
        shapes = _shapes(repository, options["use_safetensors"])
        return cls(repository, _base(repository, config), config, config_file.parent, shapes)

    def load_base(self, options: Mapping[str, Any]) -> Any:
        """The model that the adapter goes on. It is refused if it has changed since our training of the adapter."""
        module = self._read_base(options)
        training_file = self.repository.find(TRAINING_FILE)
        if training_file is None:
            return module
        trained = read_training(training_file.parent)
        found = _fingerprint(module)
        # Float16 and quantisation round weights their own way, so those cannot stand for the weights of the training.
        dtypes = {checked_dtype(trained["dtype"]), module.dtype}
        rounded_apart = (torch.float16 in dtypes and len(dtypes) > 1) or "quantization_config" in options
        if found != trained["fingerprint"] and rounded_apart:
            found = self._stored_fingerprint(trained["dtype"], options)
        if found != trained["fingerprint"]:
            raise InputError(
                f"{self.repository.name} was trained on other weights than {trained['model']} now holds. Restore "
                "those, give the quantization_config of the training if it had one, or train again in a new folder."
            )
        return module

    def attach(self, module: Any, tokens: int) -> Any:
        """Peft's wrapper of `module`, with this adapter. `tokens` is how many the adapter's own tokenizer has."""
        if is_offloaded(module):
            self._require_plain_lora()
        # Whatever peft draws and the files do not replace must be the same at each load.
        gpus = {weight.device.index for weight in module.parameters() if weight.is_cuda}
        with torch.random.fork_rng(devices=gpus):
            for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
                generator.manual_seed(0)
            self._resize_embeddings(module, tokens)
            try:
                return self._wrap(module)
            except (LookupError, RuntimeError, ValueError) as error:
                if is_lack_of_memory(error):
                    raise
                if self.config.task_type not in (None, "CAUSAL_LM"):
                    raise InputError(
                        f"The adapter {self.repository.name} was trained for the task {self.config.task_type}, on "
                        "a model with another head. Give an adapter whose task_type is CAUSAL_LM."
                    ) from error
                cause = shorten(str(error), 300, placeholder=" ...")
                raise InputError(
                    f"The adapter {self.repository.name} does not fit {self.base.name} ({cause}). "
                    f"Check base_model_name_or_path in its {CONFIG_FILE}, or give load the peft model in memory."
                ) from error

    def _wrap(self, module: Any) -> Any:
        from peft import PeftModel

        wrapper = PeftModel(module, self.config)
        _give_memory(wrapper)
        # Shown a device map, peft would place an offloaded model anew, and write over the base model's files.
        with swapped([(module, "hf_device_map", None)]):
            report = wrapper.load_adapter(
                str(self.folder), "default", torch_device="cpu", strict_adapter_check="ignore"
            )
        if report.missing_keys:
            raise ValueError(f"it lacks {min(report.missing_keys)}")
        if homeless := [name for name in report.unexpected_keys if not _SAVED_TWICE.search(name)]:
            raise ValueError(f"the model has no place for {min(homeless)}")
        module._hf_peft_config_loaded = True  # transformers' disable_adapters and save_pretrained ask for this mark
        return wrapper

    def _read_base(self, options: Mapping[str, Any]) -> Any:
        multimodal = any(".language_model." in name for name in self.shapes)
        # The base of a pickled adapter need not be pickled. With None, transformers takes either form.
        options = {**options, "use_safetensors": options["use_safetensors"] or None}
        if self.base is self.repository:
            # Transformers would attach an adapter that lies beside the weights, in its own way. Have it look elsewhere.
            options["adapter_kwargs"] = {"subfolder": "nowhere"}
        elif self.base.find(CONFIG_FILE):
            raise InputError(
                f"The base model of {self.repository.name}, {self.base.name}, is itself an adapter. "
                "Merge that one with peft's merge_and_unload, save the result, and name it as the base."
            )
        return read_checkpoint(self.base, options, multimodal)

    def _stored_fingerprint(self, dtype: str, options: Mapping[str, Any]) -> str:
        """Of the base model's files, read again in `dtype`. What would crowd the first copy stays on disk."""
        unquantised = {name: value for name, value in options.items() if name != "quantization_config"}
        with tempfile.TemporaryDirectory() as folder:
            places = {"device_map": "auto", "max_memory": {"cpu": total_memory() // 8}, "offload_folder": folder}
            return _fingerprint(self._read_base(unquantised | places | {"dtype": checked_dtype(dtype)}))

    def _resize_embeddings(self, module: Any, tokens: int) -> None:
        """Tokens may have been added for the training. Saved embeddings say how many, or else the tokenizer does."""
        layers = (module.get_input_embeddings(), module.get_output_embeddings())
        paths = [path for path, layer in module.named_modules() if layer in layers]
        wrapped = ("", ".base_layer", ".token_adapter.base_layer")
        names = [f"{_PREFIX}{path}{inner}.weight" for path in paths for inner in wrapped]
        rows = len(layers[0].weight)
        saved = next((self.shapes[name][0] for name in names if name in self.shapes), None)
        wanted = saved or max(tokens, rows)
        if wanted != rows:
            module.resize_token_embeddings(wanted, mean_resizing=saved is None)

    def _require_plain_lora(self) -> None:
        """Other kinds read the base model's weights when they are made or run, and would find none."""
        config = self.config
        is_plain = config.peft_type == "LORA" and config.init_lora_weights in (True, False, "gaussian")
        extras = ("use_dora", "modules_to_save", "trainable_token_indices", "target_parameters", "layer_replication")
        only_matrices = all(".lora_A." in name or ".lora_B." in name for name in self.shapes)
        if not (is_plain and only_matrices) or any(getattr(config, name) for name in extras):
            raise InputError(
                f"Part of {self.base.name} is offloaded, and only a plain LoRA adapter works on offloaded weights. "
                f"Give it more memory, or merge {self.repository.name} into it with peft's merge_and_unload."
            )


def _config(where: Path, stated: dict[str, Any]) -> Any:
    from peft import PEFT_TYPE_TO_CONFIG_MAPPING

    if stated.get("peft_type") not in PEFT_TYPE_TO_CONFIG_MAPPING:
        raise InputError(f"{where} is damaged, or needs a later peft: its peft_type is {stated.get('peft_type')!r}.")
    try:
        config = PEFT_TYPE_TO_CONFIG_MAPPING[stated["peft_type"]].from_pretrained(str(where.parent))
    except (TypeError, ValueError) as error:
        raise InputError(f"{where} is damaged: {first_line(error)}") from error
    config.inference_mode = True
    return config


def _shapes(repository: Repository, use_safetensors: bool | None) -> dict[str, torch.Size]:
    from peft import load_peft_weights

    file = repository.find(_WEIGHTS_FILE) or (None if use_safetensors else repository.find(_PICKLED_FILE))
    if file is None:
        raise InputError(
            f"The adapter {repository.name} has no {_WEIGHTS_FILE}. "
            f"If you trust its {_PICKLED_FILE}, which is a pickle, load it with use_safetensors=False."
        )
    return {name: weight.shape for name, weight in load_peft_weights(str(file.parent), device="cpu").items()}


def _base(repository: Repository, config: Any) -> Repository:
    """As in transformers, a model that lies in the adapter's own folder comes before the one that it names."""
    if repository.is_folder and repository.find("config.json"):
        return repository
    name = config.base_model_name_or_path
    if not name or (Path(name).is_absolute() and not Path(name).is_dir()):
        raise InputError(
            f"The base model of {repository.name} is not here: its {CONFIG_FILE} names {name!r}. "
            "Set base_model_name_or_path there to the model's hub name or folder."
        )
    options = {key: value for key, value in repository.options.items() if key not in ("revision", "subfolder")}
    # A folder has no revisions, so one that is given with it can only be the base model's.
    given = repository.options.get("revision") if repository.is_folder else None
    return Repository.at(name, options | {"revision": given or config.revision})


def _give_memory(wrapper: Any) -> None:
    """Peft makes an adapter's weights where its layer's are, and those of an offloaded layer are nowhere."""
    for layer in wrapper.modules():
        if hasattr(layer, "base_layer") and is_offloaded(layer.base_layer):
            for matrices in (layer.lora_A, layer.lora_B):
                matrices.to_empty(device=layer.base_layer._hf_hook.execution_device)


def _fingerprint(module: Any) -> str:
    settle(module)
    return fingerprint(_weights_in_memory(module))


def _weights_in_memory(module: Any) -> Iterator[Tensor]:
    """Each of the model's weights in turn. One that is offloaded is fetched for the moment."""
    from accelerate.utils import align_module_device

    for name, _ in list(module.named_parameters()):
        owner = module.get_submodule(name.rpartition(".")[0])
        with align_module_device(owner):
            yield module.get_parameter(name)
