"""Items, which are labelled trials, and requests, which say what to read out of them.

A request is plain data. How it is answered is up to a back end.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from ..errors import InputError, excerpt
from ..listing import listed
from .abilities import Ability
from .prompts import Span
from .trial import Trial

if TYPE_CHECKING:
    from ..instruments.probes.probe import Probe
    from ..instruments.vectors import ConceptVectors

ReadOut = dict[str, Any]  # the columns that a trial's row gains by being run


@dataclass(frozen=True, slots=True)
class Item:
    """A trial with the labels of its row in the run's table.

    >>> Item(Trial("Is ice cold?"), {"arm": "sham", "target": "yes"}, {"yes": (" Yes",), "no": (" No",)})

    `answers` gives the spellings of each allowed answer, and the label `target` names the one whose log-odds is
    stored. `at` is where activations are read. Its sham is the same prompt with no intervention, unless `sham` gives
    another trial.
    """

    trial: Trial
    labels: Mapping[str, Any]
    answers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    at: str | Span = "last"
    sham: Trial | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.answers, (dict, Mapping)):
            raise InputError(f"An item's answers map each answer to its spellings, not {excerpt(repr(self.answers))}.")
        if set(map(type, self.answers.values())) - {tuple}:
            answers = {answer: tuple(listed(spellings, "spellings")) for answer, spellings in self.answers.items()}
            object.__setattr__(self, "answers", answers)


@dataclass(frozen=True, eq=False)
class Request:
    """One kind of read-out. `piece` is how many items are answered and stored at a time."""

    ability: ClassVar[Ability]
    passes: ClassVar[float] = 1  # through the model, for each token

    piece: int = field(default=256, kw_only=True)

    @property
    def name(self) -> str:
        """With every parameter that the read-outs depend on. It is part of each trial's id."""
        raise NotImplementedError

    @property
    def new_tokens(self) -> int:
        """About how many are sampled for each item."""
        return 0

    def effort(self, items: int) -> float:
        """Rough work, in scored trials, for the progress bar."""
        return items * self.passes * (1 + self.new_tokens / 4)

    def parsed(self, item: Item, read_out: ReadOut) -> ReadOut:
        """The back end's read-out, with any columns that follow from it."""
        return read_out


@dataclass(frozen=True)
class Choose(Request):
    """The log-probability of each of the item's answers, summed over its spellings.

    Its columns are `answers`, `logprobs`, their total probability `mass`, and the target's `log_odds`. With `alone`,
    each item is computed by itself, so that the difference from the usual way shows the rounding noise.
    """

    ability: ClassVar[Ability] = "choose"

    alone: bool = False

    @property
    def name(self) -> str:
        return "choices again" if self.alone else "choices"


@dataclass(frozen=True)
class Score(Request):
    """The summed log-probability of the prompt itself, as `logprob`."""

    ability = "score"

    @property
    def name(self) -> str:
        return "scores"


@dataclass(frozen=True)
class Divergence(Request):
    """How far the interventions move the next token's distribution, in nats, as `kl`."""

    ability = "intervene"

    @property
    def name(self) -> str:
        return "divergence"


@dataclass(frozen=True)
class Generate(Request):
    """A sampled `reply`, and whether it `finished`. With no `temperature`, each item has its own, under that label.

    To read an answer from each reply, subclass it, and give `name`, `parsed` and `options`.
    """

    ability = "generate"

    max_new_tokens: int
    temperature: float | None
    seed: int
    stop: tuple[str, ...] = ()
    piece: int = field(default=64, kw_only=True)

    @property
    def name(self) -> str:
        return " ".join(map(str, ["replies", self.max_new_tokens, self.temperature, self.seed, *self.stop]))

    @property
    def new_tokens(self) -> int:
        return self.max_new_tokens

    def options(self, item: Item) -> Sequence[str]:
        """Some answers that `parsed` can read from a reply to this item. There are none for free text."""
        return ()


@dataclass(frozen=True)
class Capture(Request):
    """The activations at each item's `at`, for the analysis that `purpose` names. They are no column of the table."""

    ability = "capture"

    purpose: str
    layers: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.purpose} {list(self.layers)}"


@dataclass(frozen=True, eq=False)
class Cosines(Request):
    """The mean cosine of the tokens at each item's `at` with the vector of the concept that it is labelled with.

    Each column has a value for each of the `layers`: that `cosine`, and over the other concepts, their mean
    `other_cosine` and their standard deviation `cosine_spread`.
    """

    ability = "capture"

    concepts: tuple[str, ...]
    layers: tuple[int, ...]
    vectors: Tensor = field(repr=False)  # [concept, layer, d_model]
    piece: int = field(default=64, kw_only=True)

    @classmethod
    def of(cls, vectors: "ConceptVectors", concepts: Sequence[str], layers: Sequence[int]) -> "Cosines":
        tensor = torch.stack([torch.stack([vectors[concept, layer] for layer in layers]) for concept in concepts])
        return cls(tuple(concepts), tuple(layers), tensor)

    @property
    def name(self) -> str:
        return f"cosines {list(self.layers)}"


@dataclass(frozen=True, eq=False)
class TokenScores(Request):
    """The `tokens` of the text that each item is labelled with, and a probe's `token_scores` at them.

    With more than two classes, a score is the log-odds of the class whose number is the item's label `value`.
    """

    ability = "capture"

    probe: "Probe"

    @property
    def name(self) -> str:
        return f"token scores {self.probe.origin.get('analysis')}"


@dataclass(frozen=True)
class Learn(Choose):
    """Training on the item's answers. It has no read-out: it stands for the work of a fine-tuning."""

    ability = "train"
    passes = 3

    @property
    def name(self) -> str:
        return "examples"


CHOICES = Choose()
CHOICES_AGAIN = Choose(alone=True)
DIVERGENCE = Divergence()
SCORES = Score()


def replies(max_new_tokens: int, temperature: float | None, seed: int, stop: Sequence[str] = ()) -> Generate:
    """The request for a sampled reply to each item: `lab.take("Asking", replies(32, 1.0, lab.seed), items)`.

    A reply ends at any of the texts in `stop`. Give repeated samples of one prompt a `Trial(..., sample=n)` each.
    """
    return Generate(max_new_tokens, temperature, seed, (stop,) if isinstance(stop, str) else tuple(stop))
