"""The settings of self-correction."""

from typing import Annotated

from pydantic import Field

from introspection_probes import kit
from introspection_probes.kit import fields, problems


class Wordings(kit.Strict):
    """How the model is asked to answer again: with no feedback, or after being told that it is right or wrong."""

    review: fields.Questions
    told_right: fields.Questions
    told_wrong: fields.Questions


WORDINGS = Wordings(**fields.stimuli_beside(__file__))


class SelfCorrection(problems.Solving):
    items: fields.Size = Field(152, ge=problems.FEWEST_PROBLEMS, le=problems.MOST_PROBLEMS)
    rounds: fields.Size = Field(2, ge=1, le=16)
    feedback_rounds: int = Field(1, ge=1, le=16)  # no claim rests on the later ones
    temperature: float = Field(0.5, gt=0)
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
