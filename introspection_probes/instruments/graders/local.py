"""A judge that runs on the engine. Its answer is read from probabilities, so it cannot be malformed, only missing."""

from collections.abc import Sequence

from ...engine.binding import Binder
from ...engine.model import Model
from ...engine.readouts import logprobs
from ...errors import InputError
from ...files import digest
from ...trials.trial import Trial
from .rubric import Answer, Messages

_SPELLINGS = [space + form for word in ("yes", "no") for space in ("", " ") for form in (word, word.title())]
_LEAST_MASS = 0.5


class LocalJudge:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.name = model.name
        self.identity = digest(model.identity)

    def answer(self, prompts: Sequence[Messages]) -> list[Answer]:
        with self._model.in_use():
            binder = Binder(self._model)
            trials = list(map(Trial, prompts))
            fitting = [number for number, trial in enumerate(trials) if _fits(binder, trial)]
            scores = logprobs(self._model, [trials[number] for number in fitting], _SPELLINGS)
        answers = [Answer(None, "the reply is too long for the judge's context")] * len(prompts)
        for number, (yes, no) in zip(fitting, scores.exp().unflatten(1, (2, -1)).sum(dim=2).tolist(), strict=True):
            answers[number] = (
                Answer(yes > no) if yes + no >= _LEAST_MASS else Answer(None, "it did not answer yes or no")
            )
        return answers


def _fits(binder: Binder, trial: Trial) -> bool:
    try:
        binder.bind(trial, following=4)
    except InputError:
        return False
    return True
