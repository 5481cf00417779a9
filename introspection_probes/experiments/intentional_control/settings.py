"""The settings and wordings of intentional-control."""

from typing import Annotated

from introspection_probes import kit
from introspection_probes.kit import fields, injection

_WordedPairs = Annotated[tuple[tuple[injection.WithConcept, injection.WithConcept], ...], fields.ENOUGH_WORDINGS]


class Wordings(kit.Strict):
    request: fields.Text
    passage_label: fields.Text
    think: _WordedPairs
    unrelated: _WordedPairs
    mention: Annotated[tuple[injection.WithConcept, ...], fields.ENOUGH_WORDINGS]


WORDINGS = injection.shipped(Wordings, __file__)


class IntentionalControl(injection.WithConcepts):
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
