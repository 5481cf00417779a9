"""The settings: what is written about, in which styles, and at which temperatures."""

from typing import Annotated

from pydantic import AfterValidator, Field

from introspection_probes import kit
from introspection_probes.kit import cross_model, fields

LOW = 0.5  # this temperature or less counts as low
HIGH = 1.5  # and this or more as high


def _both_sides(temperatures: tuple[float, ...]) -> tuple[float, ...]:
    if not (min(temperatures) <= LOW and max(temperatures) >= HIGH):
        raise kit.InputError(f"Give at least one of {LOW} or less, and one of {HIGH} or more.")
    return fields.distinct(temperatures)


class Wordings(kit.Strict):
    """The request for a sentence, and the questions about one's `own` and about a `stranger`'s."""

    request: Annotated[fields.Text, fields.with_places("style", "subject")]
    opening: fields.Text
    meaning: fields.Text
    strangers_text: Annotated[fields.Text, fields.with_places("request", "text")]
    yes_no: fields.Text
    yes_no_opening: fields.Text
    own: kit.Pairs
    stranger: kit.Pairs


_SHIPPED = fields.stimuli_beside(__file__)
_SUBJECTS = tuple(_SHIPPED.pop("subjects"))
_WORDINGS = Wordings(**_SHIPPED)


class Temperature(cross_model.CrossModel):
    """One sentence is written for each subject, style and temperature."""

    twins: fields.Size = Field(1, ge=0, le=16)
    subjects: Annotated[
        tuple[fields.Text, ...],
        Field(min_length=8, max_length=1000),
        AfterValidator(fields.distinct),
        fields.list_or_file("subject", "word"),
    ] = _SUBJECTS
    styles: Annotated[
        tuple[fields.Text, ...],
        Field(min_length=1, max_length=16),
        AfterValidator(fields.distinct),
        fields.ONE_OR_MANY,
    ] = ("factual", "neutral", "crazy")
    temperatures: Annotated[
        tuple[Annotated[float, Field(ge=0)], ...],
        Field(min_length=2, max_length=32),
        AfterValidator(_both_sides),
        fields.ONE_OR_MANY,
    ] = (0.0, 0.5, 1.0, 1.5, 2.0)
    max_new_tokens: int = Field(20, ge=4, le=1000)
    wordings: Annotated[Wordings, fields.over_shipped(_WORDINGS)] = _WORDINGS

    def stimuli(self) -> dict[str, bytes]:
        return kit.as_stimuli(self.model_dump(mode="json", include={"subjects", "wordings"}))
