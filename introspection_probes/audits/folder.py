"""An audit's folder: its plan, what went wrong, and a run folder for each experiment and tone."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import check_same, check_unused, read_manifest, write_json
from .plan import Part, Plan

FORMAT_VERSION = 1
AUDIT_FILE = "audit.json"
_IDENTITY = {"seed": "seed", "fingerprint": "model's weights", "dtype": "dtype", "tokenizer": "tokenizer"}
_NEEDED = ("model", "settings", "parts", "pressure_seconds", "failures")


def run_name(experiment: str, tone: str | None = None) -> str:
    return f"{experiment}-{tone}" if tone else experiment


def read_audit(folder: Path) -> dict[str, Any]:
    manifest = read_manifest(folder / AUDIT_FILE, "an audit", FORMAT_VERSION, _NEEDED)
    if any(Path(name).name != name for name in manifest["parts"]):
        raise InputError(f"{folder / AUDIT_FILE} is damaged: it names an experiment outside its folder.")
    return manifest


def write_audit(folder: Path, manifest: Mapping[str, Any]) -> None:
    write_json(folder / AUDIT_FILE, manifest)


def held_audit(folder: Path, wanted: Mapping[str, Any]) -> dict[str, Any] | None:
    """The manifest of this audit, if the folder has begun it. Anything else there is refused."""
    if not (folder / AUDIT_FILE).exists():
        check_unused(folder, "an audit")
        return None
    check_same(folder, "audit", held := read_audit(folder), wanted, _IDENTITY)
    return held


def new_audit(wanted: Mapping[str, Any], plan: Plan) -> dict[str, Any]:
    planned = {"parts": asdict(plan)["parts"], "pressure_seconds": plan.pressure_seconds}
    return {"format_version": FORMAT_VERSION, **wanted, **planned, "failures": {}}


def plan_of(manifest: Mapping[str, Any]) -> Plan:
    parts = {name: Part(**part) for name, part in manifest["parts"].items()}
    return Plan(manifest["model"], parts, manifest["pressure_seconds"])
