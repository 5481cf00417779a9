"""Ray: starting a private one on this machine, or joining a cluster."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest.mock import patch
from urllib.parse import SplitResult, urlsplit

from ....errors import InputError, first_line

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SECONDS_TO_CONNECT = 5
_OBJECT_STORE = 2**28  # bytes; only trials pass through it, and anything larger goes by way of the disk


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """A Ray that the program has already started is used as it is."""
    import ray

    if ray.is_initialized():
        yield
        return
    options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address is None:
        options |= {"include_dashboard": False, "num_gpus": 0, "object_store_memory": _OBJECT_STORE}
    try:
        is_on_this_machine = address is None or _parts(address).hostname in _LOOPBACK
        with private() if is_on_this_machine else nullcontext():
            ray.init(address or "local", **options)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Cannot {f'join Ray at {address}' if address else 'start Ray'}: {first_line(error)}"
        ) from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def private() -> Iterator[None]:
    """Whatever Ray starts meanwhile listens on loopback alone, and tells nobody."""
    from ray._private import ray_constants, services

    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, Ray otherwise swaps loopback for the outer address
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",  # the pool deals out the GPUs itself
    }
    with (
        patch.dict(os.environ, settings),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with no dashboard and no statistics, this process would ask the cloud providers' metadata addresses.
        patch.object(services, "start_api_server", lambda *_, **__: (None, None)),
    ):
        yield


def check_reachable(address: str) -> None:
    """Ray itself would go on trying a wrong address for minutes."""
    try:
        if address != "auto":
            parts = _parts(address)
            if not (parts.hostname and parts.port):
                raise ValueError("it is not HOST:PORT or auto")
            socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_CONNECT).close()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Ray cluster at {address!r}: {first_line(error)}.") from error


def _parts(address: str) -> SplitResult:
    return urlsplit(address if "://" in address else f"//{address}")


def share_of_cluster(workers: int) -> dict[str, int]:
    """What each worker asks for: a GPU where there are any, and an even share of the processors."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    with_gpu = [node for node in nodes if node.get("GPU")]
    if with_gpu:
        return {"num_gpus": 1, "num_cpus": int(min(node.get("CPU", 0) // node["GPU"] for node in with_gpu))}
    sizes = [int(node.get("CPU", 0)) for node in nodes]
    fitting = (each for each in range(max(sizes), 0, -1) if sum(size // each for size in sizes) >= workers)
    return {"num_cpus": next(fitting, 1)}
