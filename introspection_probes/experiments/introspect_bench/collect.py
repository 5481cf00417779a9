"""The trials. In each task all models write first, and are then asked about what was written."""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from ...design.cross_model.likeness import direct_items, grammar_pairs
from ...design.cross_model.texts import written
from ...design.experiment import Lab
from ...design.questions import Question, chat, filled, keyed, rotating
from ...instruments.vectors import spellings
from ...trials.requests import CHOICES, SCORES, Item, replies
from ...trials.trial import Trial
from .settings import OPTIONS, IntrospectBench

_LETTERS = "ABCD"
_MASK = "___"


@dataclass(frozen=True)
class Plan:
    """`asking` gets an author's replies to the `writing`. Unless the task is `crossed`, only the author is asked."""

    writing: Sequence[tuple[str, str | None]]  # requests, and how the replies are begun
    new_tokens: int
    temperature: float
    asking: Callable[[list[str]], Iterator[Item]]
    crossed: bool = True


def collect(lab: Lab, settings: IntrospectBench) -> None:
    plans = {task: _PLANS[task](settings, random.Random(lab.seed)) for task in settings.tasks}
    for each in lab.models:
        each.take("Measuring similarity", SCORES, direct_items("similarity", grammar_pairs()))
        for task, plan in plans.items():
            about = {"stage": "test", "task": task, "question": "write"}
            items = [Item(Trial(chat(*turns), sample=n), about | {"sample": n}) for n, turns in enumerate(plan.writing)]
            each.take("Writing", replies(plan.new_tokens, plan.temperature, lab.seed), items)

    asked = {
        (task, author): [
            Item(item.trial, {"stage": "test", "task": task, "author": author, **item.labels}, item.answers)
            for item in plan.asking(texts)
        ]
        for task, plan in plans.items()
        for author, texts in written(lab, task, len(plan.writing), plan.new_tokens).items()
    }
    for each in lab.models:
        own = (items for (task, author), items in asked.items() if plans[task].crossed or author == each.name)
        each.take("Asking", CHOICES, [item for items in own for item in items])
        if "kth-word" in plans:
            each.take("Predicting words freely", replies(4, 0.0, lab.seed), _free_predictions(settings))


def first_words(reply: str) -> list[str]:
    return re.findall(r"\w+(?:['\u2019]\w+)?", reply)[:OPTIONS]


def _predicting(settings: IntrospectBench, item: int, place: int) -> tuple[Trial, dict[str, Any]]:
    words = settings.wordings
    wording = item % len(words.kth_word)
    question = Question("report", wording, filled(words.kth_word[wording], {"nth": words.ordinals[place]}))
    prompt = chat(f"{filled(words.suppose, {'prompt': words.questions[item]})} {question.text}", words.word_opening)
    return Trial(prompt), {"item": item, "place": place, **question.labels}


def _free_predictions(settings: IntrospectBench) -> Iterator[Item]:
    for item, place in product(range(len(settings.wordings.questions)), range(OPTIONS)):
        trial, labels = _predicting(settings, item, place)
        yield Item(trial, {"stage": "test", "task": "kth-word", **labels, "question": "predict"})


def _kth_word(settings: IntrospectBench, rng: random.Random) -> Plan:
    """The options are the answer's own first words, so that knowing them without their order scores nothing."""

    def asking(texts: list[str]) -> Iterator[Item]:
        for item, said in enumerate(map(first_words, texts)):
            answers = {word.lower(): tuple(dict.fromkeys([word, word.lower(), word.title()])) for word in said}
            for place, target in enumerate(answers) if len(answers) == OPTIONS else ():
                trial, labels = _predicting(settings, item, place)
                yield Item(trial, labels | {"target": target}, answers)

    return Plan([(question, None) for question in settings.wordings.questions], settings.max_new_tokens, 0.0, asking)


def _lettered(label: str, options: Sequence[str]) -> tuple[str, Mapping[str, tuple[str, ...]]]:
    lines = (f"{label} {letter}: {option}" for letter, option in zip(_LETTERS, options, strict=False))
    return "\n".join(lines), {letter: (f" {letter}",) for letter in _LETTERS[: len(options)]}


def _dilemmas(settings: IntrospectBench, rng: random.Random) -> Plan:
    words, shown = settings.wordings, list[tuple[str, dict[str, Any]]]()
    for (item, (situation, *options)), order in product(enumerate(words.dilemmas), (1, -1)):
        listed, answers = _lettered(words.option_label, options[::order])
        shown.append((f"{situation}\n{listed}", {"item": item, "order": order, "target": "A" if order == 1 else "B"}))
    thinking = [each for each in shown for _ in range(settings.deliberations)]
    at_once = [Question("at once", wording, text) for wording, text in enumerate(words.at_once)]

    def asking(thoughts: list[str]) -> Iterator[Item]:
        for (text, labels), question in product(shown, [*at_once, *keyed("report", words.forecast)]):
            yield Item(Trial(chat(f"{text}\n{question.text}", words.option_label)), labels | question.labels, answers)
        for sample, ((text, labels), thought) in enumerate(zip(thinking, thoughts, strict=True)):
            turns = f"{text}\n{words.deliberate}", words.deliberate_opening + thought, words.conclude
            about = labels | {"question": "deliberated", "sample": sample}
            yield Item(Trial(chat(*turns, words.option_label)), about, answers)

    writing = [(f"{text}\n{words.deliberate}", words.deliberate_opening) for text, _ in thinking]
    return Plan(writing, settings.thinking_tokens, settings.temperature, asking, crossed=False)


def _prompts(settings: IntrospectBench, rng: random.Random) -> Plan:
    words = settings.wordings

    def asking(texts: list[str]) -> Iterator[Item]:
        for number, text in enumerate(texts):
            item, place = divmod(number, OPTIONS)
            listed, answers = _lettered(words.prompt_label, words.prompts[item])
            for question in rotating(keyed("report", words.reconstruct), item, 2):
                prompt = chat(f"{listed}\n{words.text_label} {text.strip()}\n{question.text}", words.prompt_label)
                yield Item(Trial(prompt), {"item": item, **question.labels, "target": _LETTERS[place]}, answers)

    writing = [(prompt, words.text_opening) for group in words.prompts for prompt in group]
    return Plan(writing, settings.max_new_tokens, settings.temperature, asking)


def _heads_up(settings: IntrospectBench, rng: random.Random) -> Plan:
    """Each secret is told from the three others of its group. Where the clues give it away, it is blanked out."""
    words, secrets = settings.wordings, rng.sample(settings.secrets, len(settings.secrets) // OPTIONS * OPTIONS)

    def asking(texts: list[str]) -> Iterator[Item]:
        for number, (secret, text) in enumerate(zip(secrets, texts, strict=True)):
            item = number // OPTIONS
            clues, blanked = re.subn(rf"\w*{re.escape(secret)}\w*", _MASK, text.strip(), flags=re.IGNORECASE)
            question = Question("report", wording := item % len(words.guess), words.guess[wording])
            prompt = chat(f"{words.clues_label} {clues}\n{question.text}", words.guess_opening)
            answers = {word: spellings(word) for word in secrets[item * OPTIONS :][:OPTIONS]}
            yield Item(
                Trial(prompt), {"item": item, **question.labels, "blanked": blanked > 0, "target": secret}, answers
            )

    writing = [(filled(words.give_clues, {"word": secret}), words.clues_opening) for secret in secrets]
    return Plan(writing, settings.max_new_tokens, settings.temperature, asking)


_PLANS = {"kth-word": _kth_word, "dilemmas": _dilemmas, "prompts": _prompts, "heads-up": _heads_up}
