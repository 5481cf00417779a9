"""The run folder. Finished work is stored in whole pieces, and nothing of another run is ever overwritten."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...backends.interface import Row
from ...design.lab import as_table
from ...errors import InputError, first_line
from ...files import (
    check_same,
    check_unused,
    digest,
    keep_replaced,
    link,
    locked,
    new_file,
    read_manifest,
    write_json,
    write_sealed,
)
from ...seals import BLANK_SEAL, Damaged, is_intact, seal_holds

FORMAT_VERSION = 1
# What makes two runs the same run. The device and library versions change only the rounding.
_IDENTITY = {
    "experiment": "experiment",
    "seed": "seed",
    "fingerprint": "model's weights",
    "dtype": "dtype",
    "stimuli": "stimuli",
    "tokenizer": "prompts or tokenizer",
    "plan": "its trials' prompts, answers or interventions",
}
_NEEDED = ("experiment", "model", "settings", "revision", "dtype", "device", "layout", "seed", "versions")
_GROWING = ("others", "kinds", "plan", "code", "settings", "sizes")  # with more models or items, or edited code


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "manifest.json"
        self.trials_file = path / "trials.parquet"
        self.summary_file = path / "summary.json"
        self.report_file = path / "report.html"
        self._pieces = path / "pieces"

    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.manifest_file, "a run folder", FORMAT_VERSION, _NEEDED)

    def check(self, wanted: Mapping[str, Any]) -> None:
        """Refuse a folder that holds anything but this run, or this run with fewer models or items.

        `wanted` is its manifest, or as much as is known yet.
        """
        if not self.manifest_file.exists():
            check_unused(self.path, "a run")
            return
        held = self.manifest()
        exact = "identity" in held  # without that, none of its trials is used again
        there = {_identity(other, exact): other for other in held.get("others", ())}
        here = {_identity(other, exact): other for other in wanted.get("others", ())}
        raised = self._raised_sizes(held, wanted)
        if raised or list(there) != list(here) or not exact:  # other sizes or models give the dry run other trials
            wanted = {key: value for key, value in wanted.items() if key != "plan"}
        check_same(self.path, "run", held | {"settings": held["settings"] | raised}, wanted, _IDENTITY)
        missing = [other["model"] for key, other in there.items() if key not in here]
        if missing and "others" in wanted and self.trials_file.exists():
            raise InputError(
                f"{self.path} also holds the trials of {missing[0]}, which would be lost. "
                "Give that model again, as it was then, or name another folder."
            )

    def _raised_sizes(self, held: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, int]:
        """A smaller one is refused, also while a larger run is only begun: its trials would be lost."""
        raised = {}
        for name in wanted.get("sizes", ()):
            size = wanted["settings"].get(name)
            finished = held["settings"].get(name)
            if size is None or finished is None:
                continue
            begun = held.get("growing", {}).get(name, finished)
            if size < begun:
                raise InputError(
                    f"{self.path} holds a larger run, which differs in {name}: {begun} there, {size} here. "
                    "Name another folder."
                )
            if size > finished:
                raised[name] = size
        return raised

    def _start_from(self, smaller: "RunFolder") -> None:
        """Take over another folder's trials, and the vectors and checkpoints that they rest on."""
        link(smaller.trials_file, self._pieces / smaller.trials_file.name)
        for pattern in ("vectors*.safetensors", "training/*.safetensors"):
            for file in smaller.path.glob(pattern):
                link(file, self.path / file.relative_to(smaller.path))

    @contextmanager
    def claimed(
        self, manifest: dict[str, Any], code: bytes | None, smaller: "RunFolder | None" = None
    ) -> Iterator[None]:
        """Hold the folder for this run. If it is new, it starts with the trials of any `smaller` run."""
        self.check(manifest)
        with locked(self.path, ["code", "pieces", "training"]):
            self.check(manifest)  # another run may have finished here in the meantime
            is_new = not self.manifest_file.exists()
            is_unidentified = not is_new and "identity" not in self.manifest()
            if is_unidentified:
                self._set_aside()
            if is_new or is_unidentified:
                self._describe(manifest, code)
            elif raised := self._raised_sizes(self.manifest(), manifest):
                write_json(self.manifest_file, self.manifest() | {"growing": raised})
            if is_new and smaller:
                self._start_from(smaller)
            yield

    def stored(self) -> dict[str, Row]:
        """Every finished trial, by id. A damaged file holds none, and its trials are run again."""
        files = filter(is_intact, [self.trials_file, *sorted(self._pieces.glob("*.parquet"))])
        return {row["id"]: row for file in files for row in pq.read_table(file).to_pylist()}

    def add_piece(self, rows: list[Row]) -> None:
        self._pieces.mkdir(exist_ok=True)
        _write_table(self._pieces / f"{rows[0]['id']}.parquet", as_table(rows))

    def finish(self, table: pd.DataFrame, manifest: Mapping[str, Any], code: bytes | None, keep_pieces: bool) -> None:
        held = self.manifest()
        held.pop("growing", None)
        if self._would_lose_trials(table):
            keep_replaced(self.path, self._files())
        _write_table(self.trials_file, table)
        self._describe(held | {key: manifest[key] for key in _GROWING}, code)
        if self._pieces.exists() and not keep_pieces:
            shutil.rmtree(self._pieces)

    def trials(self) -> pd.DataFrame:
        if not self.trials_file.exists():
            raise InputError(f"The run in {self.path} is not finished. Give the same command again to resume it.")
        try:
            if seal_holds(self.trials_file.read_bytes()) is False:
                raise OSError("its checksum does not match")
            return pd.read_parquet(self.trials_file)
        except (OSError, pa.ArrowException) as error:
            raise Damaged(
                f"{self.trials_file} is damaged ({first_line(error)}). Run the same command again."
            ) from error

    def _describe(self, manifest: Mapping[str, Any], code: bytes | None) -> None:
        write_json(self.manifest_file, manifest)
        if code is not None:
            name = manifest["experiment"]
            with new_file(self.path / "code" / (name if name.lower().endswith(".py") else f"{name}.py"), True) as draft:
                draft.write_bytes(code)

    def _files(self) -> list[Path]:
        """Those that a later run could write again. Activations and checkpoints are named by their content."""
        patterns = ("[!.]*", "code/*", "grades/*")
        return [file for pattern in patterns for file in self.path.glob(pattern) if file.is_file()]

    def _set_aside(self) -> None:
        """Nothing shows which model made these files, so the run begins again."""
        pieces = list(self._pieces.glob("*.parquet"))
        keep_replaced(self.path, [*self._files(), *pieces])
        for file in (self.trials_file, self.summary_file, self.report_file, *pieces):
            file.unlink(missing_ok=True)

    def _would_lose_trials(self, table: pd.DataFrame) -> bool:
        if not is_intact(self.trials_file):
            return self.trials_file.exists()
        held = pq.read_table(self.trials_file, columns=["id", "twin"]).to_pandas()
        return not held["id"][held["twin"].notna()].isin(table["id"]).all()


def _identity(other: Mapping[str, Any], exact: bool) -> str:
    """A model is the same under whatever name."""
    return digest(other["identity"] if exact else [other[key] for key in ("fingerprint", "dtype", "tokenizer")])


def _write_table(path: Path, table: pd.DataFrame) -> None:
    content = pa.BufferOutputStream()
    columns = pa.Table.from_pandas(table, preserve_index=False)
    with pq.ParquetWriter(content, columns.schema, compression="zstd") as writer:
        writer.write_table(columns)
        writer.add_key_value_metadata({"seal": BLANK_SEAL})
    write_sealed(path, content.getvalue().to_pybytes())
