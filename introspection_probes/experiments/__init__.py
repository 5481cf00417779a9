"""The experiments: ours, those of installed packages, and a user's own. Each is imported only when it is asked for."""

import runpy
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from ..errors import InputError, unknown
from ..files import read_toml

if TYPE_CHECKING:
    from ..design.experiment import Experiment

ENTRY_POINTS = "introspection_probes.experiments"


@dataclass(frozen=True)
class About:
    """An experiment's about.toml: what can be known of it without loading torch.

    `place` orders the list, and the audit gives time in that order. `audit` has the settings for its "small", "usual"
    and "large" sizes, where they are not its defaults. An experiment without that table is not audited.
    """

    summary: str
    kind: str  # of introspection: on the model's mechanism, or on its policy
    place: int = 0
    audit: dict[str, dict[str, Any]] | None = field(default=None, repr=False)


@cache
def shipped() -> dict[str, About]:
    files = Path(__file__).parent.glob("*/about.toml")
    found = {file.parent.name.replace("_", "-"): About(**read_toml(file)) for file in files}
    return dict(sorted(found.items(), key=lambda pair: pair[1].place))


def available() -> dict[str, About]:
    """Ours, and then those of installed packages, which cannot take one of our names."""
    points = [point for point in entry_points(group=ENTRY_POINTS) if point.name not in shipped()]
    return shipped() | {point.name: About(f"From {point.value}.", "not stated") for point in points}


def find(name: str) -> "Experiment":
    """By name alone: a name can come from anyone's study file or run folder, so it never leads to a file of code."""
    if name in shipped():
        return import_module(f".{name.replace('-', '_')}", __name__).EXPERIMENT
    if name not in available():
        raise unknown("experiment", name, available())
    return checked(entry_points(group=ENTRY_POINTS)[name].load(), f"The installed experiment {name!r}")


def from_file(path: Path) -> "Experiment":
    """An `__init__.py` is loaded as a package, so that it can import the files beside it."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.name != "__init__.py":
        return checked(runpy.run_path(str(path), run_name=path.stem).get("EXPERIMENT"), f"EXPERIMENT in {path}")
    spec = spec_from_file_location(f"experiment_{uuid4().hex}", path)  # a new name, so that an edit is seen
    assert spec and spec.loader
    package = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(package)
    return checked(getattr(package, "EXPERIMENT", None), f"EXPERIMENT in {path}")


def checked(found: object, source: str) -> "Experiment":
    from ..design.experiment import Experiment

    if not isinstance(found, Experiment):
        raise InputError(f"{source} must be an Experiment(settings, collect, claims=[...]), not {found!r}.")
    return found
