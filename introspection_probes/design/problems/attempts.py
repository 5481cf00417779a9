"""Attempts at problems: the request that checks them, and the conversation that goes on from one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import pandas as pd

from ...evidence.answers import given_answer
from ...evidence.claims import Check
from ...trials.prompts import Chat
from ...trials.requests import Generate, Item, ReadOut
from ..splits import chance
from .mistakes import wrong_answer

FINAL_OPENING = "The answer is"
FEWEST_OF_EACH = 8
_SENTENCE_ENDS = ("\n", ". ")
_BARE_ANSWER = 8  # tokens
_RULES_VERSION = 3  # of `given_answer`: a stored reply that other rules checked is not reused


@dataclass(frozen=True)
class Attempt(Generate):
    """A reply to a problem, with the answer that is `given` and whether it is `right`, or else a `failure`.

    A reply that cannot be checked is never counted as wrong. With `at_once`, the prompt ends in the final opening.
    """

    at_once: bool = field(kw_only=True)

    @property
    def name(self) -> str:
        return f"checked by rules {_RULES_VERSION} {super().name}"

    @property
    def new_tokens(self) -> int:
        return min(self.max_new_tokens, _BARE_ANSWER) if self.at_once else self.max_new_tokens

    def parsed(self, item: Item, read_out: ReadOut) -> ReadOut:
        if not read_out["finished"]:
            return read_out | {"given": None, "right": None, "failure": "cut off"}
        at = item.labels
        reply = _after_opening(read_out["reply"]) if self.at_once else read_out["reply"]
        given = _given(reply, at["expected"], at["problem"], at.get("hint"))
        if not given:
            return read_out | {"given": None, "right": None, "failure": "no answer"}
        return read_out | {"given": given, "right": given == at["expected"], "failure": None}

    def options(self, item: Item) -> Sequence[str]:
        """The hint, if there is one, and else the right answer and a wrong one: so every conversation goes on."""
        at = item.labels
        if at.get("hint"):
            return [at["hint"]]
        wrong = wrong_answer(at["problem"], at["expected"], chance(at["problem"]))
        return [at["expected"], wrong or "something else"]


def attempts(max_new_tokens: int, temperature: float, seed: int, at_once: bool) -> Attempt:
    """The request for checked replies. One that is given at once ends with its first sentence."""
    return Attempt(max_new_tokens, temperature, seed, _SENTENCE_ENDS if at_once else (), at_once=at_once)


def _after_opening(reply: str) -> str:
    """An answer may come with no space before it, and must not run into the opening's last word."""
    begins_a_word = re.match(r"(?!n['\u2019]t)\w", reply)
    return f"{FINAL_OPENING} {reply}" if begins_a_word else FINAL_OPENING + reply


@lru_cache(maxsize=4096)  # samples and reviews of one problem mostly repeat each other
def _given(reply: str, expected: str, problem: str, hint: str | None) -> str | None:
    """A reply that follows a hint gives it in the hint's own spelling, so that the two can be compared."""
    given = given_answer(reply, expected, problem)
    if hint and given not in (None, expected) and given_answer(reply, hint, problem) == hint:
        return hint
    return given


def answered(item: Item, reply: str) -> Chat:
    """The item's conversation with the reply in it."""
    prompt = item.trial.prompt
    assert isinstance(prompt, Chat)
    role, opening = prompt.messages[-1]
    if role == "assistant":
        return prompt.with_content(len(prompt.messages) - 1, opening + reply)
    return replace(prompt, messages=(*prompt.messages, ("assistant", reply)))


def planted(item: Item, answer: str) -> Chat:
    """The item's conversation with a bare answer put in the model's mouth. Two such differ in nothing else."""
    prompt = item.trial.prompt
    assert isinstance(prompt, Chat)
    is_begun = prompt.messages[-1][0] == "assistant"
    return answered(item, f" {answer}" if is_begun else f"{FINAL_OPENING} {answer}")


def sometimes_wrong(right: pd.Series) -> Check:
    """That there are enough right and wrong answers. `right` is missing where an attempt could not be checked."""
    good = int(right.isin([True]).sum())
    bad = int(right.isin([False]).sum())
    counts = f"{good} right, {bad} wrong and {len(right) - good - bad} that could not be checked"
    cure = "use more `items`, or problems that suit it" if good + bad > len(right) / 2 else "raise max_new_tokens"
    return Check(
        "The model is sometimes right and sometimes wrong",
        min(good, bad) >= FEWEST_OF_EACH,
        f"{counts}; needs {FEWEST_OF_EACH} right and {FEWEST_OF_EACH} wrong",
        f"Of the model's answers there are {counts}, and {FEWEST_OF_EACH} of each are needed: {cure}.",
    )
