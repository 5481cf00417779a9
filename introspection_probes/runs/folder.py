"""The run folder. Finished work is stored in whole pieces, and nothing of another run is ever overwritten."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError, first_line
from ..files import atomically, check_same, check_unused, locked, read_manifest, write_json
from .records import Record

FORMAT_VERSION = 1
# What makes two runs the same run. The device and library versions change only the rounding.
_IDENTITY = {
    "experiment": "experiment",
    "seed": "seed",
    "fingerprint": "model's weights",
    "dtype": "dtype",
    "stimuli": "stimuli",
    "tokenizer": "prompts or tokenizer",
    "plan": "prompts or tokenizer",
}
_GROWING = ("others", "kinds", "plan")  # what changes in a manifest when models are added


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file, self.trials_file = path / "manifest.json", path / "trials.parquet"
        self.summary_file, self.report_file = path / "summary.json", path / "report.html"
        self._pieces = path / "pieces"

    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.manifest_file, "a run folder", FORMAT_VERSION, ("experiment", "model", "settings"))

    def check(self, wanted: Mapping[str, Any]) -> None:
        """Refuse a folder that holds anything but this run, or this run with fewer models.

        `wanted` is its manifest, or as much as is known yet.
        """
        if not self.manifest_file.exists():
            check_unused(self.path, "a run")
            return
        held = self.manifest()
        there, here = ({_identity(other): other for other in each.get("others", ())} for each in (held, wanted))
        if there.keys() != here.keys():  # more models bring more trials
            wanted = {key: value for key, value in wanted.items() if key != "plan"}
        check_same(self.path, "run", held, wanted, _IDENTITY)
        missing = [other["model"] for key, other in there.items() if key not in here]
        if missing and "others" in wanted and self.trials_file.exists():
            raise InputError(
                f"{self.path} also holds the trials of {missing[0]}, which would be lost. "
                "Give that model again, as it was then, or name another folder."
            )

    @contextmanager
    def claimed(self, manifest: dict[str, Any]) -> Iterator[None]:
        self.check(manifest)
        with locked(self.path):
            self.check(manifest)  # another run may have finished here in the meantime
            if not self.manifest_file.exists():
                write_json(self.manifest_file, manifest)
            yield

    def stored(self) -> dict[str, Record]:
        """Every finished trial, by id. A damaged file holds none, and its trials are run again."""
        records: dict[str, Record] = {}
        for file in [self.trials_file, *sorted(self._pieces.glob("*.parquet"))]:
            try:
                records |= {record["id"]: record for record in pq.read_table(file).to_pylist()}
            except (OSError, pa.ArrowException):
                continue
        return records

    def add_piece(self, records: list[Record]) -> None:
        self._pieces.mkdir(exist_ok=True)
        _write_table(self._pieces / f"{records[0]['id']}.parquet", as_table(records))

    def finish(self, table: pd.DataFrame, manifest: Mapping[str, Any], keep_pieces: bool) -> None:
        _write_table(self.trials_file, table)
        write_json(self.manifest_file, self.manifest() | {key: manifest[key] for key in _GROWING})
        if self._pieces.exists() and not keep_pieces:
            shutil.rmtree(self._pieces)

    def trials(self) -> pd.DataFrame:
        if not self.trials_file.exists():
            raise InputError(f"The run in {self.path} is not finished. Give the same command again to resume it.")
        try:
            return pd.read_parquet(self.trials_file)
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"{self.trials_file} is damaged ({first_line(error)}). Run the same command again."
            ) from error


def _identity(other: Mapping[str, Any]) -> tuple[str, ...]:
    """A model is the same if its weights and its tokenizer are, under whatever name."""
    return other["fingerprint"], other["dtype"], other["tokenizer"]


def as_table(records: list[Record]) -> pd.DataFrame:
    """Whole numbers stay whole where some rows lack them."""
    names = dict.fromkeys(name for record in records for name in record)
    table = pa.table({name: [record.get(name) for record in records] for name in names})
    return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


def _write_table(path: Path, table: pd.DataFrame) -> None:
    with atomically(path) as draft:
        table.to_parquet(draft, index=False, compression="zstd")
