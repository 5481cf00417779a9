"""A study: an experiment with its model and settings, from a name, a TOML file, or the user's own code."""

import inspect
import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import experiments
from ..errors import InputError, unknown
from ..files import read_toml

if TYPE_CHECKING:
    from ..design.experiment import Experiment
    from ..design.settings import Settings

OWN = "custom"  # the name of an experiment that is given as an object
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_KEYS = {"experiment": str, "model": str, "seed": int, "load": dict, "settings": dict}
# A study file may come from anyone, so it cannot ask for remote code or pickled weights.
_LOAD_OPTIONS = ("dtype", "device", "device_map", "revision", "memory_gb")


@dataclass(frozen=True)
class Study:
    experiment: str
    model: str | list[str] = DEFAULT_MODEL
    seed: int = 0
    load: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    folder: Path = Path()  # where its relative paths start
    own: "Experiment | None" = None
    source: bytes | None = None  # of the file that `own` came from

    @property
    def is_ours(self) -> bool:
        return self.experiment in experiments.shipped()

    @cached_property
    def code(self) -> bytes | None:
        """Of a user's experiment: its file, or else its settings and functions. The rest of a script may be private."""
        if self.is_ours or self.source is not None:
            return self.source
        parts = []
        definitions: list[Any] = [self.definition.settings, self.definition.collect, self.definition.judge]
        for part in filter(None, definitions):
            try:
                parts.append(textwrap.dedent(inspect.getsource(part)))
            except (OSError, TypeError):  # typed at a prompt, or not a function
                parts.append(f"# Python keeps no source for {getattr(part, '__qualname__', type(part).__name__)}.\n")
        return "\n\n".join(parts).encode()

    def parsed(self, given: Mapping[str, Any]) -> "Settings":
        """Whatever is given takes the place of the study's own settings."""
        own = {name: value for name, value in self.settings.items() if name not in given}
        return self.definition.settings.parse(own | dict(given), dict.fromkeys(own, self.folder))

    @property
    def definition(self) -> "Experiment":
        if self.own is None and (self.experiment == OWN or self.experiment.lower().endswith(".py")):
            raise InputError(
                f"The experiment {self.experiment!r} is someone's own code, which runs only if you name it yourself: "
                "`introspect run FILE.py`, `introspect report DIR --experiment FILE.py`, or `load_run(folder, "
                "experiment)`."
            )
        return self.own or experiments.find(self.experiment)


def read_study(source: "str | Path | Experiment") -> Study:
    if not isinstance(source, str | Path):
        return Study(OWN, own=experiments.checked(source, "What is run"))
    path = Path(source)
    if path.name == "__init__.py":
        return _package(path.expanduser().resolve().parent)
    if path.suffix.lower() == ".py":
        return Study(path.name, own=experiments.from_file(path.expanduser()), source=path.expanduser().read_bytes())
    if path.suffix.lower() != ".toml":
        if (path / "__init__.py").is_file() and str(source) not in experiments.available():
            raise InputError(f"{path} is a folder of code. To run it, name its file {path / '__init__.py'}.")
        return Study(str(source))
    content = read_toml(path)
    for key, value in content.items():
        if key not in _KEYS:
            raise InputError(f"{path}: {unknown('key', key, _KEYS)} The experiment's own settings go under [settings].")
        several = key == "model" and isinstance(value, list)
        if any(type(each) is not _KEYS[key] for each in (value if several else [value])):
            raise InputError(f"{path}: {key} must be of type {_KEYS[key].__name__}, not {value!r}.")
    for key in content.get("load", {}):
        if key not in _LOAD_OPTIONS:
            raise InputError(f"{path}: {unknown('load option', key, _LOAD_OPTIONS)}")
    if "experiment" not in content:
        raise InputError(f'{path} does not name its experiment. Add a line such as experiment = "injected-thoughts".')
    if "model" in content:
        names = [content["model"]] if isinstance(content["model"], str) else content["model"]
        content["model"] = [str(path.parent / name) if (path.parent / name).is_dir() else name for name in names]
    return Study(**content, folder=path.parent)


def _package(folder: Path) -> Study:
    """An experiment in several files, such as a copy of one of ours. The run keeps them all as one text."""
    own = experiments.from_file(folder / "__init__.py")
    sources = [f"# {file.name}\n".encode() + file.read_bytes() for file in sorted(folder.glob("*.py"))]
    return Study(f"{folder.name}.py", own=own, source=b"\n\n".join(sources))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value is TOML where it can be read so, and otherwise text."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as layers=14,18; got {assignment!r}.")
        if key in ("model", "seed", "out", "dtype", "device", "revision"):
            raise InputError(f"{key} is not a setting of the experiment. Give it as --{key} {text}.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        settings[key.strip().replace("-", "_")] = value
    return settings
