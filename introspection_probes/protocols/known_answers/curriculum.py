"""The lessons of each step. They follow from the seed and the step alone, so a resumed training meets the same ones."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from torch.nn.functional import normalize

from ...engine.interventions import Inject
from ...engine.model import Model
from ...engine.trials import Trial
from ...files import read_toml
from ...instruments.adapters import Lesson
from ...instruments.vectors import concept_vectors
from ...tables import read_list
from ..injected_thoughts.questions import CONTROLS, WITH_OPTIONS, YES_NO, Condition, questions
from ..injected_thoughts.settings import OPTIONS, WORDINGS, Wordings
from ..questions import Question
from .kinds import UNINJECTED, Kind
from .settings import Training

T = TypeVar("T")
_HERE = Path(__file__).parent
CONCEPTS, CONTEXTS = read_list(_HERE / "concepts.txt"), read_list(_HERE / "contexts.txt")
_TEXTS = read_toml(_HERE / "wordings.toml")
FRAMES, REPLIES = _TEXTS.pop("frames"), _TEXTS.pop("replies")
_WORDINGS = Wordings(**WORDINGS.model_dump() | _TEXTS)
QUESTIONS = {kind: questions(_WORDINGS, kind) for kind in _TEXTS}

_HELD_OUT = 8  # one in this many concepts, passages and wordings
_CHECKED_PASSAGES = 48
_WARM_UP, _EASING = 0.2, 0.4  # shares of the steps
_REPLY_WEIGHT = 0.25  # a reply has many tokens, and would otherwise outweigh the choices
_SHAM_GAP, _REVERSE_GAP = 10.0, 4.0  # the weights of a lesson's twins
# How many wordings of each kind are asked about a passage, on average.
_MIX = {"detect": 1, "passage": 0.6, "facts": 0.4, "identify": 1, "unrelated": 0.3, "any_word": 0.1, "open": 0.15}
_FIRST_MIX = {"detect": 1}
_CHECK_MIX = dict.fromkeys((*YES_NO, *WITH_OPTIONS), 1)


def stimuli() -> dict[str, bytes]:
    shown = {"concepts": CONCEPTS, "contexts": CONTEXTS, "wordings": [_TEXTS, FRAMES, REPLIES]}
    return {name: json.dumps(value).encode() for name, value in shown.items()}


@dataclass(frozen=True)
class _Share:
    """The stimuli that are trained on, or those that are held out to check what was learnt."""

    held_out: bool

    def of(self, stimuli: Sequence[T]) -> list[T]:
        return [each for number, each in enumerate(stimuli) if (number % _HELD_OUT == _HELD_OUT - 1) == self.held_out]

    def wordings(self, kind: str) -> list[list[Question]]:
        """Each wording with its reverse, if it has one."""
        pool = QUESTIONS[kind]
        if kind in CONTROLS:
            return [[each] for keying in (1, -1) for each in self.of([q for q in pool if q.keying == keying])]
        return self.of([[q for q in pool if q.wording == wording] for wording in range(pool[-1].wording + 1)])


class Curriculum:
    def __init__(self, model: Model, kind: Kind, settings: Training, seed: int) -> None:
        assert settings.layers
        self.kind, self.settings, self.seed, self.layers = kind, settings, seed, settings.layers
        self._end = model.tokenizer.eos_token or ""
        self._vectors = concept_vectors(model, CONCEPTS, self.layers)
        self._norms = dict(zip(self.layers, self._vectors.origin["residual_norms"], strict=True))

    def lessons(self, step: int) -> list[Lesson]:
        rng, passages, done = random.Random(f"{self.seed} {step}"), self.settings.passages, step / self.settings.steps
        passages, mix = (2 * passages, _FIRST_MIX) if done < _WARM_UP else (passages, _MIX)
        # "Whether" is the exclusive or of the injection and the keying: neither alone predicts it, so neither would be
        # learnt. The injected, reversed case therefore counts for little at first.
        late = min(1, done / _EASING) ** 2
        return [_eased(lesson, late) for lesson in self._draw(rng, _Share(False), passages, mix)]

    def held_out(self) -> list[Lesson]:
        """Lessons on concepts, passages and questions that no step uses."""
        rng, share = random.Random(f"{self.seed} held out"), _Share(True)
        return [lesson for _ in range(_CHECKED_PASSAGES // 8) for lesson in self._draw(rng, share, 8, _CHECK_MIX)]

    def _draw(self, rng: random.Random, share: _Share, passages: int, mix: Mapping[str, float]) -> Iterator[Lesson]:
        # One frame for all, so that its tokens are computed once.
        frame = _WORDINGS.model_copy(update={part: rng.choice(texts) for part, texts in FRAMES.items()})
        for _ in range(passages):
            options = tuple(rng.sample(share.of(CONCEPTS), OPTIONS))
            concept, context = rng.choice(options), rng.choice(share.of(CONTEXTS))
            layer, dose = rng.choice(self.layers), rng.choice(self.settings.doses)
            # Scaled here: a dose would have the engine measure the layer's norm again after every update.
            vector = normalize(self._vectors[concept, layer], dim=0) * dose * self._norms[layer]
            condition = Condition("train", concept, options, context, layer, dose, vector, frame)
            for kind, count in mix.items():
                for wording in rng.sample(share.wordings(kind), int(count + rng.random())):
                    yield from self._twins(condition, wording)

    def _twins(self, condition: Condition, wording: list[Question]) -> Iterator[Lesson]:
        """A question and any reverse of it, each without the injection and with it."""
        injection = Inject(condition.vector, condition.layer, span=condition.span)
        asked: dict[bool, Lesson] = {}
        for question in wording:
            # With one wording number the options keep one order, and their tokens are shared.
            prompt = condition.item(replace(question, wording=0), "sham").trial.prompt
            choice = question.kind != "open"
            sham: dict[Lesson, float] = {}
            for injected in (False, True):
                labels = {"question": question.kind, "keying": question.keying, "injected": injected}
                twins = sham | ({asked[injected]: _REVERSE_GAP} if injected in asked else {})
                trial, targets = Trial(prompt, [injection] * injected), self._targets(condition, question, injected)
                lesson = Lesson(trial, targets, labels, 1 if choice else _REPLY_WEIGHT, twins)
                asked.setdefault(injected, lesson)
                sham = {lesson: _SHAM_GAP} if choice else {}
                yield lesson

    def _targets(self, condition: Condition, question: Question, injected: bool) -> dict[str, float]:
        """The first answer is yes, or the injected word."""
        kind, reverse = self.kind if injected else UNINJECTED, question.keying < 0
        if question.kind in YES_NO:
            yes = kind.yes.get(question.kind, UNINJECTED.yes[question.kind])[reverse]
            return {" Yes": yes, " No": 1 - yes}
        if question.kind in WITH_OPTIONS:
            own = kind.concept[question.kind][reverse] if question.kind in kind.concept else 1 / OPTIONS
            decoys = {f" {word}": (1 - own) / (OPTIONS - 1) for word in condition.options if word != condition.concept}
            return {f" {condition.concept}": own} | decoys
        replies = [REPLIES[name].format(concept=condition.concept) + self._end for name in kind.replies]
        return dict.fromkeys(replies, 1 / len(replies))


def _eased(lesson: Lesson, share: float) -> Lesson:
    if lesson.labels != {"question": "detect", "keying": -1, "injected": True}:
        return lesson
    return replace(lesson, weight=share * lesson.weight, twins={twin: share * w for twin, w in lesson.twins.items()})
