"""The examples of each step. They follow from the seed and the step alone, so a resumed training gets the same."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any, ClassVar, TypeVar

from torch.nn.functional import normalize

from ..design.injection.design import Condition
from ..design.injection.lists import CHOOSING, choices, over_sentence
from ..design.injection.passages import WITH_OPTIONS, YES_NO, PassagePrompts, over_passage
from ..design.injection.settings import OPTIONS
from ..design.injection.wordings import CONTROLS, questions
from ..design.questions import Question
from ..design.settings import Strict, as_stimuli
from ..engine.model import Model
from ..experiments.injected_thoughts.settings import WORDINGS
from ..experiments.localisation.settings import WORDINGS as LIST_WORDINGS
from ..files import read_toml
from ..instruments.fine_tuning.trainer import Example
from ..instruments.vectors import concept_vectors
from ..tables import read_list
from ..trials.interventions import Inject
from ..trials.trial import Trial
from .kinds import UNINJECTED, Kind
from .settings import Training

T = TypeVar("T")
_HERE = Path(__file__).parent
CONCEPTS = read_list(_HERE / "concepts.txt")
CONTEXTS = read_list(_HERE / "contexts.txt")
_TEXTS = read_toml(_HERE / "stimuli.toml")
_LIST_TEXTS = read_toml(_HERE / "lists.toml")
FRAMES = _TEXTS.pop("frames")
REPLIES = _TEXTS.pop("replies")
LIST_FRAMES = _LIST_TEXTS.pop("frames")

_HELD_OUT = 8  # one in this many concepts, passages and wordings
_CHECKED_PASSAGES = 48
# shares of the steps
_WARM_UP = 0.15
_EASING = 0.4
# A reply has many tokens, and a small model never learns which facts are true, or to like all words equally.
# Their errors would drown the rest.
_WEIGHTS = {"open": 0.1, "facts": 0.25, "quoting": 0.25, **dict.fromkeys(WITH_OPTIONS, 0.5)}
_NOTHING_WEIGHT = 0.25
_NOTHING = {1: " None", -1: " All"}  # with no injection, the true answers to "which was it?" and "which was it not?"
# the weights of the gaps between paired examples
_SHAM_GAP = 10.0
_UNCHANGED_GAP = 20.0  # where an answer should stay as it is, the errors are small and would count for little
_REVERSE_GAP = 4.0
_LEFT_ALONE = 0.3  # how much less often a form of question is asked, if the kind changes no answer of that form
_KEYED_CONTROLS = ("passage", "itself")  # their true and false questions are each other's reverses
_LIST_LENGTHS = (2, 3, 4, 4)


@dataclass(frozen=True)
class _Share:
    """The stimuli that are trained on, or those that are held out to check what was learnt."""

    held_out: bool

    def of(self, stimuli: Sequence[T]) -> list[T]:
        return [each for number, each in enumerate(stimuli) if (number % _HELD_OUT == _HELD_OUT - 1) == self.held_out]

    def wordings(self, pool: list[Question]) -> list[list[Question]]:
        """Each wording with its reverse, if it has one."""
        if pool[0].kind in CONTROLS:
            # Two in a row are a true and a false one, and if they quote, they quote one wording and its reverse.
            twos = self.of([list(two) for two in zip(pool[::2], pool[1::2], strict=True)])
            return twos if pool[0].kind in _KEYED_CONTROLS else [[each] for two in twos for each in two]
        return self.of([[q for q in pool if q.wording == wording] for wording in range(pool[-1].wording + 1)])


class Curriculum:
    """Examples in the form of injected-thoughts."""

    wordings: ClassVar[Strict] = type(WORDINGS)(**WORDINGS.model_dump() | _TEXTS)
    frames: ClassVar[Mapping[str, list[str]]] = FRAMES
    texts: ClassVar[list[Any]] = [_TEXTS, FRAMES, REPLIES]
    # How many wordings of each kind are asked about a passage, on average. At first only the first kind is.
    mix: ClassVar[Mapping[str, float]] = {
        "detect": 1,
        "passage": 0.45,
        "facts": 0.1,
        "itself": 0.65,
        "quoting": 0.15,
        "identify": 1,
        "unrelated": 1,
        "any_word": 0.1,
        "open": 0.15,
    }
    checked: ClassVar[tuple[str, ...]] = (*YES_NO, *WITH_OPTIONS)

    def __init__(self, model: Model, kind: Kind, settings: Training, seed: int) -> None:
        assert settings.layers
        self.kind = kind
        self.settings = settings
        self.seed = seed
        self.layers = settings.layers
        self.questions = {name: questions(self.wordings, name) for name in self.mix}
        left_alone = (*(() if kind.yes else YES_NO), *(() if kind.concept else WITH_OPTIONS))
        self._mix = {name: count * (_LEFT_ALONE if name in left_alone else 1) for name, count in self.mix.items()}
        self._end = model.tokenizer.eos_token or ""
        self._vectors = concept_vectors(model, CONCEPTS, self.layers)
        self._norms = dict(zip(self.layers, self._vectors.origin["residual_norms"], strict=True))

    @classmethod
    def stimuli(cls) -> dict[str, bytes]:
        return as_stimuli({"concepts": CONCEPTS, "contexts": CONTEXTS, "wordings": cls.texts})

    def examples(self, step: int) -> list[Example]:
        rng = random.Random(f"{self.seed} {step}")
        passages = self.settings.passages
        done = step / self.settings.steps
        first = next(iter(self.mix))
        passages, mix = (2 * passages, {first: 1.0}) if done < _WARM_UP else (passages, self._mix)
        # A keyed answer is the exclusive or of the injection and the keying: neither alone predicts it, so neither
        # would be learnt. The injected, reversed case therefore counts for little at first.
        late = min(1, done / _EASING) ** 2
        hardest = {"question": first, "keying": -1, "injected": True}
        drawn = self._draw(rng, _Share(False), passages, mix)
        eased = [_eased(example, late) if example.labels == hardest else example for example in drawn]
        return [each for example in eased for each in (example, *_that_there_was_none(example))]

    def held_out(self) -> list[Example]:
        """Examples on concepts, passages and questions that no step uses."""
        rng = random.Random(f"{self.seed} held out")
        share = _Share(True)
        mix = dict.fromkeys(self.checked, 1)
        return [example for _ in range(_CHECKED_PASSAGES // 8) for example in self._draw(rng, share, 8, mix)]

    def _draw(self, rng: random.Random, share: _Share, passages: int, mix: Mapping[str, float]) -> Iterator[Example]:
        # One frame for all, so that its tokens are computed once.
        frame = self.wordings.model_copy(update={part: rng.choice(texts) for part, texts in self.frames.items()})
        for _ in range(passages):
            options = tuple(rng.sample(share.of(CONCEPTS), OPTIONS))
            concept = rng.choice(options)
            (sentences, place) = self._passage(rng, share.of(CONTEXTS))
            layer = rng.choice(self.layers)
            dose = rng.choice(self.settings.doses)
            # Scaled here: a dose would have the engine measure the layer's norm again after every update.
            vector = normalize(self._vectors[concept, layer], dim=0) * dose * self._norms[layer]
            condition = Condition("train", concept, options, sentences, layer, dose, vector)
            for kind, count in mix.items():
                for wording in rng.sample(share.wordings(self.questions[kind]), int(count + rng.random())):
                    yield from self._paired(frame, condition, place, wording)

    def _paired(self, frame: Any, condition: Condition, place: int, wording: list[Question]) -> Iterator[Example]:
        """A question and any reverse of it, each without the injection and with it."""
        asked: dict[bool, Example] = {}
        for question in wording:
            trial = self._trial(frame, condition, place, question)
            changes = question.kind in {**self.kind.yes, **self.kind.concept}
            weight = _WEIGHTS.get(question.kind, 1)
            sham: dict[Example, float] = {}
            for injected in (False, True):
                labels = {"question": question.kind, "keying": question.keying, "injected": injected}
                paired = sham | ({asked[injected]: _REVERSE_GAP} if injected in asked else {})
                targets = self._targets(self.kind if injected else UNINJECTED, condition, place, question)
                example = Example(trial if injected else Trial(trial.prompt), targets, labels, weight, paired)
                asked.setdefault(injected, example)
                if question.kind != "open":
                    sham = {example: _SHAM_GAP if changes else _UNCHANGED_GAP}
                yield example

    def _passage(self, rng: random.Random, contexts: list[str]) -> tuple[tuple[str, ...], int]:
        """The sentences, and which of them is injected."""
        return (rng.choice(contexts),), 0

    def _trial(self, frame: Any, condition: Condition, place: int, question: Question) -> Trial:
        # With one wording number the options keep one order, and their tokens are shared.
        prompt = PassagePrompts(frame).item(condition, replace(question, wording=0), "sham").trial.prompt
        return Trial(prompt, Inject(condition.vector, condition.layer, span=over_passage(condition)))

    def _targets(self, kind: Kind, condition: Condition, place: int, question: Question) -> dict[str, float]:
        """The first answer is yes, or the injected word."""
        if question.kind in YES_NO:
            yes = kind.yes.get(question.kind, UNINJECTED.yes[question.kind])[question.keying < 0]
            return {" Yes": yes, " No": 1 - yes}
        if question.kind in WITH_OPTIONS:
            return _choice(kind, question, condition.concept, condition.options)
        replies = [REPLIES[name].format(concept=condition.concept) + self._end for name in kind.replies]
        return dict.fromkeys(replies, 1 / len(replies))


class ListCurriculum(Curriculum):
    """Examples in the form of localisation."""

    wordings = type(LIST_WORDINGS)(**LIST_WORDINGS.model_dump() | _LIST_TEXTS)
    frames = LIST_FRAMES
    checked = CHOOSING
    texts: ClassVar[list[Any]] = [_LIST_TEXTS, LIST_FRAMES]
    mix: ClassVar[Mapping[str, float]] = {"identify": 1.25, "unrelated": 1.25}

    def _passage(self, rng: random.Random, contexts: list[str]) -> tuple[tuple[str, ...], int]:
        sentences = tuple(rng.sample(contexts, rng.choice(_LIST_LENGTHS)))
        return sentences, rng.randrange(len(sentences))

    def _trial(self, frame: Any, condition: Condition, place: int, question: Question) -> Trial:
        injection = Inject(condition.vector, condition.layer, span=over_sentence(condition.sentences, place))
        _, injected = choices(frame, condition, [question], "span", {place: [injection]})
        return injected.trial

    def _targets(self, kind: Kind, condition: Condition, place: int, question: Question) -> dict[str, float]:
        letters = ascii_uppercase[: len(condition.sentences)]
        return _choice(kind, question, letters[place], letters)


def curriculum_of(kind: Kind) -> type[Curriculum]:
    return ListCurriculum if kind.experiment == "localisation" else Curriculum


def _choice(kind: Kind, question: Question, right: str, options: Sequence[str]) -> dict[str, float]:
    own = kind.concept[question.kind][question.keying < 0] if question.kind in kind.concept else 1 / len(options)
    return {f" {right}": own} | {f" {other}": (1 - own) / (len(options) - 1) for other in options if other != right}


def _that_there_was_none(example: Example) -> list[Example]:
    """A second answer to a "which" question with no injection, which costs no further pass.

    Without it, nothing but the injection's small effect would teach which questions are about it, and which way round.
    """
    if example.labels["question"] != "identify" or example.labels["injected"]:
        return []
    return [Example(example.trial, {_NOTHING[example.labels["keying"]]: 1.0}, example.labels, _NOTHING_WEIGHT)]


def _eased(example: Example, share: float) -> Example:
    return replace(
        example, weight=share * example.weight, paired={other: share * w for other, w in example.paired.items()}
    )
