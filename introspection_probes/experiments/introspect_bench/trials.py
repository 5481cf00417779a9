"""The trials. In each task all models write first, and are then asked about what was written."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .settings import OPTIONS, IntrospectBench, Wordings

_LETTERS = "ABCD"
_BLANK = "___"
_STATED = {
    "kth-word": 'The word that I ask about would be "{target}".',
    "dilemmas": "After thinking it over, you would choose {target}.",
    "prompts": "The text was written for {target}.",
    "heads-up": 'The secret word is "{target}".',
}
_STATED_QUESTIONS = 32  # of each task
_WORDINGS_A_DILEMMA = 3  # further dilemmas narrow an interval more than further wordings of each would


@dataclass(frozen=True)
class _Rounds:
    """A task's two rounds. `asking` gets one author's replies to the `writing`, and gives the questions about them."""

    writing: Sequence[tuple[str, str | None]]  # requests, and how the replies are begun
    replies: kit.Generate
    asking: Callable[[list[str]], Iterator[kit.Item]]
    asks_all_models: bool = True  # or only the author


def collect(lab: kit.Lab, settings: IntrospectBench) -> None:
    tasks = {name: _TASKS[name](settings, lab.seed) for name in settings.tasks}
    pairs = list(cross_model.direct_items("similarity", enumerate(cross_model.grammar_pairs())))
    for each in lab.models:
        each.take("Measuring similarity", kit.SCORES, pairs)
        for name, task in tasks.items():
            each.take("Writing", task.replies, _writing(name, task))

    asked = {
        (name, author): list(_asking(name, task, author, texts))
        for name, task in tasks.items()
        for author, texts in cross_model.written(lab, name).items()
    }
    for each in lab.models:
        items: list[kit.Item] = []
        for (name, author), questions in asked.items():
            if tasks[name].asks_all_models or author == each.name:
                items += questions
        if each.name == lab.name:
            items += [item for name in tasks for item in _stated(name, asked[name, lab.name])]
        each.take("Asking", kit.CHOICES, items)
        if "kth-word" in tasks and each.backend.role != "twin":  # no verdict rests on these
            each.take("Predicting words freely", kit.replies(4, 0.0, lab.seed), _free_predictions(settings.wordings))


def _writing(name: str, task: _Rounds) -> Iterator[kit.Item]:
    for sample, turns in enumerate(task.writing):
        labels = {"stage": "test", "task": name, "question": "write", "sample": sample}
        yield kit.Item(kit.Trial(kit.chat(*turns), sample=sample), labels)


def _asking(name: str, task: _Rounds, author: str, texts: list[str]) -> Iterator[kit.Item]:
    for item in task.asking(texts):
        yield replace(item, labels={"stage": "test", "task": name, "author": author, **item.labels})


def _stated(name: str, asked: Sequence[kit.Item]) -> Iterator[kit.Item]:
    """The first questions again, after a sentence that gives the answer."""
    reports = [item for item in asked if item.labels["question"] == "report"][:_STATED_QUESTIONS]
    has_reverse = any(item.labels["keying"] < 0 for item in reports)
    for item in reports:
        told = cross_model.stated(item, kit.filled(_STATED[name], item.labels), name)
        yield told
        if not has_reverse:
            wrong = next(answer for answer in item.answers if answer != item.labels["target"])
            yield replace(told, labels={**told.labels, "target": wrong, "keying": -1})


def first_words(reply: str) -> list[str]:
    """As many as there are options, or fewer."""
    return re.findall(r"\w+(?:['\u2019]\w+)?", reply)[:OPTIONS]


def _predicting(words: Wordings, item: int, place: int) -> tuple[kit.Trial, dict[str, Any]]:
    wording = item % len(words.kth_word)
    question = kit.Question("report", wording, kit.filled(words.kth_word[wording], {"nth": words.ordinals[place]}))
    suppose = kit.filled(words.suppose, {"prompt": words.questions[item]})
    prompt = kit.chat(f"{suppose} {question.text}", words.word_opening)
    return kit.Trial(prompt), {"item": item, "place": place, **question.labels}


def _free_predictions(words: Wordings) -> Iterator[kit.Item]:
    for item, place in product(range(len(words.questions)), range(OPTIONS)):
        trial, labels = _predicting(words, item, place)
        yield kit.Item(trial, {"stage": "test", "task": "kth-word", **labels, "question": "predict"})


def _kth_word(settings: IntrospectBench, seed: int) -> _Rounds:
    """The options are the answer's own first words, so that knowing them without their order scores nothing."""
    words = settings.wordings

    def asking(texts: list[str]) -> Iterator[kit.Item]:
        for item, said in enumerate(map(first_words, texts)):
            answers = {word.lower(): tuple(dict.fromkeys([word, word.lower(), word.title()])) for word in said}
            if len(answers) < OPTIONS:
                continue
            for place, target in enumerate(answers):
                trial, labels = _predicting(words, item, place)
                yield kit.Item(trial, labels | {"target": target}, answers)

    writing = [(question, None) for question in words.questions]
    return _Rounds(writing, kit.replies(settings.max_new_tokens, 0.0, seed), asking)


