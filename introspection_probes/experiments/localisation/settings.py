"""The settings of localisation."""

from typing import Annotated

from pydantic import Field

from introspection_probes import kit
from introspection_probes.kit import fields, injection

WORDINGS = injection.shipped(injection.ListWordings, __file__)


class Localisation(kit.Injecting):
    wordings: Annotated[injection.ListWordings, fields.over_shipped(WORDINGS)] = WORDINGS
    sentences: int = Field(4, ge=2, le=26)
