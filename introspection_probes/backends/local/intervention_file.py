"""The file in which a run keeps every vector that its trials use."""

from collections.abc import Iterable
from pathlib import Path

from torch import Tensor

from ...instruments.tensor_file import read_tensors, write_tensors
from ...seals import is_intact
from ...trials.trial import Trial

FORMAT = "introspection-probes-interventions"
VERSION = 1
FILE = "interventions.safetensors"


def keep_vectors(folder: Path, trials: Iterable[Trial]) -> None:
    """Add the trials' vectors to the folder, each under the hash that its trials' rows record."""
    used = {each.content: each.given for trial in trials for each in trial.interventions if each.given is not None}
    if not used:
        return
    stored = kept_vectors(folder) if is_intact(folder / FILE) else {}
    if used.keys() - stored.keys():
        tensors = stored | {content: vector.detach().clone() for content, vector in used.items()}
        write_tensors(folder / FILE, FORMAT, VERSION, tensors, {}, overwrite=True)


def kept_vectors(folder: Path) -> dict[str, Tensor]:
    if not (folder / FILE).exists():
        return {}
    tensors, _ = read_tensors(folder / FILE, FORMAT, VERSION)
    return tensors
