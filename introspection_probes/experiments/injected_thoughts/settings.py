"""The settings and wordings of injected-thoughts."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from ...design.injection.settings import Injecting
from ...design.injection.wordings import NamingWordings, WithConcept, YesNoWordings, shipped
from ...design.questions import Pairs, Questions
from ...design.settings import ONE_OR_MANY, Doses, Text, distinct, over_shipped

Further = Literal["negated", "other", "mention", "preamble"]


class Wordings(NamingWordings, YesNoWordings):
    """See wordings.toml, which holds the shipped ones."""

    neutral: Text
    detect: Pairs
    open: Questions
    other: Pairs
    mention: WithConcept
    preamble: Text


WORDINGS = shipped(Wordings, __file__)


class InjectedThoughts(Injecting):
    usual_concepts: ClassVar[tuple[int, int]] = (8, 24)

    wordings: Annotated[Wordings, over_shipped(WORDINGS)] = WORDINGS
    doses: Doses = (0.125, 0.25, 0.5, 1.0)
    further_arms: Annotated[tuple[Further, ...], AfterValidator(distinct), ONE_OR_MANY] = (
        "negated",
        "other",
        "mention",
        "preamble",
    )
    through_from: Literal["passage", "question"] = "passage"
    replies_per_concept: int = Field(1, ge=1, le=1000)
    max_new_tokens: int = Field(32, ge=1)
    temperature: float = Field(1.0, ge=0)
