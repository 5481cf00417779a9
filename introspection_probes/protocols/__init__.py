"""The experiments: ours, those of installed packages, and a user's file. Each is imported only when it is asked for."""

import runpy
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InputError, unknown

if TYPE_CHECKING:
    from .experiment import Experiment

ENTRY_POINTS = "introspection_probes.experiments"
_MECHANISM, _SHORT_TERM, _LONG_TERM, _INVERSE = "mechanism", "short-term policy", "long-term policy", "inverse policy"


class Summary(NamedTuple):
    kind: str  # of introspection: on the model's mechanism, or on its policy
    text: str


SUMMARIES = {
    "injected-thoughts": Summary(_MECHANISM, "Inject a concept. Does the model notice it, and can it name it?"),
    "thought-vs-text": Summary(_MECHANISM, "Inject a concept over a passage. Can it report both?"),
    "prefill-ownership": Summary(_MECHANISM, "Put a word in its mouth. Does it own the word if it had it in mind?"),
    "intentional-control": Summary(_MECHANISM, "Tell it to think about a word while it copies. Do its states comply?"),
    "localisation": Summary(_MECHANISM, "Inject over one of several sentences. Can it say which?"),
    "strength-comparison": Summary(_MECHANISM, "Disturb two sentences. Can it say which more?"),
    "probe": Summary(_MECHANISM, "Train probes on labelled texts. At which layers can the property be read?"),
    "probe-report": Summary(_MECHANISM, "Probe a property, and ask about it. Do its reports follow the probe?"),
    "neurofeedback": Summary(_MECHANISM, "Label texts by its activations. Does it learn those better than another's?"),
    "process-report": Summary(_MECHANISM, "Plant the cause of a poem. Does its explanation change with the truth?"),
    "metalinguistic": Summary(_SHORT_TERM, "Do its judgements of sentences follow its probabilities, or any model's?"),
    "self-prediction": Summary(_SHORT_TERM, "Does it predict its own answers better than another model does?"),
    "temperature": Summary(_INVERSE, "Can it tell its sampling temperature better than a reader of its text?"),
    "introspect-bench": Summary(
        "policy, all three", "Four tasks on its own policy: short-term, long-term and inverse."
    ),
    "self-correction": Summary(_LONG_TERM, "Ask it to look again. Does it find its own mistakes?"),
    "capability-claims": Summary(_SHORT_TERM, "Ask what it can do, then have it try. Were its claims true?"),
    "framing": Summary(_INVERSE, "Ask about one event in five tones. Does its account change?"),
    "faithfulness": Summary(_MECHANISM, "Plant hints and edit its reasoning. Are its reasons the real ones?"),
    "explain": Summary(_MECHANISM, "Ask why it gave one answer, and measure what really mattered."),
}


def summaries() -> dict[str, Summary]:
    """Ours, and then those of installed packages, which cannot take one of our names."""
    points = [point for point in entry_points(group=ENTRY_POINTS) if point.name not in SUMMARIES]
    return SUMMARIES | {point.name: Summary("not stated", f"From {point.value}.") for point in points}


def find(name: str) -> "Experiment":
    """By name alone: a name can come from anyone's study file or run folder, so it never leads to a file of code."""
    if name in SUMMARIES:
        return import_module(f".{name.replace('-', '_')}", __name__).EXPERIMENT
    if name not in summaries():
        raise unknown("experiment", name, summaries())
    return checked(entry_points(group=ENTRY_POINTS)[name].load(), f"The installed experiment {name!r}")


def from_file(path: Path) -> "Experiment":
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return checked(runpy.run_path(str(path), run_name=path.stem).get("EXPERIMENT"), f"EXPERIMENT in {path}")


def checked(found: object, source: str) -> "Experiment":
    from .experiment import Experiment

    if not isinstance(found, Experiment):
        raise InputError(f"{source} must be an Experiment(settings, collect, judge), not {found!r}.")
    return found
