"""Activations on disk: a manifest, and safetensors shards that each hold some trials at every layer."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..errors import InputError
from ..files import (
    check_unused,
    differing_part,
    digest,
    keep_replaced,
    link,
    locked,
    read_manifest,
    write_json,
    write_sealed,
)
from ..seals import BLANK_SEAL, Damaged, is_intact

FORMAT = "introspection-probes-activations"
VERSION = 1
_ROUNDING = 0.05  # of a vector that a model gives in bfloat16


class ShardFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest_file = path / "activations.json"

    def manifest(self) -> dict[str, Any]:
        return read_manifest(self._manifest_file, "a folder of activations", VERSION, ("origin", "content", "shards"))

    def layers_held(self) -> list[int] | None:
        return self.manifest()["origin"]["layers"] if self._manifest_file.exists() else None

    def difference(self, wanted: Mapping[str, Any]) -> str | None:
        """What makes this the folder of another capture. It may hold more layers than are wanted."""
        held = self.manifest()
        there = held["origin"]
        here = wanted["origin"]
        same = {
            "model's weights": "identity" in held or there["fingerprint"] == here["fingerprint"],
            "dtype": there["dtype"] == here["dtype"],
            "layers": set(there["layers"]) >= set(here["layers"]),
            "place that is read": (there["at"] == "all") == (here["at"] == "all"),
            "texts, the interventions, or the place that is read": _same_but_for_rounding(held, wanted),
        }
        fault = next((name for name, holds in same.items() if not holds), None)
        return fault or differing_part(held.get("identity", wanted["identity"]), wanted["identity"])

    def is_current(self, wanted: Mapping[str, Any]) -> bool:
        """Whether it is known to be of this very model, and of the user's functions and vectors as they are now."""
        held = self.manifest()
        return all(held.get(key) == wanted[key] for key in ("identity", "code", "content"))

    @contextmanager
    def claimed(self, wanted: Mapping[str, Any], layers: list[int]) -> Iterator[None]:
        """Hold the folder for this capture, whose shards take these layers."""
        manifest = {"format": FORMAT, "format_version": VERSION, **wanted}
        manifest["origin"] = {**wanted["origin"], "layers": layers}
        if not self._manifest_file.exists():
            check_unused(self.path, "activations")
        with locked(self.path):
            if not self._manifest_file.exists():
                write_json(self._manifest_file, manifest)
            if fault := self.difference(manifest):
                raise InputError(f"{self.path} holds activations that differ in the {fault}. Name another folder.")
            if not self.is_current(manifest):
                keep_replaced(self.path, self._files())
                write_json(self._manifest_file, manifest)
            yield

    def borrow(self, other: "ShardFolder") -> None:
        """Start from another folder's files. Any that is damaged then counts as missing."""
        with locked(self.path):
            for file in other._files():
                link(file, self.path / file.name)

    def missing(self) -> list[int]:
        """The shards still to be written. A damaged one, or another capture's, counts as missing."""
        manifest = self.manifest()
        return [number for number in range(manifest["shards"]) if not self._whole(number, manifest)]

    def write(self, number: int, tensors: Mapping[str, Tensor]) -> None:
        about = {"format": FORMAT, "format_version": str(VERSION), "seal": BLANK_SEAL}
        write_sealed(self._file(number), save(dict(tensors), about | {"part_of": _part_of(self.manifest(), number)}))

    def read(self, number: int, name: str, manifest: Mapping[str, Any]) -> Tensor:
        with safe_open(self._file(number), "pt") as file:
            if file.metadata().get("part_of", "") != _part_of(manifest, number):
                raise Damaged(f"{self.path} has been captured anew. The earlier activations are under replaced/.")
            return file.get_tensor(name)

    def _whole(self, number: int, manifest: Mapping[str, Any]) -> bool:
        if "identity" in manifest and not is_intact(self._file(number)):
            return False
        try:
            self.read(number, "trial", manifest)
        except (FileNotFoundError, SafetensorError, Damaged):
            return False
        return True

    def _file(self, number: int) -> Path:
        return self.path / f"shard-{number:05}.safetensors"

    def _files(self) -> list[Path]:
        return [self._manifest_file, *self.path.glob("shard-*.safetensors")]


def _same_but_for_rounding(held: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """A vector that is read anew on other hardware differs a little. Its activations then replace the old ones."""
    if held["content"] == wanted["content"]:
        return True
    if held.get("plan") != wanted["plan"]:
        return False
    return math.dist(held["sketch"], wanted["sketch"]) <= _ROUNDING * math.hypot(*wanted["sketch"])


def _part_of(manifest: Mapping[str, Any], number: int) -> str:
    """Ties a shard to its place in one capture. A folder with no `identity` has neither this nor checksums."""
    if "identity" not in manifest:
        return ""
    return digest([manifest[key] for key in ("identity", "code", "content", "shards")], number)


class Activations:
    """Stored activations, read one layer at a time. A row is a trial, or with `at="all"` a token, in order."""

    def __init__(self, folder: ShardFolder, layers: list[int] | None = None) -> None:
        manifest = folder.manifest()
        if missing := folder.missing():
            raise InputError(
                f"{len(missing)} of the {manifest['shards']} shards in {folder.path} are missing or damaged. "
                "Capture into the same folder again to complete it."
            )
        self._read = partial(folder.read, manifest=manifest)
        self._shards = range(manifest["shards"])
        self._has_alike = "identity" in manifest
        self.path = folder.path
        self.layers: list[int] = layers or manifest["origin"]["layers"]
        self.origin: dict[str, Any] = manifest["origin"] | {"layers": self.layers}
        owners = [self._read(number, "trial").clone() for number in self._shards]
        self.trial, order = torch.cat(owners).sort(stable=True)  # each row's trial
        self._rows = order.argsort().split([len(some) for some in owners])

    def __len__(self) -> int:
        return len(self.trial)

    def __repr__(self) -> str:
        return f"<Activations in {self.path}: {len(self):,} rows, {len(self.layers)} layers of {self.origin['model']}>"

    def layer(self, layer: int) -> Tensor:
        """`[row, d_model]`."""
        if layer not in self.layers:
            raise InputError(f"There are no activations for layer {layer}, only for {self.layers}.")
        return self._gather(f"layer.{layer}")

    @property
    def embeddings(self) -> Tensor:
        return self._gather("embeddings")

    @property
    def alike(self) -> Tensor | None:
        """A number for each row, equal where the trials differ only in letter case, spacing or punctuation."""
        return self._gather("alike") if self._has_alike else None

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return len(self), len(self.layers), self._read(0, f"layer.{self.layers[0]}").shape[1]

    def _gather(self, name: str) -> Tensor:
        first = self._read(0, name)
        whole = first.new_empty(len(self), *first.shape[1:])
        for number, rows in zip(self._shards, self._rows, strict=True):
            whole[rows] = self._read(number, name)
        return whole


def load_activations(folder: str | Path) -> Activations:
    """Open a folder that `capture(..., out=folder)` completed.

    >>> load_activations("activations").layer(12)  # [row, d_model]; only this layer is read
    """
    return Activations(ShardFolder(Path(folder).expanduser()))
