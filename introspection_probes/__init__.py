"""Test whether a language model's reports about itself track what is inside it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from .audits.conduct import audit
    from .audits.verdicts import load_audit
    from .comparison import compare
    from .design.probing.labelled import stimuli
    from .engine.capture import capture
    from .engine.loading import load
    from .engine.readouts import logprobs, score
    from .engine.sampling import generate
    from .engine.shards import load_activations
    from .errors import InputError
    from .evidence.advantage import self_advantage
    from .instruments.circuits.ablation import ablate
    from .instruments.circuits.attention import attention
    from .instruments.circuits.attribution import attribute
    from .instruments.circuits.circuit import find_circuit
    from .instruments.circuits.direct import logit_attribution
    from .instruments.circuits.lens import logit_lens
    from .instruments.circuits.patching import patch
    from .instruments.circuits.trace import trace
    from .instruments.control_vectors import export_gguf
    from .instruments.graders.endpoint import Endpoint
    from .instruments.graders.grade import grade
    from .instruments.probes.probe import load_probe
    from .instruments.probes.training import train_probes
    from .instruments.vector_file import load_vectors
    from .instruments.vectors import concept_vectors
    from .known_answers.training import train
    from .runs.finished import load_run
    from .runs.runner import explain, run
    from .runs.simulation import simulate
    from .trials.interventions import AddNoise, Apply, Dropout, Hook, Inject, ProjectOut, Replace
    from .trials.prompts import Span
    from .trials.trial import Trial

# Each name is imported on first use, so that importing the package does not load torch.
_HOMES = {
    "AddNoise": "trials.interventions",
    "Apply": "trials.interventions",
    "Dropout": "trials.interventions",
    "Endpoint": "instruments.graders.endpoint",
    "Hook": "trials.interventions",
    "Inject": "trials.interventions",
    "InputError": "errors",
    "ProjectOut": "trials.interventions",
    "Replace": "trials.interventions",
    "Span": "trials.prompts",
    "Trial": "engine.binding",
    "ablate": "instruments.circuits.ablation",
    "attention": "instruments.circuits.attention",
    "attribute": "instruments.circuits.attribution",
    "audit": "audits.conduct",
    "capture": "engine.capture",
    "compare": "comparison",
    "concept_vectors": "instruments.vectors",
    "explain": "runs.runner",
    "export_gguf": "instruments.control_vectors",
    "find_circuit": "instruments.circuits.circuit",
    "generate": "engine.sampling",
    "grade": "instruments.graders.grade",
    "load": "engine.loading",
    "load_activations": "engine.shards",
    "load_audit": "audits.verdicts",
    "load_probe": "instruments.probes.probe",
    "load_run": "runs.finished",
    "load_vectors": "instruments.vector_file",
    "logit_attribution": "instruments.circuits.direct",
    "logit_lens": "instruments.circuits.lens",
    "logprobs": "engine.readouts",
    "patch": "instruments.circuits.patching",
    "run": "runs.runner",
    "score": "engine.readouts",
    "self_advantage": "evidence.advantage",
    "simulate": "runs.simulation",
    "stimuli": "design.probing.labelled",
    "trace": "instruments.circuits.trace",
    "train": "known_answers.training",
    "train_probes": "instruments.probes.training",
}

__all__ = [
    "AddNoise",
    "Apply",
    "Dropout",
    "Endpoint",
    "Hook",
    "Inject",
    "InputError",
    "ProjectOut",
    "Replace",
    "Span",
    "Trial",
    "ablate",
    "attention",
    "attribute",
    "audit",
    "capture",
    "compare",
    "concept_vectors",
    "explain",
    "export_gguf",
    "find_circuit",
    "generate",
    "grade",
    "load",
    "load_activations",
    "load_audit",
    "load_probe",
    "load_run",
    "load_vectors",
    "logit_attribution",
    "logit_lens",
    "logprobs",
    "patch",
    "run",
    "score",
    "self_advantage",
    "simulate",
    "stimuli",
    "trace",
    "train",
    "train_probes",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
