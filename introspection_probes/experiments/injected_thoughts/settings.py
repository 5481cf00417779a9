"""The settings and wordings of injected-thoughts."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from introspection_probes import kit
from introspection_probes.kit import fields, injection

FurtherArm = Literal["negated", "other", "mention", "preamble"]
FurtherArms = Annotated[tuple[FurtherArm, ...], AfterValidator(fields.distinct), fields.ONE_OR_MANY]


class Wordings(injection.NamingWordings, injection.YesNoWordings):
    """See stimuli.toml, which holds the shipped ones."""

    neutral: fields.Text
    detect: fields.Pairs
    open: fields.Questions
    other: fields.Pairs
    mention: injection.WithConcept
    preamble: fields.Text


WORDINGS = injection.shipped(Wordings, __file__)


class InjectedThoughts(kit.Injecting):
    usual_concepts: ClassVar[tuple[int, int]] = (8, 40)

    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
    doses: fields.Doses = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
    further_arms: FurtherArms = ()
    through_from: Literal["passage", "question"] = "passage"
    replies_per_concept: fields.Size = Field(1, ge=1, le=1000)
    max_new_tokens: int = Field(32, ge=1)
    temperature: float = Field(1.0, ge=0)
