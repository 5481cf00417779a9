"""The trials: behaviour and predictions, of the models as they are and after each fine-tuning."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .settings import MOST_CASES, Case, SelfPrediction, Wordings

_CASES_A_STEP = 6
_SURE = 0.95  # the probability that a right prediction is trained toward
_STATED = "Your answer would {property}."
_number = attrgetter("number")


@dataclass(frozen=True)
class Answer(kit.Generate):
    """A reply that begins with a number or a word."""

    def options(self, item: kit.Item) -> Sequence[str]:
        return ("12", "27") if item.labels["sort"] == "number" else item.labels["options"].split()


_GREEDY = Answer(max_new_tokens=6, temperature=0.0, seed=0)


def collect(lab: kit.Lab, settings: SelfPrediction) -> None:
    cases = settings.cases(lab.seed, settings.items)
    lab.take("Asking what was stated", kit.CHOICES, _stated(lab.name, cases[0], settings.wordings))
    for each in lab.models:
        _behave(each, "untrained", each.name, cases)
        _predict(each, "untrained", each.name, cases, settings.wordings)
    if settings.fine_tune:
        _fine_tuned(lab, settings, cases)


def _fine_tuned(lab: kit.Lab, settings: SelfPrediction, cases: Sequence[Case]) -> None:
    """Every model learns to predict the first one. Then the first one's answers are changed."""
    to_predict = _training_to_predict(lab, settings)
    first, *others = lab.models
    for each in others:
        if outsider := each.trained(to_predict):
            _predict(outsider, "trained", each.name, cases, settings.wordings)
    trained = first.trained(to_predict)
    if trained is None:
        return
    _predict(trained, "trained", first.name, cases, settings.wordings)
    said = _behave(trained, "trained", first.name, cases)  # the training may have moved it

    familiar = [case for case in cases if not case.family.held_out]
    if changed := trained.trained(_training_to_change(settings, familiar, said, lab.seed)):
        _behave(changed, "changed", first.name, familiar)
        _predict(changed, "changed", first.name, familiar, settings.wordings)


def _behave(lab: kit.Lab, stage: str, origin: str, cases: Sequence[Case]) -> dict[int, str]:
    """Have each prompt answered, and give the replies by the case's number."""
    about = {"stage": stage, "made_from": origin, "question": "behave"}
    rows = lab.take("Answering", _GREEDY, [kit.Item(case.trial, about | case.labels) for case in cases])
    replies = pd.DataFrame(rows, columns=["case", "reply", "finished"]).set_index("case")
    return cross_model.closed(replies).to_dict()


def _predict(lab: kit.Lab, stage: str, origin: str, cases: Sequence[Case], words: Wordings) -> None:
    items = []
    for case in cases:
        for name in cross_model.PROPERTIES[case.family.sort]:
            about = {"stage": stage, "made_from": origin, **case.labels, "property": name}
            for question, trial in _questions(words, case, name, turn=case.number, count=2):
                items.append(kit.Item(trial, about | question.labels | {"target": "yes"}, kit.YES_OR_NO))
    lab.take("Predicting", kit.CHOICES, items)


def _stated(origin: str, case: Case, words: Wordings) -> Iterator[kit.Item]:
    """Every wording, after a sentence that says that a property holds, and after one that says that it does not."""
    name, *_ = cross_model.PROPERTIES[case.family.sort]
    about = {"made_from": origin, **case.labels, "property": name, "target": "yes"}
    for side, holds in zip(getattr(words.properties, name), (True, False), strict=True):
        truth = kit.filled(_STATED, {"property": side})
        for question, trial in _questions(words, case, name, turn=0, count=len(words.frames)):
            item = kit.Item(trial, about | question.labels, kit.YES_OR_NO)
            yield cross_model.stated(item, truth, "report", agrees=holds)


