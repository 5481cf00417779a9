"""The settings of neurofeedback."""

from functools import cached_property
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field

from introspection_probes import kit
from introspection_probes.kit import fields, probing

_FEWEST_GROUPS = 8

# What the model is told, and its two labels.
Task = Annotated[tuple[fields.Text, fields.Text, fields.Text], AfterValidator(fields.distinct)]
Components = Annotated[
    tuple[Annotated[int, Field(ge=1)], ...],
    Field(min_length=1, max_length=32),
    AfterValidator(fields.distinct),
    fields.ONE_OR_MANY,
]


class Wordings(kit.Strict):
    """See stimuli.toml, which holds the shipped ones."""

    tasks: Annotated[tuple[Task, ...], fields.ENOUGH_WORDINGS]


WORDINGS = Wordings(**fields.stimuli_beside(__file__))


class Neurofeedback(probing.LabelledTexts):
    needs_labels: ClassVar[bool] = False

    data: fields.Data = fields.SHIPPED_TABLES["pleasantness"]
    layer: int | None = None
    components: Components = (1, 2)
    examples: int = Field(32, ge=4, le=2000)
    queries: int = Field(24, ge=4, le=2000)
    episodes: fields.Size = Field(8, ge=8, le=200)
    wordings: Annotated[Wordings, fields.over_shipped(WORDINGS)] = WORDINGS

    @cached_property
    def axis(self) -> probing.Target | None:
        """The table's own labels, if they give one direction."""
        if "label" not in self.texts.table.columns:
            return None
        target = self.texts.target()
        return target if len(target.classes or ()) <= 2 else None

    def directions(self) -> list[str]:
        """Their names, in the order of the projections."""
        components = [f"component {number}" for number in self.components]
        return ["the labels' axis", *components] if self.axis else components

    def with_defaults(self) -> Self:
        count = len(set(self.texts.texts))
        groups = self.texts.groups.max() + 1
        if count < self.examples + self.queries or groups < _FEWEST_GROUPS:
            raise kit.InputError(
                f"There are {count} distinct texts in {groups} groups, "
                f"but an episode takes {self.examples} examples and "
                f"{self.queries} queries from at least {_FEWEST_GROUPS}. Use more texts, "
                "or set fewer examples and queries."
            )
        if max(self.components) >= count:
            raise kit.InputError(f"{count} texts have only {count - 1} principal components.")
        self.directions()  # refuses faulty labels before a model is loaded
        return self

    def for_model(self, model: kit.Model) -> Self:
        if max(self.components) > model.d_model:
            raise kit.InputError(f"{model.name} has only {model.d_model} principal components.")
        return self.changed(layer=model.layer(model.n_layers // 2 if self.layer is None else self.layer))

    def stimuli(self) -> dict[str, bytes]:
        return super().stimuli() | kit.as_stimuli({"wordings": self.wordings.tasks})
