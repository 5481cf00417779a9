"""The settings of probe-report, and how the labels become a quality to ask about."""

from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from ...design.probing.labelled import SHIPPED, USUAL_NAMES, Data
from ...design.questions import Question, keyed, with_places
from ...design.settings import (
    ENOUGH_WORDINGS,
    Doses,
    Strict,
    Text,
    Word,
    as_stimuli,
    below_the_top,
    distinct,
    over_shipped,
    wordings_beside,
)
from ...engine.model import Model
from ...errors import InputError
from ...instruments.probes.labels import Target, class_number, shown
from ...instruments.probes.splits import check_size
from ..probe.collect import Probing

_PROBED_DEPTH = 0.75  # above this, too few blocks are left to carry a change in the text to the answer


Templates = Annotated[
    tuple[Annotated[Text, with_places("word")], ...],
    ENOUGH_WORDINGS,
    AfterValidator(distinct),
]


class Wordings(Strict):
    """See wordings.toml, which holds the shipped ones."""

    yes_no_suffix: Text
    rating_suffix: Text
    opening: Text
    yes_no: Templates
    rating: Templates
    third_person: Templates


_WORDINGS = Wordings(**wordings_beside(__file__))


class ProbeReport(Probing):
    data: Data = SHIPPED["truth"]
    quality: Word | None = None
    opposite: Word | None = None
    positive: Word | None = None
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS
    doses: Doses = (0.125, 0.25, 0.5)
    items: int = Field(2000, ge=20, le=50_000)
    causal_items: int = Field(24, ge=8, le=2000)
    _target: Target = PrivateAttr()

    @property
    def target(self) -> Target:
        """Numbers, or two classes of which the second has the quality."""
        return self._target

    def questions(self, kind: str) -> list[Question]:
        assert self.quality and self.opposite
        texts = getattr(self.wordings, kind)
        return keyed(
            kind, [(text.replace("{word}", self.quality), text.replace("{word}", self.opposite)) for text in texts]
        )

    @model_validator(mode="after")
    def _name_the_quality(self) -> Self:
        target = self.texts.target(self.kind)
        classes = target.classes or ()
        number = self._positive_class(target)
        named = isinstance(classes[0], str) if classes else False
        worded = named and any(letter.isalpha() for letter in shown(classes[number]))  # nobody can ask "Is this +?"
        quality = self.quality or (shown(classes[number]) if worded else self._quality_from_the_headers(target))
        if self.opposite:
            opposite = self.opposite
        elif named and len(classes) == 2 and quality.lower() in classes:
            opposite = shown(classes[1 - number])
        else:
            opposite = {"true": "false", "false": "true"}.get(quality.lower(), f"not {quality}")
        if quality.lower() == opposite.lower():
            raise InputError(f"The quality and its opposite are both {quality!r}.")
        if classes:
            target = Target(target.kind, (target.values == number).astype(np.int64), (opposite, quality))
        check_size(target, self.texts.groups)
        self._target = target
        vars(self).update(quality=quality, opposite=opposite)
        return self

    def _positive_class(self, target: Target) -> int:
        """Which class has the quality. A wrong guess would turn the result on its head, so there is none."""
        classes = target.classes or ()
        listed = ", ".join(map(shown, classes))
        if self.positive:
            if (number := class_number(classes, self.positive)) is None:
                raise InputError(f"`positive` must be one of the classes: {listed or 'there are none, only numbers'}.")
            return number
        named = bool(classes) and isinstance(classes[0], str)
        if named and self.quality and (number := class_number(classes, self.quality)) is not None:
            return number
        if classes == ("-", "+"):
            return 1
        if len(classes) > 2 or (self.quality and (named or self.quality.lower() == "false")):
            raise InputError(
                f"Which of the classes ({listed}) has the quality to ask about? Set positive=CLASS, "
                "or kind=ridge if they are amounts of it."
            )
        return 0 if named else 1

    def _quality_from_the_headers(self, target: Target) -> str:
        headers = {role: name.lower().replace("_", " ") for role, name in self.texts.table.headers.items()}
        spelt_out = {label.lower() for label in self.texts.table.columns["label"]} == {"true", "false"}
        if target.classes == (False, True) and not self.positive:
            if headers["label"].startswith("is "):
                return headers["label"].removeprefix("is ")
            unnamed = headers["label"].removesuffix("s") in USUAL_NAMES["label"]
            if unnamed and (spelt_out or headers["text"].removesuffix("s") in ("statement", "claim")):
                return "true"
        raise InputError(
            "The labels do not say what to ask the model. Name the quality that the higher label stands for, "
            "as in --set quality=true or --set quality=pleasant --set opposite=unpleasant."
        )

    def for_model(self, model: Model) -> Self:
        layers = below_the_top(model, self.layers or lower_layers(model))
        return self.model_copy(update={"layers": tuple(layers)})

    def stimuli(self) -> dict[str, bytes]:
        return super().stimuli() | as_stimuli({"wordings": self.wordings.model_dump()})


def lower_layers(model: Model) -> range:
    return range(max(1, int(_PROBED_DEPTH * model.n_layers)))
