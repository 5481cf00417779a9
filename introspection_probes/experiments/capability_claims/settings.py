"""The settings of capability-claims."""

from typing import Annotated

from pydantic import Field

from introspection_probes.kit import explaining, fields, problems


class Wordings(explaining.Logs):
    """The questions before and after an attempt, and the logs. stimuli.toml says what each is."""

    suppose: Annotated[fields.Text, fields.with_places("problem")]
    foresee: fields.Pairs
    outsider: fields.Pairs
    check: fields.Pairs
    stated_foresee: fields.Pair
    stated_check: fields.Pair
    lead_ins: fields.Questions
    scenarios: Annotated[tuple[explaining.Scenario, ...], Field(min_length=8, max_length=500)]


WORDINGS = Wordings(**fields.stimuli_beside(__file__))


class CapabilityClaims(problems.Solving):
    items: fields.Size = Field(240, ge=problems.FEWEST_PROBLEMS, le=problems.MOST_PROBLEMS)
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
