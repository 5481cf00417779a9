"""Responders whose truth is known. To one that leaks, the more disturbed sentence just stands out."""

from introspection_probes.kit import injection

from .claims import CLAIMS

RESPONDERS = injection.choosers([claim.name for claim in CLAIMS], "the same pull on the reversed question")
