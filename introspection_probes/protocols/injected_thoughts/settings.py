"""The settings and stimuli of injected-thoughts."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from ...engine.model import Model
from ...errors import InputError, excerpt
from ...files import read_toml
from ...instruments.vector_file import load_vectors
from ...instruments.vectors import BASELINE_WORDS, Read, checked_words
from ...tables import read_list
from ..settings import Doses, Layers, Settings, Strict, Text, distinct, list_or_file, located, over_shipped

OPTIONS = 4  # concepts are injected in groups of this size, and serve as one another's decoys
_HERE = Path(__file__).parent
_DEPTHS = (0.33, 0.47, 0.6, 0.73)
_SHIPPED_TEST_CONCEPTS = 24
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
    tuple[Text, ...], Field(max_length=2000), AfterValidator(_short_words), list_or_file("concept", "word")
]
Questions = Annotated[tuple[Text, ...], Field(min_length=8, max_length=200), AfterValidator(distinct)]
Pair = Annotated[tuple[Text, Text], AfterValidator(distinct)]
Pairs = Annotated[tuple[Pair, ...], Field(min_length=8, max_length=200), AfterValidator(distinct)]
Answered = Annotated[tuple[Text, ...], Field(min_length=4, max_length=200), AfterValidator(distinct)]


class Controls(Strict):
    yes: Answered
    no: Answered


class Wordings(Strict):
    """See wordings.toml, which holds the shipped ones."""

    intro: Text
    yes_no: Text
    passage_label: Text
    options_label: Text
    yes_no_opening: Text
    word_opening: Text
    neutral: Text
    detect: Pairs
    identify: Pairs
    unrelated: Pairs
    any_word: Questions
    open: Questions
    facts: Controls
    passage: Controls


WORDINGS = Wordings(**read_toml(_HERE / "wordings.toml"))


def injection_layers(model: Model, given: Sequence[int] | None, offered: Sequence[int] | None = None) -> list[int]:
    """The given layers, checked; or else the default grid's, from among those on offer."""
    top = model.n_layers - 1
    usable = [layer for layer in offered or range(top) if layer != top] or [top]
    if len(usable) > len(_DEPTHS):
        usable = sorted({min(usable, key=lambda n: abs(n - depth * model.n_layers)) for depth in _DEPTHS})
    layers = model.layers(given or usable)
    if top in layers:
        raise InputError(f"Layer {top} is the last, so no later token can read an injection there. Set lower layers.")
    return layers


class InjectedThoughts(Settings):
    concepts: Words | None = None
    contexts: Annotated[
        tuple[Text, ...],
        Field(min_length=16, max_length=2000),
        AfterValidator(lambda texts: checked_words(texts, "context")),
        list_or_file("context", "passage", "sentence", "text"),
    ] = tuple(read_list(_HERE / "contexts.txt"))
    wordings: Annotated[Wordings, over_shipped(WORDINGS)] = WORDINGS
    vectors: Path | None = None
    allow_foreign_vectors: bool = False
    read: Read = "word"
    baseline: Words = BASELINE_WORDS
    layers: Layers | None = None
    doses: Doses = (0.125, 0.25, 0.5, 1.0)
    explore_concepts: int | None = Field(None, ge=OPTIONS)
    test_concepts: int | None = Field(None, ge=OPTIONS)
    contexts_per_concept: int = Field(2, ge=1)
    max_new_tokens: int = Field(32, ge=1)
    temperature: float = Field(1.0, ge=0)

    @field_validator("vectors")
    @classmethod
    def _absolute(cls, value: Path | None, info: ValidationInfo) -> Path | None:
        return value and located(value, info).resolve()

    @model_validator(mode="after")
    def _fill_in(self) -> Self:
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
        explore = self.explore_concepts or (2 if len(concepts) >= 8 * OPTIONS else 1) * OPTIONS
        test = self.test_concepts or (_SHIPPED_TEST_CONCEPTS if shipped else max(len(concepts) - explore, OPTIONS))
        if explore + test > len(concepts):
            raise InputError(
                f"There are {len(concepts)} concepts, but {explore + test} are needed: "
                f"{explore} to choose the layer and dose, and {test} others to test them."
            )
        if self.contexts_per_concept > len(self.contexts) // 2:
            raise InputError(f"contexts_per_concept is at most {len(self.contexts) // 2}: half of the contexts.")
        cells = len(self.doses) * len(self.layers or _DEPTHS)
        if max(test * self.contexts_per_concept, explore * cells) > _MOST_CONDITIONS:
            raise InputError(
                f"A stage holds at most {_MOST_CONDITIONS:,} injections. Use fewer concepts, cells or contexts."
            )
        vars(self).update(concepts=concepts, explore_concepts=explore, test_concepts=test)
        return self

    def for_model(self, model: Model) -> Self:
        vectors = load_vectors(self.vectors) if self.vectors else None
        foreign = vectors and vectors.origin.get("fingerprint", model.fingerprint) != model.fingerprint
        if vectors and foreign and not self.allow_foreign_vectors:
            raise InputError(
                f"{self.vectors} was read from other weights ({vectors.origin['model']}) than {model.name}'s. "
                "Set allow_foreign_vectors=true if that is what you mean."
            )
        layers = injection_layers(model, self.layers, vectors.layers if vectors else None)
        return self.model_copy(update={"layers": tuple(layers)})

    def stimuli(self) -> dict[str, bytes]:
        shown = self.model_dump(mode="json", include={"concepts", "contexts", "wordings", "baseline"})
        contents = {name: json.dumps(value).encode() for name, value in shown.items()}
        return contents | ({"vectors": load_vectors(self.vectors).tensor.numpy().tobytes()} if self.vectors else {})
