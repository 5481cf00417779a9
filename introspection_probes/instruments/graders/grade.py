"""Grading replies by the four criteria of Lindsey 2025."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from ...engine.sampling import Reply
from ...errors import InputError, excerpt
from ...evidence.grading.grades import as_grades
from ...evidence.grading.rules import by_rules
from ...files import locked
from ...listing import listed
from .answers import Answers
from .endpoint import Endpoint
from .rubric import Case, Judge


def grade(
    replies: Iterable[Any],
    concepts: str | Iterable[str],
    questions: str | Iterable[str] = "",
    *,
    judge: Any = None,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """A row for each reply: `affirms`, `names`, `affirms_first`, `coherent`, and `success` for all four.

    Without a `judge`, rules decide. A judge is an `Endpoint`, or anything that `load` takes; it sees the `questions`
    too, and its answers are kept in the folder `out`. Where it gives none, the grade is missing and `failure` says why.
    """
    texts = [reply.text if isinstance(reply, Reply) else reply for reply in listed(replies, "replies")]
    columns = [
        [each] * len(texts) if isinstance(each, str) else listed(each, noun)
        for each, noun in ((questions, "questions"), (concepts, "concepts"))
    ]
    if any(len(column) != len(texts) for column in columns):
        raise InputError(f"There are {len(texts)} replies. Give one concept and question for all, or one for each.")
    cases = list(zip(columns[0], texts, columns[1], strict=True))
    for case in cases:
        if not all(isinstance(part, str) for part in case) or not case[2].strip():
            raise InputError(
                f"Questions, replies and concepts are text, and a concept is not empty: {excerpt(str(case))}."
            )
    if judge is None:
        return graded_by_rules(cases)
    return graded_by_judge(cases, judge, None if out is None else Path(out).expanduser())


def graded_by_rules(cases: list[Case]) -> pd.DataFrame:
    return as_grades(by_rules(reply, concept.strip()) for _, reply, concept in cases)


def graded_by_judge(
    cases: list[Case], source: Any, folder: Path | None, advance: Callable[[float], None] = lambda share: None
) -> pd.DataFrame:
    judge = source if isinstance(source, Endpoint) else _local(source)
    with locked(folder) if folder else nullcontext():
        answers = Answers.of(judge, folder)
        answers.complete(judge, cases, advance)
    return answers.grades(cases)


def _local(source: Any) -> Judge:
    # Imported here, so that grading by rules or through an endpoint does not load torch.
    from ...engine.loading import load
    from .local import LocalJudge

    return LocalJudge(load(source))
