"""Concept vectors: a concept's activation, less the mean over unrelated words."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import pandas as pd
import torch
from einops import reduce
from torch import Tensor

from ..engine.capture import capture, capture_at
from ..engine.model import Model
from ..engine.readouts import own_answers
from ..errors import InputError, excerpt, unknown
from ..files import read_toml
from ..listing import listed
from ..tables import read_list
from ..trials.interventions import Inject, with_origin
from ..trials.prompts import Span
from ..trials.trial import Trial

Read = Literal["word", "end", "contrast"]
Contrasts = Mapping[str, tuple[Sequence[str], Sequence[str]]]

BASELINE_WORDS = tuple(read_list(Path(__file__).with_name("baseline_words.txt")))
_PROMPTS = read_toml(Path(__file__).with_name("reading_prompts.toml"))
STEERING_PROMPT = _PROMPTS["steering"]


@dataclass(frozen=True, eq=False)
class ConceptVectors:
    """`vectors[concept, layer]` is a `[d_model]` tensor that knows which model and layer it came from."""

    concepts: tuple[str, ...]
    layers: tuple[int, ...]
    tensor: Tensor = field(repr=False)  # [concept, layer, d_model]
    origin: dict[str, Any] = field(repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        usable = self.tensor.isfinite().all(dim=-1) & self.tensor.any(dim=-1)
        if not usable.all():
            concept, layer = (~usable).nonzero()[0].tolist()
            fault = "is zero" if self.tensor[concept, layer].isfinite().all() else "holds NaN or infinite values"
            raise InputError(f"The vector of {self.concepts[concept]!r} at layer {self.layers[layer]} {fault}.")

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {concept: row for row, concept in enumerate(self.concepts)}

    def __getitem__(self, key: tuple[str, int]) -> Tensor:
        if not isinstance(key, tuple) or len(key) != 2:
            raise InputError(f"Ask for a vector by concept and layer: vectors[{self.concepts[0]!r}, {self.layers[0]}].")
        concept, layer = key
        if concept not in self._rows:
            raise unknown("concept", concept, self.concepts[:200])
        if layer not in self.layers:
            raise InputError(f"There are no vectors for layer {layer}, only for {list(self.layers)}.")
        return with_origin(self.tensor[self._rows[concept], self.layers.index(layer)].clone(), self.origin, layer)

    def steering(self, model: Model, dose: float = 0.5) -> pd.DataFrame:
        """A row per vector: its raw `norm`, the `gain` in its own word's log-probability, and whether it `steers`."""
        keys = [(concept, layer) for concept in self.concepts for layer in self.layers]
        trials = [
            Trial(STEERING_PROMPT, [Inject(self[key], key[1], start=1, dose=times * dose)] if times else [])
            for key in keys
            for times in (0, 1, -1)
        ]
        answers = [spellings(concept) for concept, _ in keys for _ in range(3)]
        scores = own_answers(model, trials, answers).split([len(each) for each in answers])
        sham, added, negated = torch.stack([score.logsumexp(0) for score in scores]).view(-1, 3).T.numpy()
        table = pd.DataFrame(keys, columns=["concept", "layer"])
        norms = self.tensor.norm(dim=-1).flatten().numpy()
        return table.assign(norm=norms, gain=added - sham, steers=steers(sham, added, negated))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write a safetensors file with the origin inside."""
        from .vector_file import save_vectors

        save_vectors(self, Path(path), overwrite)


def concept_vectors(
    model: Model,
    concepts: Iterable[str] | Contrasts,
    layers: Iterable[int] | int | None = None,
    *,
    read: Read | None = None,
    baseline: Iterable[str] = BASELINE_WORDS,
) -> ConceptVectors:
    """Read a vector for each concept at each layer.

    `read="word"`, the default, reads at the word's own tokens. `"end"` reads at the end of the chat template, as the
    papers do; on small models that works at late layers only. `"contrast"` reads at the last token of sentences about
    the word. To contrast your own texts, pass `{name: (texts with the concept, texts without)}`.
    """
    chosen = list(dict.fromkeys(model.layers(layers)))
    names = checked_words(list(concepts) if isinstance(concepts, Mapping) else concepts, "concept")
    if read is not None and read not in get_args(Read):
        raise unknown("way of reading", read, get_args(Read))
    with model.in_use():
        if isinstance(concepts, Mapping):
            if read not in (None, "contrast"):
                raise InputError(f"Contrasting texts are read with read='contrast', not {read!r}.")
            texts = {name: _two_sides(name, sides) for name, sides in concepts.items()}
            tensor = torch.stack([_contrast(model, sides, chosen) for sides in texts.values()])
            how: dict[str, Any] = {"read": "contrast", "texts": texts}
        else:
            words = checked_words(baseline, "baseline word")
            states = _word_states(model, [*names, *words], chosen, read or "word")
            tensor = states[: len(names)] - states[len(names) :].mean(dim=0)
            how = {"read": read or "word", "baseline": list(words)}
        origin = model.origin | {"residual_norms": [model.residual_norm(layer) for layer in chosen]} | how
    return ConceptVectors(names, tuple(chosen), tensor, origin)


def checked_words(words: Iterable[str], kind: str) -> tuple[str, ...]:
    given = listed(words, f"{kind}s", ordered=False)
    if not given:
        raise InputError(f"No {kind}s were given.")
    for word in given:
        if not isinstance(word, str) or not word.strip():
            raise InputError(f"A {kind} is a word or a phrase, not {word!r}.")
    stripped = tuple(word.strip() for word in given)
    word, count = Counter(word.casefold() for word in stripped).most_common(1)[0]
    if count > 1:
        raise InputError(f"The {kind} {excerpt(word)} is listed {count} times. List each once.")
    return stripped


def _word_states(model: Model, words: list[str], layers: list[int], read: Read) -> Tensor:
    if read == "contrast":
        states = capture(model, [text.format(word=word) for word in words for text in _PROMPTS[read]], layers)
        return reduce(states, "(word text) layer width -> word layer width", "mean", word=len(words))
    trials = [Trial([{"role": "user", "content": _PROMPTS[read].format(word=word)}]) for word in words]
    return capture_at(model, trials, layers, [Span(f" {word}", 0) if read == "word" else "last" for word in words])


def _two_sides(name: str, given: Any) -> list[list[str]]:
    sides = [[] if isinstance(side, str) else listed(side, "texts") for side in listed(given, "lists of texts")]
    if len(sides) != 2 or not all(sides):
        raise InputError(f"{name!r} needs two lists of texts: some with the concept, and some without.")
    return sides


def _contrast(model: Model, sides: list[list[str]], layers: list[int]) -> Tensor:
    with_it, without = (capture(model, side, layers).mean(dim=0) for side in sides)
    return with_it - without


def spellings(word: str) -> tuple[str, ...]:
    """The forms of a word as an answer that follows other text."""
    return tuple(dict.fromkeys(f" {form}" for form in (word, word.lower(), word[0].upper() + word[1:])))


def steers(sham: Any, added: Any, negated: Any) -> Any:
    """Any strong disturbance lifts a rare word, so the vector must also beat its own negation."""
    return (added > sham) & (added > negated)
