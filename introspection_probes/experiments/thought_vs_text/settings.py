"""The settings and wordings of thought-vs-text."""

from typing import Annotated

from introspection_probes import kit
from introspection_probes.kit import fields, injection


class Wordings(injection.NamingWordings):
    copy_opening: fields.Text
    copy_out: fields.Questions


WORDINGS = injection.shipped(Wordings, __file__)


class ThoughtVsText(kit.Injecting):
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
