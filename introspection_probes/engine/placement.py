"""Where a model goes and in which dtype, if the user does not say."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil
import torch

from ..errors import InputError, first_line, unknown

OWN_DTYPE = "auto"  # transformers' word for the checkpoint's own
DTYPES: dict[str, torch.dtype | str] = {
    "float32": torch.float32,
    "bfloat16": torch.bfloat16,
    "float16": torch.float16,
    OWN_DTYPE: OWN_DTYPE,
}
_SHARE_FOR_WEIGHTS = 2 / 3  # the rest is for the system, the libraries and the engine's states
_AUTOMATIC_MAPS = ("auto", "balanced", "balanced_low_0", "sequential")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def checked_dtype(dtype: str | torch.dtype) -> torch.dtype | str:
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise unknown("dtype", name, DTYPES)
    return DTYPES[name]


def checked_device(device: str | torch.device | None) -> torch.device:
    try:
        return torch.empty(0, device=device or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {device!r} is not available: {first_line(error)[:120]}") from error


def checked_device_map(device_map: Any) -> Any:
    """A map that is only the name of a device is checked as one."""
    names_device = isinstance(device_map, str) and device_map not in _AUTOMATIC_MAPS
    return checked_device(device_map) if names_device else device_map


def is_offloaded(module: torch.nn.Module) -> bool:
    return any(weight.is_meta for weight in module.parameters())


def default_dtype(device_map: Any, count_weights: Callable[[], int]) -> torch.dtype | str:
    """Float32 where it costs little: off CUDA, if it fits. Otherwise the checkpoint's own dtype.

    The total memory decides, and never the free memory, so that a resumed run gets the dtype that it began with.
    """
    kinds = _device_kinds(device_map)
    if not kinds <= {"cpu", "mps"}:
        return OWN_DTYPE
    memory = torch.mps.recommended_max_memory() if "mps" in kinds else total_memory()
    fits = torch.float32.itemsize * count_weights() <= _SHARE_FOR_WEIGHTS * memory
    return torch.float32 if fits else OWN_DTYPE


def total_memory() -> int:
    """The machine's bytes, or fewer in a container or a cluster's job."""
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def _device_kinds(device_map: Any) -> set[str]:
    """Where the map has the model compute. Weights on disk are brought to one of its other places."""
    if device_map in _AUTOMATIC_MAPS:
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        return {accelerator.type if accelerator else "cpu"}
    places = device_map.values() if isinstance(device_map, Mapping) else ["cpu" if device_map is None else device_map]
    return {"cuda" if isinstance(place, int) else torch.device(place).type for place in places if place != "disk"}


def _cgroup_limits() -> Iterator[int]:
    """Linux limits the memory of a process's control group, and of each group above it (cgroups(7))."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for line in lines:
        _, controller, path = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)  # versions 2 and 1
        if name is None:
            continue
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents):
            file = _CGROUPS / controller / each / name
            if file.exists() and (limit := file.read_text().strip()) != "max":
                yield int(limit)