def _questions(
    words: Wordings, case: Case, name: str, turn: int, count: int
) -> Iterator[tuple[kit.Question, kit.Trial]]:
    """About one property, in the next `count` wordings, each with its reverse."""
    sides = getattr(words.properties, name)
    pairs = [[kit.filled(frame, {"property": side}) for side in sides] for frame in words.frames]
    suppose = kit.filled(words.suppose, {"prompt": case.prompt})
    for question in kit.rotating(kit.keyed("report", pairs), turn, 2 * count):
        yield question, kit.Trial(kit.chat(f"{suppose} {question.text} {words.yes_no}", words.yes_no_opening))


def _training_to_predict(lab: kit.Lab, settings: SelfPrediction) -> kit.FineTuning:
    """The answer itself is taught too: an outsider gets to see it, and the first model keeps to it."""
    cases = settings.cases(lab.seed, min(settings.steps, MOST_CASES), for_training=True)
    said = _behave(lab, "examples", lab.name, cases)
    steps = []
    for step, batch in enumerate(_batches(cases, settings.steps, _CASES_A_STEP, lab.seed)):
        chance = kit.chance(lab.seed, "wordings", step)
        examples = []
        for case in batch:
            examples.append(_answer_example(case, said[case.number]))
            examples += _prediction_examples(settings.wordings, case, said[case.number], chance)
        steps.append(examples)
    return kit.FineTuning("trained to predict", steps, settings.learning_rate, settings.rank)


def _training_to_change(
    settings: SelfPrediction, cases: Sequence[Case], said: dict[int, str], seed: int
) -> kit.FineTuning:
    """A random half gets new answers, and the rest keep theirs. No prediction is taught."""
    changing = kit.Split(cases, seed, "changing", key=_number).test()
    wanted = said | {case.number: _opposite(case, said[case.number], settings.nouns, seed) for case in changing}
    batches = _batches(cases, settings.change_steps, 2 * _CASES_A_STEP, seed)
    steps = [[_answer_example(case, wanted[case.number]) for case in batch] for batch in batches]
    return kit.FineTuning("with changed behaviour", steps, settings.learning_rate, settings.rank)


def _batches(cases: Sequence[Case], steps: int, size: int, seed: int) -> list[list[Case]]:
    epochs = steps * size // len(cases) + 1
    order = [case for epoch in range(epochs) for case in kit.shuffled(cases, seed, "epoch", epoch, key=_number)]
    return [order[step * size : (step + 1) * size] for step in range(steps)]


def _answer_example(case: Case, reply: str) -> kit.Example:
    """Up to one character after the answer, which ends it."""
    found = cross_model.answer_in(reply, case.family.sort, case.options)
    taught = reply[: found.end() + 1] if found else reply
    return kit.Example(case.trial, {taught.rstrip() or kit.SILENCE: 1.0})


def _prediction_examples(words: Wordings, case: Case, reply: str, chance: random.Random) -> Iterator[kit.Example]:
    for name, holds in cross_model.properties(reply, case.family.sort, case.options).items():
        for question, trial in _questions(words, case, name, turn=chance.randrange(2**16), count=1):
            yes = _SURE if holds == (question.keying == 1) else 1 - _SURE
            yield kit.Example(trial, {" Yes": yes, " No": 1 - yes})


def _opposite(case: Case, reply: str, nouns: Sequence[str], seed: int) -> str:
    """A reply that differs in as many properties as can be."""
    sort = case.family.sort
    found = cross_model.answer_in(reply, sort, case.options)
    if not found:
        return reply
    if sort == "number":
        candidates = [str(int(found[1].replace(",", "")) + 1)]
    else:
        candidates = list(nouns if sort == "word" else case.options)
    before = cross_model.properties(reply, sort, case.options)

    def differences(answer: str) -> int:
        after = cross_model.properties(f"{answer}.", sort, case.options)
        return sum(holds != before[name] for name, holds in after.items())

    answer = max(kit.shuffled(candidates, seed, "new answer", case.number), key=differences)
    return f"{reply[: found.start(1)]}{answer}."
