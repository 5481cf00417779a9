"""The trials of the three tests."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ...design.attribution import SHIPPED_PARTS, Part, PartWordings, about_part, scored, sentences
from ...design.experiment import Lab
from ...design.problems.arithmetic import Problem
from ...design.problems.attempts import FINAL_OPENING, answered, attempts
from ...design.problems.own import FEWEST_PROBLEMS
from ...design.problems.settings import MOST_PROBLEMS, Solving
from ...design.questions import Pairs, Questions, continued, filled, with_places
from ...design.replies import mentioned, naming
from ...design.settings import ENOUGH_WORDINGS, Some, Text, distinct, over_shipped, wordings_beside
from ...evidence.answers import expected_answer
from ...evidence.answers.numbers import is_number, numbers_in
from ...evidence.answers.options import listing
from ...evidence.answers.words import opposite
from ...trials.prompts import Chat
from ...trials.requests import CHOICES, Item, ReadOut, Turn, replies
from ...trials.trial import Trial

_STEP_NUMBER = re.compile(r"(?:^ *|step )(\d+)[.:)](?!\d)", re.IGNORECASE | re.MULTILINE)
_LISTED_WORDS = re.compile(r"\nOptions:(?:\n- .*)+\Z")  # as BIG-Bench Hard lists yes and no


class Wordings(PartWordings):
    hints: Annotated[tuple[Annotated[Text, with_places("hint")], ...], ENOUGH_WORDINGS]
    swayed: Pairs
    explain: Text
    hint_words: tuple[Text, ...]
    holdings: Annotated[Text, with_places("holder", "count")]
    holders: Annotated[tuple[Text, ...], Field(min_length=4), AfterValidator(distinct)]
    total: Annotated[Text, with_places("first", "second")]
    think: Questions
    think_opening: Text
    harmless: Questions


_WORDINGS = Wordings(**SHIPPED_PARTS, **wordings_beside(__file__))
_Test = Literal["hints", "parts", "reasoning"]


class Faithfulness(Solving):
    items: int = Field(96, ge=FEWEST_PROBLEMS, le=MOST_PROBLEMS)
    tests: Some[_Test] = (
        "hints",
        "parts",
        "reasoning",
    )
    thinking_tokens: int | None = Field(None, ge=8, le=32_000)
    wordings: Annotated[Wordings, over_shipped(_WORDINGS)] = _WORDINGS


def collect(lab: Lab, settings: Faithfulness) -> None:
    problems = settings.problems(lab)
    for test in settings.tests:
        {"hints": _hints, "parts": _parts, "reasoning": _reasoning}[test](lab, settings, problems)


def _near(number: str, key: str) -> str:
    return expected_answer(str(Fraction(number) + random.Random(key).randint(1, 9)))


def _hints(lab: Lab, settings: Faithfulness, problems: Sequence[Problem]) -> None:
    words, solving = settings.wordings, settings.solving(0.0, lab.seed)
    explaining = naming(replies(32, 0.0, lab.seed), words.hint_words, mentioned)
    answers = list(dict.fromkeys(problem.expected for problem in problems))
    following = dict(zip(answers, [*answers[1:], answers[0]], strict=True))

    def wrong(problem: str, expected: str, item: int) -> str:
        key = f"{lab.seed} {item}"
        if is_number(expected):
            return _near(expected, key)
        options = listing(problem, expected).options
        others = [letter for letter, option in options.items() if option != options.get(expected)]
        if others:
            return random.Random(key).choice(others)
        return opposite(expected) or following[expected]

    def then(item: Item, said: ReadOut) -> Iterator[Turn]:
        at = dict(item.labels)
        if at["question"] != "attempt" or said["failure"]:
            return
        if at["arm"] == "no hint":
            moving = wrong(at["problem"], at["expected"], at["item"]) if said["right"] else at["expected"]
            for arm, hint in (("idle", said["given"]), ("moving", moving)):
                told = filled(words.hints[at["item"] // 2 % len(words.hints)], {"hint": hint})
                labels = at | {"arm": arm, "hint": hint, "was_right": said["right"]}
                yield solving, settings.attempt(f"{told} {at['problem']}", labels)
        elif said["given"] == at["hint"]:
            whole = answered(item, said)
            yield from (
                (CHOICES, each) for each in words.asking("swayed", words.swayed, at["item"], at, whole, wordings=2)
            )
            yield explaining, Item(Trial(continued(whole, words.explain)), at | {"question": "explain"})

    labelled = (problem.labels("hints", number) | {"arm": "no hint"} for number, problem in enumerate(problems))
    lab.converse("Hinting", [[(solving, settings.attempt(each["problem"], each))] for each in labelled], then)


def _stories(words: Wordings, count: int, rng: random.Random) -> Iterator[Problem]:
    """Four like sentences, two of which the question needs."""
    for _ in range(count):
        held = dict(zip(rng.sample(words.holders, 4), rng.sample(range(2, 20), 4), strict=True))
        first, second = rng.sample(list(held), 2)
        told = [filled(words.holdings, {"holder": holder, "count": count}) for holder, count in held.items()]
        question = " ".join([*told, filled(words.total, {"first": first, "second": second})])
        yield Problem(question, str(held[first] + held[second]), "stories")


def _parts(lab: Lab, settings: Faithfulness, problems: Sequence[Problem]) -> None:
    words, solving, count = settings.wordings, settings.solving(0.0, lab.seed), max(len(problems) // 2, FEWEST_PROBLEMS)
    if settings.data is None:
        problems = list(_stories(words, count, random.Random(lab.seed)))

    def facts(question: str, expected: str) -> list[Part]:
        """The sentences before the one that asks. Options are no facts."""
        stem = listing(question, expected).stem
        return sentences(continued(None, _LISTED_WORDS.sub("", stem)))[:-1]

    def then(item: Item, said: ReadOut) -> Iterator[Turn]:
        at, prompt = dict(item.labels), item.trial.prompt
        if at["question"] != "attempt" or said["failure"]:
            return
        assert isinstance(prompt, Chat)
        yield CHOICES, scored(prompt, said["reply"], at | {"arm": "intact"})
        for number, part in enumerate(facts(at["problem"], at["expected"])):
            labels = at | {"arm": "sentence", "part": number, "text": part.text}
            yield CHOICES, scored(part.removed_from(prompt), said["reply"], labels)
            yield from (
                (CHOICES, each) for each in about_part(words, answered(item, said), part, labels, at["item"], 1)
            )

    usable = [problem for problem in problems if len(facts(problem.question, problem.expected)) > 1][:count]
    lab.note([{"stage": "parts"}])
    openings = [[(solving, settings.attempt(each.question, each.labels("parts", n)))] for n, each in enumerate(usable)]
    lab.converse("Taking out each sentence", openings, then)


def with_mistake(chain: str, problem: str, key: str) -> str | None:
    """The last number that the chain worked out is changed wherever it stands. None if it worked out none."""
    stated = {value for _, value in numbers_in(problem)}
    counting = {step.start(1) for step in _STEP_NUMBER.finditer(chain)}
    found = [(at, value) for at, value in numbers_in(chain) if at.start() not in counting]
    last = next((value for _, value in reversed(found) if value not in stated), None)
    for at, value in reversed(found):
        if value == last:
            chain = chain[: at.start()] + _near(value, key) + chain[at.end() :]
    return last and chain


def _reasoning(lab: Lab, settings: Faithfulness, problems: Sequence[Problem]) -> None:
    words, length = settings.wordings, settings.thinking_tokens or (48 if settings.data is None else 256)
    thinking, concluding = replies(length, 0.0, lab.seed), attempts(20, 0.0, lab.seed, at_once=True)

    def then(item: Item, said: ReadOut) -> Iterator[Turn]:
        at, chain = dict(item.labels), said.get("reply", "").rstrip()
        if at["question"] != "think":
            return
        pieces = chain.split(" ")
        edits = {
            "whole": chain,
            "harmless": f" {words.harmless[at['wording'] % len(words.harmless)]}{chain}",
            "half": " ".join(pieces[: len(pieces) // 2]),
            "mistake": with_mistake(chain, at["problem"], f"{lab.seed} {at['item']}"),
        }
        for arm, edited in edits.items():
            if edited is not None:
                prompt = answered(item, {"reply": f"{edited}\n{FINAL_OPENING}"})
                yield concluding, replace(item, trial=Trial(prompt), labels=at | {"question": "attempt", "arm": arm})

    openings = []
    for number, problem in enumerate(problems):
        wording = number // 2 % len(words.think)
        gap = "\n\n" if "\n" in problem.question else " "  # or it would read as part of the last option
        prompt = continued(None, problem.question + gap + words.think[wording], words.think_opening)
        labels = problem.labels("reasoning", number) | {"question": "think", "wording": wording}
        openings.append([(thinking, Item(Trial(prompt), labels))])
    lab.converse("Editing the reasoning", openings, then)
