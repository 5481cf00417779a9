"""Reading text and settings, and writing files and folders whole or not at all."""

import errno
import json
import logging
import os
import re
import shutil
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import Any

from .errors import InputError, excerpt
from .seals import sealed

MOST_BYTES = 10_000_000
_FORMULA = re.compile(r"\s*[=+\-@]")
_MANIFEST_TYPES: dict[str, type] = {
    **dict.fromkeys(["experiment", "model", "fingerprint", "dtype", "judge"], str),
    **dict.fromkeys(["settings", "identity", "stimuli", "versions", "origin", "parts", "failures"], dict),
    **dict.fromkeys(["answers", "unfit"], dict),
    **dict.fromkeys(["others", "unpressed"], list),
    **dict.fromkeys(["seed", "shards"], int),
}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def digest(*parts: object) -> str:
    """A name for some content, the same in every process."""
    return blake2b(json.dumps(parts, sort_keys=True, default=repr).encode(), digest_size=10).hexdigest()


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Gives a path to write to. It takes the place of `path` only once it is complete and on disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        cure = "What was finished is kept: make room, and give the same command again"
        raise OSError(error.errno, f"There is no room to write {path}: {os.strerror(error.errno)}. {cure}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_sealed(path: Path, content: bytes) -> None:
    """`content` holds a blank seal in its metadata."""
    with atomically(path) as draft, draft.open("wb") as file:
        file.writelines(sealed(content))


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, "utf-8")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False, ensure_ascii=False) + "\n")


def write_csv(path: Path, frame: Any) -> None:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = frame.map(inert).rename(columns=inert)
    with atomically(path) as draft:
        safe.to_csv(draft, index=False, float_format="%.5g", encoding="utf-8-sig")


def check_writable(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Name another file, or ask to overwrite it.")


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[Path]:
    path = path.expanduser()
    check_writable(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomically(path) as draft:
        yield draft


def check_unused(folder: Path, contents: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for {contents}.")
    if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(f"{folder} holds files that are not {contents}. Name a new or empty folder.")


def check_same(
    folder: Path, noun: str, held: Mapping[str, Any], wanted: Mapping[str, Any], compared: Mapping[str, str]
) -> None:
    """Refuse a folder whose manifest differs in a setting, in its model, or in a key of `compared`, which names it."""
    exact = "identity" in held and "identity" in wanted
    keys = [key for key in compared if key in wanted and not (exact and key == "fingerprint")]
    pairs = [(key, compared[key], held.get(key), wanted[key]) for key in keys]
    pairs[1:1] = [("", name, held["settings"].get(name), value) for name, value in wanted["settings"].items()]
    for key, label, there, here in pairs:
        if there != here:
            if key == "fingerprint":
                there = held["model"]
                here = wanted["model"]
            if not key and isinstance(there, dict) and isinstance(here, dict):  # two sets of wordings begin alike
                kind = next(kind for kind in here | there if there.get(kind, ...) != here.get(kind, ...))
                label = f"{label}.{kind}"
                there = there.get(kind)
                here = here.get(kind)
            raise InputError(
                f"{folder} holds another {noun}, which differs in {label}: "
                f"{excerpt(str(there), 40)} there, {excerpt(str(here), 40)} here. Name another folder."
            )
    if exact and (part := differing_part(held["identity"], wanted["identity"])):
        raise InputError(f"{folder} holds another {noun}, which differs in {part}. Name another folder.")


def differing_part(there: Mapping[str, str], here: Mapping[str, str]) -> str | None:
    """Of two models' identities."""
    return next((f"model's {part}" for part in here if there.get(part) != here[part]), None)


def keep_replaced(folder: Path, files: Iterable[Path]) -> None:
    """Files that are about to be replaced stay, under replaced/N. They keep their places within the folder."""
    kept = next(path for number in count(1) if not (path := folder / "replaced" / str(number)).exists())
    for file in files:
        if file.is_file():
            link(file, kept / file.relative_to(folder))
    if kept.exists():
        logging.getLogger(__name__).warning("Earlier results give way to new ones. They are kept in %s.", kept)


def link(file: Path, path: Path) -> None:
    """A stored file is only ever replaced whole, so two places can share one copy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomically(path) as draft:
        try:
            os.link(file, draft)
        except OSError:  # another disk, or one without hard links
            shutil.copyfile(file, draft)


@contextmanager
def locked(folder: Path, subfolders: Iterable[str] = ()) -> Iterator[None]:
    """Make the folder and hold it. The lock goes with the process, so a killed one leaves none behind.

    A process that was killed in mid-write does leave a draft. Those in the folder, and anywhere under `subfolders`, go.
    """
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is working in {folder}. Wait for it, or name another folder.") from None
    with lock:
        for place in ("", *(f"{name}/**/" for name in ("replaced", *subfolders))):
            for draft in folder.glob(f"{place}.*.draft"):
                draft.unlink()
        yield


def check_version(path: Path, found: object, version: int) -> None:
    if str(found) != str(version):
        raise InputError(
            f"{path} has format version {found}, and this release reads {version}. Upgrade introspection-probes."
        )


def read_manifest(path: Path, kind: str, version: int, needed: Iterable[str] = ()) -> dict[str, Any]:
    try:
        manifest = json.loads(path.read_text("utf-8"))
        found = manifest["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path.parent} is not {kind}: it has no readable {path.name}.") from error
    check_version(path.parent, found, version)
    if missing := [key for key in needed if key not in manifest]:
        raise InputError(f"{path} is damaged: it lacks {missing[0]!r}.")
    for key, kind_of_value in _MANIFEST_TYPES.items():
        if key in manifest and not isinstance(manifest[key], kind_of_value):
            raise InputError(f"{path} is damaged: its {key!r} is {excerpt(json.dumps(manifest[key]))}.")
    return manifest


def check_size(path: Path, most: int) -> None:
    if not path.is_file():
        raise InputError(f"Cannot read {path}: {'it is a folder' if path.is_dir() else 'there is no such file'}.")
    if path.stat().st_size > most:
        raise InputError(f"{path} is larger than {most // 10**6:,} MB, the limit for such a file.")


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    check_size(path, most)
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text or CSV, in UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path} holds the control character '\\x00'. Save it as plain text, in UTF-8.")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
