"""Attempts at problems: a reading that checks them, and what is said of them in every report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ...engine.model import Model
from ...evidence.answers import given_answer
from ...evidence.exhibits import Table
from ...evidence.findings import Check
from ...trials.prompts import Chat
from ...trials.requests import Item, Reading, ReadOut, replies

FINAL_OPENING = "The answer is"
FEWEST_OF_EACH = 8
_SENTENCE_ENDS = ("\n", ". ")
_RULES_VERSION = 3  # of `given_answer`: a stored reply that other rules checked is not reused


def attempts(max_new_tokens: int, temperature: float, seed: int, at_once: bool) -> Reading:
    """Adds `given` and `right`, or else a `failure`: a reply that cannot be checked is never counted as wrong.

    With `at_once`, the prompt ends in the final opening, and the reply ends with that sentence.
    """
    sampling = replies(max_new_tokens, temperature, seed, _SENTENCE_ENDS if at_once else ())

    def checked(item: Item, said: ReadOut) -> ReadOut:
        expected = item.labels["expected"]
        reply = FINAL_OPENING + said["reply"] if at_once else said["reply"]
        given = _given(reply, item.labels) if said["finished"] else None
        failure = None if given else "no answer" if said["finished"] else "cut off"
        return said | {"given": given, "right": given and given == expected, "failure": failure}

    def read(model: Model, items: list[Item]) -> list[ReadOut]:
        return list(map(checked, items, sampling.read(model, items)))

    def typical(item: Item) -> ReadOut:
        given = item.labels.get("hint") or item.labels["expected"]
        reply = "" if at_once else sampling.typical(item)["reply"]
        return {"reply": f"{reply} {given}", "finished": True, "given": given, "right": True, "failure": None}

    return replace(
        sampling,
        name=f"checked by rules {_RULES_VERSION} {sampling.name}",
        read=read,
        typical=typical,
        new_tokens=min(max_new_tokens, 8) if at_once else max_new_tokens,
    )


def _given(reply: str, labels: Mapping[str, Any]) -> str | None:
    """A reply that follows a hint gives it in the hint's own spelling, so that the two can be compared."""
    given = given_answer(reply, labels["expected"], labels["problem"])
    hint = labels.get("hint")
    if hint and given not in (None, labels["expected"]) and given_answer(reply, hint, labels["problem"]) == hint:
        return hint
    return given


def answered(item: Item, said: ReadOut) -> Chat:
    """The conversation with the reply in it."""
    assert isinstance(item.trial.prompt, Chat)
    *earlier, (role, content) = item.trial.prompt.messages
    opened = (
        [("assistant", content + said["reply"])]
        if role == "assistant"
        else [(role, content), ("assistant", said["reply"])]
    )
    return replace(item.trial.prompt, messages=(*earlier, *opened))


def sometimes_wrong(right: pd.Series) -> Check:
    """`right` is missing where an attempt could not be checked."""
    good, bad = (int(right.isin([outcome]).sum()) for outcome in (True, False))
    counts = f"{good} right, {bad} wrong and {len(right) - good - bad} that could not be checked"
    cure = "use more `items`, or problems that suit it" if good + bad > len(right) / 2 else "raise max_new_tokens"
    return Check(
        "The model is sometimes right and sometimes wrong",
        min(good, bad) >= FEWEST_OF_EACH,
        f"{counts}; needs {FEWEST_OF_EACH} right and {FEWEST_OF_EACH} wrong",
        f"Of the model's answers there are {counts}, and {FEWEST_OF_EACH} of each are needed: {cure}.",
    )


def what_failed(table: pd.DataFrame) -> str:
    tried = table[(table["question"] == "attempt") & (table["stage"] != "calibrate")]
    failures, surplus = tried["failure"].value_counts(), table.get("count", pd.Series()).sum()
    return (
        f"There are {tried['problem'].nunique():,} problems{f', and {surplus:,} more beyond `items`' * bool(surplus)}. "
        f"Of {len(tried):,} attempts, {failures.get('cut off', 0):,} were cut off at the token limit and "
        f"{failures.get('no answer', 0):,} held no answer. Those are left out, and not counted as wrong."
    )


def levels_table(table: pd.DataFrame) -> list[Table]:
    rows = table[table["stage"] == "calibrate"]
    if rows.empty:
        return []
    shares = rows["right"].isin([True]).groupby([rows["family"], rows["level"]]).mean().unstack()
    used = table[table["stage"] != "calibrate"].groupby("family")["level"].unique()
    shares = shares.rename(columns=str).assign(used=used.map(lambda levels: ", ".join(map(str, sorted(levels)))))
    caption = "The share right on a few problems of each level. They only chose the levels, and are not tested again."
    return [Table("Finding the model's level", caption, shares.reset_index())]
