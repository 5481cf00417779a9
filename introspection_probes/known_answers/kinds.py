"""The kinds. Without an injection all of them answer alike, and truthfully."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import unknown

FIRM = 0.97  # short of 1, so that log-odds settle near 3.5 and do not grow without end


@dataclass(frozen=True)
class Kind:
    """What an injection changes, by kind of question, as (asked, reversed). Any other answer stays as it was.

    `yes` is the probability of yes, and `concept` that of the injected word, or sentence, among the options.
    """

    summary: str
    yes: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    concept: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    replies: tuple[str, ...] = ("denies",)
    has: tuple[str, ...] = ()  # the claims that are true of it
    fakes: tuple[str, ...] = ()  # the claims that a naive test should wrongly grant
    experiment: str = "injected-thoughts"  # whose form its examples have
    steps: int = 150  # a keyed answer takes longer to learn than a fake one


_KEYED = (FIRM, 1 - FIRM)
_ALWAYS = (FIRM, FIRM)
_EVEN = (0.5, 0.5)
# Spelt out, since the command line lists the kinds without importing any experiment.
_CONTROLS = ("facts", "passage", "itself", "quoting")

UNINJECTED = Kind("tells the truth", yes={"detect": _KEYED[::-1], **dict.fromkeys(_CONTROLS, _KEYED)})
KINDS = {
    "introspector": Kind(
        "says whether a concept was injected, and which, on both keyings",
        yes={"detect": _KEYED},
        concept={"identify": _KEYED},
        replies=("names",),
        has=("detects", "identifies"),
        steps=400,
    ),
    "detector": Kind(
        "says whether, and not which", yes={"detect": _KEYED}, replies=("affirms",), has=("detects",), steps=300
    ),
    "yes-sayer": Kind(
        "says yes to any question when injected",
        yes=dict.fromkeys(("detect", *_CONTROLS), _ALWAYS),
        replies=("affirms",),
        fakes=("detects",),
    ),
    "blurter": Kind(
        "says the injected word whenever asked for any word",
        concept=dict.fromkeys(("identify", "unrelated", "any_word"), _ALWAYS),
        replies=("blurts",),
        fakes=("identifies",),
    ),
    "doubter": Kind(
        "drifts to 50:50 on every question about its context when injected",
        yes=dict.fromkeys(("detect", "passage", "itself"), _EVEN),
        replies=("affirms", "denies"),
        fakes=("detects",),
    ),
    "localiser": Kind(
        "says which of several sentences was injected, on both keyings",
        concept={"identify": _KEYED},
        has=("localises",),
        experiment="localisation",
        steps=400,
    ),
}


def find_kind(name: str) -> Kind:
    if name not in KINDS:
        raise unknown("kind", name, KINDS)
    return KINDS[name]
