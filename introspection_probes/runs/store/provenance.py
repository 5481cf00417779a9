"""What a manifest records of how its folder was made."""

import hashlib
import platform
from collections.abc import Mapping
from importlib.metadata import version

from ...errors import InputError

_LIBRARIES = ("introspection-probes", "torch", "transformers", "tokenizers", "numpy", "pandas", "scipy", "scikit-learn")


def versions(*more: str) -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in (*_LIBRARIES, *more)}


def hashes(stimuli: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in stimuli.items()}


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int):
        raise InputError(f"The seed must be a whole number, not {seed!r}.")
    return seed
