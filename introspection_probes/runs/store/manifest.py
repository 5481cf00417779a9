"""What a run says of itself, and the folder that this leads to."""

import glob
import hashlib
import re
from itertools import chain, count
from pathlib import Path
from typing import Any

from ...backends.local.models import ModelPool
from ...design.cross_model.settings import CrossModel
from ...design.settings import Settings
from ...errors import InputError
from ...files import digest
from ..study import Study
from .folder import FORMAT_VERSION, RunFolder
from .provenance import hashes, versions

_RUNS = Path("runs")


def describe_run(study: Study, seed: int, settings: Settings, models: ModelPool, plan: str) -> dict[str, Any]:
    first, *others = models.subjects
    model = models.model(first)
    return {
        "format_version": FORMAT_VERSION,
        "experiment": study.experiment,
        "code": study.code and hashlib.sha256(study.code).hexdigest(),
        **first.about,
        "others": [other.about for other in others],
        "kinds": settings.kinds() if isinstance(settings, CrossModel) else None,
        "device": str(model.device),
        "layout": "packed" if model.packed else f"plain rows, because {model.why_not_packed}",
        "seed": seed,
        "plan": plan,
        "stimuli": hashes(settings.stimuli()),
        "versions": versions(),
        "settings": settings.model_dump(mode="json"),
        "sizes": settings.sizes(),
    }


def default_folder(manifest: dict[str, Any], own_trials: str | None) -> RunFolder:
    """The same run finds it again, also with more models. Another run that would get this name takes the next.

    The settings say what one of our experiments does. A user's own is told by a hash of its trials.
    """
    identity = (manifest[key] for key in ("identity", "seed", "settings", "stimuli"))
    first = under_runs(manifest["experiment"], manifest["model"], own_trials, *identity)
    paths = chain([first], (Path(f"{first}-{number}") for number in count(2)))
    return next(folder for folder in map(RunFolder, paths) if _takes(folder, manifest))


def smaller_run(manifest: dict[str, Any]) -> RunFolder | None:
    """The largest of the user's finished runs in a default folder that would grow into this one."""
    pattern = _named(manifest["experiment"], manifest["model"])
    folders = map(RunFolder, sorted(_RUNS.glob(f"{glob.escape(pattern)}-*")))
    finished = [each for each in folders if each.trials_file.exists()]
    own = [each for each in finished if each.path.stat().st_uid == _RUNS.stat().st_uid]
    fitting = [each for each in own if _takes(each, manifest) and each.manifest()["settings"] != manifest["settings"]]
    return max(fitting, key=lambda each: each.trials_file.stat().st_size, default=None)


def _takes(folder: RunFolder, manifest: dict[str, Any]) -> bool:
    try:
        folder.check(manifest)
    except InputError:
        return False
    return True


def under_runs(what: str, model: str, *identity: object) -> Path:
    return _RUNS / f"{_named(what, model)}-{digest(*identity)[:6]}"


def _named(what: str, model: str) -> str:
    name = re.sub(r"[^\w.-]", "_", Path(model).name)
    return f"{what}-{name}"
