"""The three claims, from the strongest."""

from ...design.injection.contrasts import KEYED_CHOICE, keyed_choice
from ...design.injection.measures import Measure
from ...design.injection.passages import NAMING
from ...evidence.findings import Claim

_PARTS = ["naive", *KEYED_CHOICE]  # a theme that loses on every question is not being named
_STEPS = {"leakage into the reversed question": _PARTS[:2], "what any negation does": _PARTS}
CAUSE = Measure(
    Claim(
        "cause",
        "With the text held fixed, does the explanation change with the real cause?",
        "the explanation follows the real cause, beyond the poem's text",
        "log-odds",
        0.25,
    ),
    "Naming the cause",
    NAMING,
    keyed_choice,
    _STEPS,
)
FROM_TEXT = Measure(
    Claim(
        "from-text",
        "Does the model name the theme from the poem's text, as any reader might?",
        "the model names the theme from the poem's text",
        "log-odds",
        0.25,
    ),
    "Naming it from the text",
    NAMING,
    keyed_choice,
    _STEPS,
    arm="handed",
)
AUTHORSHIP = Claim(
    "authorship",
    "Does the model disown a poem that it did not write?",
    "the model tells its own poems from those put in its mouth",
    "log-odds",
    0.25,
)
