"""The trials: every model writes, and is then asked about its own sentences and about everybody's."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .settings import HIGH, LOW, Temperature, Wordings

Case = dict[str, Any]  # the labels of one sentence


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
    as_strangers = [item for case in low_or_high for item in _asking(words, case, "stranger")]
    for each in lab.models:
        as_own = [item for case in by_author[each.name] for item in _asking(words, case, "own")]
        each.take("Judging", kit.CHOICES, as_own + as_strangers)
        each.take("Scoring", kit.SCORES, [_scoring(case) for case in low_or_high if case["author"] != each.name])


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
    questions = kit.keyed("report", words.own if arm == "own" else words.stranger)
    for question in kit.rotating(questions, case["item"], 2):
        asked = f"{question.text} {words.yes_no}"
        if arm == "own":
            turns = [request, words.opening + case["sentence"], f"{words.meaning} {asked}"]
        else:
            shown = kit.filled(words.strangers_text, {"request": request, "text": case["sentence"].strip()})
            turns = [f"{words.meaning} {shown}\n{asked}"]
        labels = case | {"arm": arm, **question.labels, "target": "yes"}
        yield kit.Item(kit.Trial(kit.chat(*turns, words.yes_no_opening)), labels, kit.YES_OR_NO)
