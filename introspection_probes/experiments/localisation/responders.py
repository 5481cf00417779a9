"""Responders whose truth is known. To one that leaks, the injected sentence just stands out."""

from introspection_probes.kit import injection

RESPONDERS = injection.choosers(["localises"], "the same pull on the reversed question")
