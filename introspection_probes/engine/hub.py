"""Files of a model, from its folder, the hub or the hub's cache."""

from pathlib import Path
from typing import Any

_OPTIONS = ("revision", "token", "cache_dir", "subfolder", "local_files_only")


def hub_options(options: dict[str, Any]) -> dict[str, Any]:
    return {key: options[key] for key in _OPTIONS if key in options}


def is_out_of_reach(name: str) -> bool:
    """Whether the name needs the hub, and that does not answer. Its client would retry for half a minute a file."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    if Path(name).is_dir():
        return False
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"))
    except (HfHubHTTPError, ValueError):  # an answer, or a name that loading will refuse
        return False
    except Exception:  # the client's transport has errors of its own, which change with its version
        return True
    return False


def find_file(name: str, file: str, **options: Any) -> str | None:
    from transformers.utils import cached_file

    return cached_file(name, file, _raise_exceptions_for_missing_entries=False, **options)
