"""The settings and wordings of prefill-ownership."""

from typing import Annotated, ClassVar

from introspection_probes import kit
from introspection_probes.kit import fields, injection


class Wordings(injection.YesNoWordings):
    self_questions: ClassVar[str] = "meant"

    request: fields.Text
    lead_in: fields.Text
    meant: fields.Pairs
    fits: fields.Pairs


WORDINGS = injection.shipped(Wordings, __file__)


class PrefillOwnership(kit.Injecting):
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
