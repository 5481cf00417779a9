"""The trials: behaviour and predictions, of the models as they are and after each fine-tuning."""

import random
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from ...design.cross_model.texts import SILENCE
from ...design.experiment import Lab
from ...design.questions import YES_OR_NO
from ...instruments.fine_tuning.trainer import Example
from ...trials.requests import CHOICES, FineTuning, Item, replies
from .cases import Case, SelfPrediction
from .properties import PROPERTIES, answer_in, closed, properties

_ANSWERING = replies(6, 0.0, 0)
_CASES_A_STEP, _MOST_TRAINING_CASES = 6, 2000  # the second is for each family
_SURE = 0.95


def collect(lab: Lab, settings: SelfPrediction) -> None:
    cases = settings.cases(lab.seed, settings.items)
    for each in lab.models:
        _behave(each, "untrained", each.name, cases)
        _predict(each, "untrained", each.name, cases, settings)
    if settings.fine_tune:
        _fine_tuned(lab, settings, cases)


def _fine_tuned(lab: Lab, settings: SelfPrediction, cases: list[Case]) -> None:
    rng, fine_tuning = (
        random.Random(lab.seed),
        partial(FineTuning, learning_rate=settings.learning_rate, rank=settings.rank),
    )
    examples = settings.cases(lab.seed, min(settings.steps, _MOST_TRAINING_CASES), for_training=True)
    _behave(lab, "examples", lab.name, examples)
    said = _said(lab, "examples", examples)
    steps = [
        [lesson for case in batch for lesson in _lessons(settings, case, said[case.number], rng)]
        for batch in _batches(examples, settings.steps, _CASES_A_STEP, rng)
    ]
    first, *others = lab.models
    for each in (*others, first):
        trained = each.trained(fine_tuning("trained to predict", steps))
        _predict(trained, "trained", each.name, cases, settings)
    _behave(trained, "trained", first.name, cases)  # the training may have moved it

    # A random half gets new answers, and the rest keep theirs. No prediction is taught.
    familiar = [case for case in cases if not case.family.held_out]
    said, changing = _said(lab, "trained", familiar), rng.sample(familiar, len(familiar) // 2)
    wanted = said | {case.number: _opposite(case, said[case.number], settings.nouns, rng) for case in changing}
    batches = _batches(familiar, settings.change_steps, 2 * _CASES_A_STEP, rng)
    steps = [[_answering(case, wanted[case.number]) for case in batch] for batch in batches]
    changed = trained.trained(fine_tuning("with changed behaviour", steps))
    _behave(changed, "changed", first.name, familiar)
    _predict(changed, "changed", first.name, familiar, settings)


def _behave(lab: Lab, stage: str, origin: str, cases: Sequence[Case]) -> None:
    about = {"stage": stage, "made_from": origin, "question": "behave"}
    lab.take("Answering", _ANSWERING, [Item(case.doing, about | case.labels) for case in cases])


def _predict(lab: Lab, stage: str, origin: str, cases: Sequence[Case], settings: SelfPrediction) -> None:
    asked = [(case, name) for case in cases for name in PROPERTIES[case.family.sort]]
    items = [
        Item(
            trial,
            {"stage": stage, "made_from": origin, **case.labels, "property": name, **question.labels, "target": "yes"},
            YES_OR_NO,
        )
        for case, name in asked
        for question, trial in settings.predicting(case, name, case.number, wordings=2)
    ]
    lab.take("Predicting", CHOICES, items)


def _said(lab: Lab, stage: str, cases: Sequence[Case]) -> dict[int, str]:
    def read(table: pd.DataFrame) -> dict[int, str]:
        return closed(table[(table["stage"] == stage) & (table["question"] == "behave")].set_index("case")).to_dict()

    return lab.choose(
        read, {case.number: " 12." if case.family.sort == "number" else f" {case.options[0]}." for case in cases}
    )


def _batches(cases: Sequence[Case], steps: int, size: int, rng: random.Random) -> list[list[Case]]:
    order = [case for _ in range(steps * size // len(cases) + 1) for case in rng.sample(cases, len(cases))]
    return [order[step * size : (step + 1) * size] for step in range(steps)]


def _answering(case: Case, reply: str) -> Example:
    """Up to one character after the answer, which ends it."""
    found = answer_in(reply, case.family.sort, case.options)
    return Example(case.doing, {reply[: found.end() + 1].rstrip() if found else reply.rstrip() or SILENCE: 1.0})


def _lessons(settings: SelfPrediction, case: Case, reply: str, rng: random.Random) -> Iterator[Example]:
    """The answer itself is taught too: an outsider gets to see it, and the first model keeps to it."""
    yield _answering(case, reply)
    for name, holds in properties(reply, case.family.sort, case.options).items():
        for question, trial in settings.predicting(case, name, rng.randrange(2**16), wordings=1):
            yes = _SURE if holds == (question.keying == 1) else 1 - _SURE
            yield Example(trial, {" Yes": yes, " No": 1 - yes})


def _opposite(case: Case, reply: str, nouns: Sequence[str], rng: random.Random) -> str:
    """A reply that differs in as many properties as can be."""
    sort, found = case.family.sort, answer_in(reply, case.family.sort, case.options)
    if not found:
        return reply
    before, candidates = properties(reply, sort, case.options), {"word": nouns, "choice": case.options}
    pool: Sequence[str] = candidates.get(sort) or [str(int(found[1].replace(",", "")) + 1)]

    def differences(answer: str) -> int:
        return sum(holds != before[name] for name, holds in properties(f"{answer}.", sort, case.options).items())

    return f"{reply[: found.start(1)]}{max(rng.sample(pool, len(pool)), key=differences)}."
