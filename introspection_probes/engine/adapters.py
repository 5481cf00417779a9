"""An adapter folder means something only on the weights that it was trained on."""

import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import read_manifest, read_text
from .model import Model, fingerprint

FORMAT_VERSION = 1
CONFIG_FILE, TRAINING_FILE = "adapter_config.json", "introspect_training.json"
_NEEDED = ("model", "fingerprint", "dtype", "settings")


def read_training(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / TRAINING_FILE, "a trained adapter", FORMAT_VERSION, _NEEDED)


def base_name(model: Model) -> str:
    """The name by which an adapter finds this model again, from any working folder."""
    if not model.module.name_or_path:
        raise InputError("An adapter names its base model. Save this one with save_pretrained, and give its folder.")
    return str(Path(model.name).resolve()) if Path(model.name).is_dir() else model.name


def read_config(folder: Path) -> dict[str, Any]:
    """An adapter's, which names its base model and a revision that transformers would ignore. Otherwise empty."""
    if (folder / CONFIG_FILE).exists():
        try:
            return {**json.loads(read_text(folder / CONFIG_FILE))}
        except (json.JSONDecodeError, TypeError) as error:
            raise InputError(f"{folder / CONFIG_FILE} is damaged: it does not hold a JSON object.") from error
    if (folder / TRAINING_FILE).exists():
        raise InputError(f"The training in {folder} is not finished. Give the same command again to resume it.")
    return {}


def check_base(folder: Path, model: Model) -> None:
    """Refuse a base model that has changed since the training."""
    if not (folder / TRAINING_FILE).exists():
        return
    trained = read_training(folder)
    comparable = (trained["dtype"] == "float16") == (model.dtype == "float16")  # float16 rounds small weights apart
    base = (weight for name, weight in model.module.named_parameters() if ".lora_" not in name)
    if (
        comparable
        and not any(w.is_meta for w in model.module.parameters())
        and fingerprint(base) != trained["fingerprint"]
    ):
        raise InputError(
            f"{folder} was trained on other weights than {trained['model']} now holds. "
            "Restore those, or train it again in a new folder."
        )
