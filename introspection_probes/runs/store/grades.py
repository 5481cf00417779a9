"""A run's grades: by the rules, and by each judge whose answers are in its folder."""

from pathlib import Path
from typing import Any

import pandas as pd

from ...evidence.exhibits import Section
from ...evidence.grading.grades import graded_replies
from ...instruments.graders.answers import Answers
from ...instruments.graders.grade import graded_by_judge, graded_by_rules
from ...instruments.graders.rubric import Case
from ..progress import showing_progress


def _cases(replies: pd.DataFrame) -> list[Case]:
    """All that a grader gets. The arm is not part of it."""
    return list(zip(replies["question"], replies["reply"], replies["concept"], strict=True))


def add_grades(run: Path, replies: pd.DataFrame, judge: Any, progress: bool) -> None:
    with showing_progress(1, progress) as bar:
        bar.begin("Grading replies")
        graded_by_judge(sorted(_cases(replies)), judge, run / "grades", bar.advance)


def grades_section(run: Path, replies: pd.DataFrame) -> Section:
    cases = _cases(replies)
    by_grader = {"rules": graded_by_rules(cases)}
    for file in sorted((run / "grades").glob("*.json")):
        answers = Answers("", file)
        by_grader[file.stem if answers.name in by_grader else answers.name] = answers.grades(cases)
    return graded_replies(replies, by_grader)
