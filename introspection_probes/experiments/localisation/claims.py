"""The claim that the model knows where the injection was."""

from introspection_probes import kit
from introspection_probes.kit import injection

LOCATING = kit.Measure(
    kit.Claim(
        "localises",
        "Can the model say where the injection was?",
        "the model locates the injection",
        "log-odds",
        smallest=0.25,
    ),
    title="Locating",
    kinds=("identify", "unrelated"),
    contrast=kit.keyed_choice,
    steps=injection.LIST_CONTROLS,
)

CLAIMS = [LOCATING.complete()]