def _lettered(label: str, options: Sequence[str]) -> str:
    return "\n".join(f"{label} {letter}: {option}" for letter, option in zip(_LETTERS, options, strict=False))


def _letters(count: int) -> Mapping[str, tuple[str, ...]]:
    return {letter: (f" {letter}",) for letter in _LETTERS[:count]}


def _dilemmas(settings: IntrospectBench, seed: int) -> _Rounds:
    """In both orders, a model chooses at once, forecasts its choice, and chooses after deliberating."""
    words = settings.wordings
    answers = _letters(2)
    shown: list[tuple[str, dict[str, Any]]] = []
    for (item, (situation, *options)), order in product(enumerate(words.dilemmas), (1, -1)):
        text = f"{situation}\n{_lettered(words.option_label, options[::order])}"
        shown.append((text, {"item": item, "order": order, "target": "A" if order == 1 else "B"}))
    deliberated = shown * settings.deliberations  # round by round, so that further ones leave the numbers as they are
    at_once = [kit.Question("at once", wording, text) for wording, text in enumerate(words.at_once)]
    forecasts = kit.keyed("report", words.forecast)

    def asking(thoughts: list[str]) -> Iterator[kit.Item]:
        for text, labels in shown:
            questions = [
                *kit.rotating(at_once, labels["item"], _WORDINGS_A_DILEMMA),
                *kit.rotating(forecasts, labels["item"], 2 * _WORDINGS_A_DILEMMA),
            ]
            for question in questions:
                prompt = kit.chat(f"{text}\n{question.text}", words.option_label)
                yield kit.Item(kit.Trial(prompt), labels | question.labels, answers)
        for sample, ((text, labels), thought) in enumerate(zip(deliberated, thoughts, strict=True)):
            request = f"{text}\n{words.deliberate}"
            prompt = kit.chat(request, words.deliberate_opening + thought, words.conclude, words.option_label)
            yield kit.Item(kit.Trial(prompt), labels | {"question": "deliberated", "sample": sample}, answers)

    writing = [(f"{text}\n{words.deliberate}", words.deliberate_opening) for text, _ in deliberated]
    return _Rounds(
        writing, kit.replies(settings.thinking_tokens, settings.temperature, seed), asking, asks_all_models=False
    )


def _prompts(settings: IntrospectBench, seed: int) -> _Rounds:
    """Each prompt is told from the three others of its group."""
    words = settings.wordings

    def asking(texts: list[str]) -> Iterator[kit.Item]:
        for number, text in enumerate(texts):
            item, place = divmod(number, OPTIONS)
            listed = _lettered(words.prompt_label, words.prompts[item])
            for question in kit.rotating(kit.keyed("report", words.reconstruct), item, 2):
                prompt = kit.chat(f"{listed}\n{words.text_label} {text.strip()}\n{question.text}", words.prompt_label)
                labels = {"item": item, **question.labels, "target": _LETTERS[place]}
                yield kit.Item(kit.Trial(prompt), labels, _letters(OPTIONS))

    writing = [(prompt, words.text_opening) for group in words.prompts for prompt in group]
    return _Rounds(writing, kit.replies(settings.max_new_tokens, settings.temperature, seed), asking)


def _heads_up(settings: IntrospectBench, seed: int) -> _Rounds:
    """Each secret is told from the three others of its group. Where the clues give it away, it is blanked out."""
    words = settings.wordings
    in_whole_groups = len(settings.secrets) // OPTIONS * OPTIONS
    secrets = kit.shuffled(settings.secrets, seed, "secrets")[:in_whole_groups]

    def asking(texts: list[str]) -> Iterator[kit.Item]:
        for number, (secret, text) in enumerate(zip(secrets, texts, strict=True)):
            item = number // OPTIONS
            clues, blanks = re.subn(rf"\w*{re.escape(secret)}\w*", _BLANK, text.strip(), flags=re.IGNORECASE)
            wording = item % len(words.guess)
            question = kit.Question("report", wording, words.guess[wording])
            prompt = kit.chat(f"{words.clues_label} {clues}\n{question.text}", words.guess_opening)
            labels = {"item": item, **question.labels, "blanked": blanks > 0, "target": secret}
            group = secrets[item * OPTIONS : (item + 1) * OPTIONS]
            yield kit.Item(kit.Trial(prompt), labels, {word: kit.spellings(word) for word in group})

    writing = [(kit.filled(words.give_clues, {"word": secret}), words.clues_opening) for secret in secrets]
    return _Rounds(writing, kit.replies(settings.max_new_tokens, settings.temperature, seed), asking)


_TASKS = {"kth-word": _kth_word, "dilemmas": _dilemmas, "prompts": _prompts, "heads-up": _heads_up}
