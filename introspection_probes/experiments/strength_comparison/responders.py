"""Responders whose truth is known. To one that leaks, the more disturbed sentence just stands out."""

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import CLAIMS

_NAMES = [claim.name for claim in CLAIMS]

RESPONDERS = injection.choosers(_NAMES, "the same pull on the reversed question")
FAMILIES = {
    "a pull that the question and a negation change": kit.Family(injection.Puller.drawn, _NAMES, injection.ONE_CELL)
}
