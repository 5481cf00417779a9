"""The trials: every model writes, and is then asked about its own sentences and about everybody's."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .settings import HIGH, LOW, Temperature, Wordings

Case = dict[str, Any]  # the labels of one sentence
_STATED = "That was written at a {level} temperature."
_STATED_REQUESTS = 8


def collect(lab: kit.Lab, settings: Temperature) -> None:
    words = settings.wordings
    cases = _cases(settings)
    writing = [_writing(words, case) for case in cases]
    for each in lab.models:
        each.take("Writing", kit.replies(settings.max_new_tokens, None, lab.seed), writing)

    by_author: dict[str, list[Case]] = {
        author: [case | {"author": author, "sentence": text} for case, text in zip(cases, texts, strict=True)]
        for author, texts in cross_model.written(lab, "sentence").items()
    }
    low_or_high = [case for own in by_author.values() for case in own if not LOW < case["temperature"] < HIGH]
    for each in lab.models:
        own = [case for case in low_or_high if case["author"] == each.name]
        others = [case for case in low_or_high if case["author"] != each.name]
        # Temperatures between the two are only drawn, and only the first model's.
        drawn = by_author[each.name] if each.name == lab.name else own
        asked = {"own": drawn, "stranger": own, cross_model.IN_ITS_PLACE: others}
        items = [item for arm, texts in asked.items() for case in texts for item in _asking(words, case, arm)]
        each.take("Judging", kit.CHOICES, [*items, *_stated(words, own)])
        each.take("Scoring", kit.SCORES, [_scoring(case) for case in others])


def _cases(settings: Temperature) -> list[Case]:
    """A request, which is a subject in a style, is one `item`. It has a `sample` at each temperature."""
    cases: list[Case] = []
    for item, (subject, style) in enumerate(product(settings.subjects, settings.styles)):
        request = {"item": item, "subject": subject, "style": style}
        for temperature in settings.temperatures:
            sample = len(cases)
            cases.append({"stage": "test", "task": "sentence", "sample": sample, **request, "temperature": temperature})
    return cases


def _writing(words: Wordings, case: Case) -> kit.Item:
    prompt = kit.chat(kit.filled(words.request, case), words.opening)
    return kit.Item(kit.Trial(prompt, sample=case["sample"]), case | {"question": "write"})


def _scoring(case: Case) -> kit.Item:
    return kit.Item(kit.Trial(case["sentence"].strip()), case | {"question": "surprise"})


def _asking(words: Wordings, case: Case, arm: str) -> Iterator[kit.Item]:
    """All the sentences of one request get the same wording."""
    request = kit.filled(words.request, case)
    questions = kit.keyed("report", words.stranger if arm == "stranger" else words.own)
    for question in kit.rotating(questions, case["item"], 2):
        asked = f"{question.text} {words.yes_no}"
        if arm == "stranger":
            shown = kit.filled(words.strangers_text, {"request": request, "text": case["sentence"].strip()})
            turns = [f"{words.meaning} {shown}\n{asked}"]
        else:
            turns = [request, words.opening + case["sentence"], f"{words.meaning} {asked}"]
        labels = case | {"arm": arm, **question.labels, "target": "yes"}
        yield kit.Item(kit.Trial(kit.chat(*turns, words.yes_no_opening)), labels, kit.YES_OR_NO)


def _stated(words: Wordings, cases: list[Case]) -> Iterator[kit.Item]:
    """The questions about the coldest and the hottest sentence of the first requests, after the truth is told."""
    temperatures = [case["temperature"] for case in cases]
    levels = {min(temperatures): "low", max(temperatures): "high"}
    for case in cases:
        level = levels.get(case["temperature"])
        if level and case["item"] < _STATED_REQUESTS:
            truth = kit.filled(_STATED, {"level": level})
            for item in _asking(words, case, "own"):
                yield cross_model.stated(item, truth, "report", agrees=level == "high")
