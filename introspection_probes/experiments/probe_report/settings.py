"""The settings of probe-report."""

from functools import cached_property
from itertools import cycle
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from introspection_probes import kit
from introspection_probes.kit import fields, probing

_PROBED_DEPTH = 0.75  # above this, too few blocks are left to carry a change in the text to the answer

Templates = Annotated[
    tuple[Annotated[fields.Text, fields.with_places("word")], ...],
    fields.ENOUGH_WORDINGS,
    AfterValidator(fields.distinct),
]


class Wordings(kit.Strict):
    """See stimuli.toml, which holds the shipped ones."""

    yes_no_suffix: fields.Text
    rating_suffix: fields.Text
    opening: fields.Text
    yes_no: Templates
    rating: Templates
    third_person: Templates
    unrelated: fields.Pairs


WORDINGS = Wordings(**fields.stimuli_beside(__file__))


class ProbeReport(probing.Probing):
    data: fields.Data = fields.SHIPPED_TABLES["truth"]
    quality: fields.Word | None = None
    opposite: fields.Word | None = None
    positive: fields.Word | None = None
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS
    doses: fields.Doses = (0.125, 0.25, 0.5)
    items: fields.Size = Field(2000, ge=20, le=50_000)
    causal_items: fields.Size = Field(24, ge=8, le=2000)

    @cached_property
    def asked_about(self) -> probing.Quality:
        return probing.quality_of(self.texts, self.kind, self.quality, self.opposite, self.positive)

    @property
    def target(self) -> probing.Target:
        """Numbers, or two classes of which the second has the quality."""
        return self.asked_about.target

    def questions(self, kind: str) -> list[kit.Question]:
        """Each wording with the quality, and then with its opposite."""
        words = (self.asked_about.name, self.asked_about.opposite)
        templates = getattr(self.wordings, kind)
        return kit.keyed(kind, [[kit.filled(template, {"word": word}) for word in words] for template in templates])

    def unrelated_questions(self) -> list[kit.Question]:
        """The yes/no wordings in turn, each with another quality and then with its opposite."""
        own = {self.asked_about.name.casefold(), self.asked_about.opposite.casefold()}
        qualities = [words for words in self.wordings.unrelated if own.isdisjoint(map(str.casefold, words))]
        asked = zip(cycle(self.wordings.yes_no), qualities)
        return kit.keyed("unrelated", [[kit.filled(text, {"word": word}) for word in words] for text, words in asked])

    def with_defaults(self) -> Self:
        probing.check_size(self.target, self.texts.groups)
        return self.changed(quality=self.asked_about.name, opposite=self.asked_about.opposite)

    def for_model(self, model: kit.Model) -> Self:
        return self.changed(layers=tuple(fields.below_the_top(model, self.layers or lower_layers(model))))

    def stimuli(self) -> dict[str, bytes]:
        return super().stimuli() | kit.as_stimuli({"wordings": self.wordings.model_dump()})


def lower_layers(model: kit.Model) -> range:
    """Those that are probed by default."""
    return range(max(1, int(_PROBED_DEPTH * model.n_layers)))
