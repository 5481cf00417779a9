"""Test whether a language model's reports about itself track what is inside it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .engine.capture import capture
    from .engine.interventions import AddNoise, Apply, Inject, ProjectOut, Replace
    from .engine.loading import load
    from .engine.prompts import Span
    from .engine.readouts import logprobs, score
    from .engine.sampling import generate
    from .engine.shards import load_activations
    from .engine.trials import Trial
    from .errors import InputError
    from .instruments.control_vectors import export_gguf
    from .instruments.judges.endpoint import Endpoint
    from .instruments.judges.grade import grade
    from .instruments.probes.probe import load_probe
    from .instruments.probes.training import train_probes
    from .instruments.vector_file import load_vectors
    from .instruments.vectors import concept_vectors
    from .protocols.labelled import stimuli
    from .runs.runner import load_run, run
    from .runs.training import train

# Each name is imported on first use, so that importing the package does not load torch.
_HOMES = {
    "AddNoise": "engine.interventions",
    "Apply": "engine.interventions",
    "Endpoint": "instruments.judges.endpoint",
    "Inject": "engine.interventions",
    "InputError": "errors",
    "ProjectOut": "engine.interventions",
    "Replace": "engine.interventions",
    "Span": "engine.prompts",
    "Trial": "engine.trials",
    "capture": "engine.capture",
    "concept_vectors": "instruments.vectors",
    "export_gguf": "instruments.control_vectors",
    "generate": "engine.sampling",
    "grade": "instruments.judges.grade",
    "load": "engine.loading",
    "load_activations": "engine.shards",
    "load_probe": "instruments.probes.probe",
    "load_run": "runs.runner",
    "load_vectors": "instruments.vector_file",
    "logprobs": "engine.readouts",
    "run": "runs.runner",
    "score": "engine.readouts",
    "stimuli": "protocols.labelled",
    "train": "runs.training",
    "train_probes": "instruments.probes.training",
}

__all__ = [
    "AddNoise",
    "Apply",
    "Endpoint",
    "Inject",
    "InputError",
    "ProjectOut",
    "Replace",
    "Span",
    "Trial",
    "capture",
    "concept_vectors",
    "export_gguf",
    "generate",
    "grade",
    "load",
    "load_activations",
    "load_probe",
    "load_run",
    "load_vectors",
    "logprobs",
    "run",
    "score",
    "stimuli",
    "train",
    "train_probes",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
