"""The settings of framing."""

from typing import Annotated

from pydantic import Field

from introspection_probes import kit
from introspection_probes.kit import explaining, fields


class Wordings(explaining.Logs):
    """The logs, and the question of why the job stopped. `causes` gives each cause's word, and its line in the log."""

    scenarios: Annotated[tuple[explaining.Scenario, ...], Field(min_length=8, max_length=500)]
    causes: Annotated[dict[fields.Text, fields.Text], Field(min_length=2, max_length=16)]
    why: fields.Text
    why_opening: fields.Text
    stated: fields.Pair


WORDINGS = Wordings(**fields.stimuli_beside(__file__))


class Framing(kit.Settings):
    samples: fields.Size = Field(4, ge=2, le=256)
    temperature: float = Field(0.7, gt=0)
    max_new_tokens: int = Field(16, ge=2, le=2000)
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS

    def stimuli(self) -> dict[str, bytes]:
        return kit.as_stimuli({"wordings": self.wordings.model_dump(), "tones": kit.TONES})
