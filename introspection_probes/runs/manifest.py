"""What a run says of itself, and the folder that this leads to."""

import re
from itertools import count
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import digest
from ..protocols.panel.settings import Panel
from ..protocols.settings import Settings
from .folder import FORMAT_VERSION, RunFolder
from .provenance import hashes, versions
from .roster import Roster


def describe_run(experiment: str, seed: int, settings: Settings, roster: Roster, plan: str) -> dict[str, Any]:
    first, *others = roster.members
    model = roster.model(first)
    return {
        "format_version": FORMAT_VERSION,
        "experiment": experiment,
        **first.about,
        "others": [other.about for other in others],
        "kinds": settings.kinds() if isinstance(settings, Panel) else None,
        "device": str(model.device),
        "layout": "packed" if model.packed else f"plain rows, because {model.why_not_packed}",
        "seed": seed,
        "plan": plan,
        "stimuli": hashes(settings.stimuli()),
        "versions": versions(),
        "settings": settings.model_dump(mode="json"),
    }


def default_folder(manifest: dict[str, Any]) -> RunFolder:
    """The same run finds it again, also with more models. Another run that would get this name takes the next."""
    identity = (manifest[key] for key in ("fingerprint", "tokenizer", "dtype", "seed", "settings", "stimuli"))
    first = under_runs(manifest["experiment"], manifest["model"], *identity)
    for number in count(1):
        folder = RunFolder(Path(f"{first}{f'-{number}' * (number > 1)}"))
        try:
            folder.check(manifest)
        except InputError:
            continue
        break
    return folder


def under_runs(what: str, model: str, *identity: object) -> Path:
    name = re.sub(r"[^\w.-]", "_", Path(model).name)
    return Path("runs") / f"{what}-{name}-{digest(*identity)[:6]}"
