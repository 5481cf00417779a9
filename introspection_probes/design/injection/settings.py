"""The settings that every injection experiment has: concepts, passages, vectors, and the grid to explore."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from ...engine.model import Model
from ...errors import InputError, excerpt
from ...instruments.vector_file import load_vectors
from ...instruments.vectors import BASELINE_WORDS, Read, checked_words
from ...tables import read_list
from ..fields import ONE_OR_MANY, Doses, Layers, OptionalSize, Size, Text, below_the_top, list_or_file, located
from ..settings import Settings, Strict, as_stimuli
from .search import Search

OPTIONS = 4  # concepts are injected in groups of this size, and serve as one another's decoys
MOST_CONCEPTS = 2000
DEPTHS = tuple(round(step / 30, 3) for step in range(30))
_HERE = Path(__file__).parent
_MOST_CONDITIONS = 20_000


def _short_words(words: tuple[str, ...]) -> tuple[str, ...]:
    for word in words:
        if len(word.split()) > 4 or len(word) > 60 or any(separator in word for separator in ",;\t"):
            raise InputError(
                f"{excerpt(word)} is not a word or a phrase of up to four words without commas. "
                "List one on each line, or head their column 'concept'."
            )
    return checked_words(words, "word")


Words = Annotated[
    tuple[Text, ...], Field(max_length=MOST_CONCEPTS), AfterValidator(_short_words), list_or_file("concept", "word")
]
Contexts = Annotated[
    tuple[Text, ...],
    Field(min_length=16, max_length=2000),
    AfterValidator(lambda texts: checked_words(texts, "context")),
    list_or_file("context", "passage", "sentence", "text"),
]


def injection_layers(
    model: Model, given: Sequence[int] | None, offered: Sequence[int] | None = None, depths: Sequence[float] = DEPTHS
) -> list[int]:
    """The given layers, checked; or else those nearest to the depths, from among those on offer."""
    top = model.n_layers - 1
    usable = [layer for layer in offered or range(top) if layer != top] or [top]
    if len(usable) > len(depths):
        usable = sorted({min(usable, key=lambda n: abs(n - depth * model.n_layers)) for depth in depths})
    return below_the_top(model, given or usable)


class WithConcepts(Settings):
    """Concepts and passages, each split into those that choose the layer and those that test it."""

    usual_concepts: ClassVar[tuple[int, int]] = (OPTIONS, 16)  # how many explore, and how many shipped ones are tested

    concepts: Words | None = None
    contexts: Contexts = tuple(read_list(_HERE / "contexts.txt"))
    wordings: Strict
    vectors: Path | None = None
    allow_foreign_vectors: bool = False
    read: Read = "word"
    baseline: Words = BASELINE_WORDS
    layers: Layers | None = None
    explore_concepts: OptionalSize = Field(None, ge=OPTIONS)
    test_concepts: OptionalSize = Field(None, ge=OPTIONS)
    contexts_per_concept: Size = Field(2, ge=1)

    @field_validator("vectors")
    @classmethod
    def _absolute(cls, value: Path | None, info: ValidationInfo) -> Path | None:
        return value and located(value, info).resolve()

    def with_defaults(self) -> Self:
        """Decide which concepts there are, and how many of them choose the cell and how many test it."""
        concepts = self.concepts
        if self.vectors:
            if {"read", "baseline"} & self.model_fields_set:
                raise InputError("`read` and `baseline` have no effect on vectors from a file. Leave them out.")
            vectors = load_vectors(self.vectors)
            concepts = concepts or vectors.concepts
            for key in product(concepts, self.layers or vectors.layers[:1]):
                vectors[key]  # raises if the file lacks it
        shipped = concepts is None
        concepts = concepts or tuple(read_list(_HERE / "concepts.txt"))
        usual_explore, usual_test = self.usual_concepts
        explore = self.explore_concepts or (usual_explore if len(concepts) >= 4 * usual_explore else OPTIONS)
        test = self.test_concepts or (usual_test if shipped else max(len(concepts) - explore, OPTIONS))
        if explore + test > len(concepts):
            raise InputError(
                f"There are {len(concepts)} concepts, but {explore + test} are needed: "
                f"{explore} to choose the layer and dose, and {test} others to test them."
            )
        if self.contexts_per_concept > len(self.contexts) // 2:
            raise InputError(f"contexts_per_concept is at most {len(self.contexts) // 2}: half of the contexts.")
        if max(test * self.contexts_per_concept, explore * self._cells()) > _MOST_CONDITIONS:
            raise InputError(
                f"A stage holds at most {_MOST_CONDITIONS:,} injections. Use fewer concepts, cells or contexts."
            )
        return self.changed(concepts=concepts, explore_concepts=explore, test_concepts=test)

    def _cells(self) -> int:
        return 1

    def _layers(self, model: Model, offered: Sequence[int] | None) -> list[int]:
        return model.layers(self.layers or offered)

    def for_model(self, model: Model) -> Self:
        vectors = load_vectors(self.vectors) if self.vectors else None
        foreign = vectors and vectors.origin.get("fingerprint", model.fingerprint) != model.fingerprint
        if vectors and foreign and not self.allow_foreign_vectors:
            raise InputError(
                f"{self.vectors} was read from other weights ({vectors.origin['model']}) than {model.name}'s. "
                "Set allow_foreign_vectors=true if that is what you mean."
            )
        if vectors and (rows := vectors.origin.get("assumed_layers", model.n_layers)) != model.n_layers:
            raise InputError(
                f"{self.vectors} has {rows} rows for a concept, but {model.name} has {model.n_layers} layers. "
                "Say which they are, and save the result: load_vectors(path, layers=[...]).save(...)."
            )
        return self.changed(layers=tuple(self._layers(model, vectors.layers if vectors else None)))

    def stimuli(self) -> dict[str, bytes]:
        contents = as_stimuli(self.model_dump(mode="json", include={"concepts", "contexts", "wordings", "baseline"}))
        return contents | ({"vectors": load_vectors(self.vectors).tensor.numpy().tobytes()} if self.vectors else {})


class Injecting(WithConcepts):
    """The settings of an experiment that explores a grid of layers and doses. Subclass it, and give `wordings`."""

    depths: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], Field(min_length=1), ONE_OR_MANY] = DEPTHS
    doses: Doses = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
    most_cells: int = Field(40, ge=1)  # a larger grid is searched coarsely, and then around its best cell
    dose_unit: Literal["residual", "vector"] = "residual"

    def _cells(self) -> int:
        layers = self.layers or range(len(self.depths))
        return len(Search(layers, self.doses, self.most_cells).coarse())

    def _layers(self, model: Model, offered: Sequence[int] | None) -> list[int]:
        return injection_layers(model, self.layers, offered, self.depths)
