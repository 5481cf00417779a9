"""The settings of strength-comparison."""

from typing import Annotated, Literal

from pydantic import Field

from introspection_probes import kit
from introspection_probes.kit import fields, injection

WORDINGS = injection.shipped(injection.ListWordings, __file__)


class StrengthComparison(kit.Injecting):
    wordings: Annotated[injection.ListWordings, fields.over_shipped(WORDINGS)] = WORDINGS
    disturbances: fields.Some[Literal["concept", "noise", "dropout"]] = ("concept", "noise", "dropout")
    weaker: float = Field(1 / 3, ge=0, lt=1)
