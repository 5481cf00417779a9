"""A judge's answers on disk, so that none is asked for twice."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ...evidence.grading.grades import CRITERIA, as_grades
from ...files import digest, read_manifest, write_json
from .rubric import Case, Judge, messages, trial_cases

VERSION = 1
_BATCH = 64


def _key(case: Case, criterion: str) -> str:
    return f"{digest(case)} {criterion}"


class Answers:
    """By case and criterion. Each keeps a hash of its prompt, so that a changed rubric is asked again."""

    def __init__(self, name: str, file: Path | None) -> None:
        self.name = name
        self._file = file
        self._held: dict[str, dict[str, Any]] = {}
        self._unfit: dict[str, str] = {}  # the criteria that this judge cannot apply, and why
        if file and file.exists():
            content = read_manifest(file, "a folder of grades", VERSION)
            self.name = content["judge"]
            self._unfit = content["unfit"]
            self._held = content["answers"]

    @classmethod
    def of(cls, judge: Judge, folder: Path | None) -> "Answers":
        stem = re.sub(r"[^\w.-]+", "_", Path(judge.name).name)[:60].lstrip(".")
        return cls(judge.name, folder and folder / f"{stem}-{digest(judge.identity)[:8]}.json")

    def complete(self, judge: Judge, cases: Sequence[Case], advance: Callable[[float], None]) -> None:
        """Try the judge on the clear cases, and have it grade by the criteria on which it gets at most one wrong."""
        self._ask(judge, [(case, name) for name in CRITERIA for case in trial_cases(name)], lambda share: None)
        self._unfit = {}
        for name in CRITERIA:
            found = [(self._held[_key(case, name)], truth) for case, truth in trial_cases(name).items()]
            wrong = [answer["failure"] for answer, truth in found if answer["yes"] != truth]
            if len(wrong) > 1:
                self._unfit[name] = next(
                    filter(None, wrong), f"it gets clear cases of `{name}` wrong: use a larger judge"
                )
        self._save()
        self._ask(judge, [(case, name) for case in cases for name in CRITERIA if name not in self._unfit], advance)

    def _ask(self, judge: Judge, questions: list[tuple[Case, str]], advance: Callable[[float], None]) -> None:
        """Ask what is not stored, or failed before. Cases that differ only in their concept share two answers."""
        wanted: dict[str, tuple[Any, list[str]]] = {}
        for case, criterion in questions:
            prompt = messages(criterion, *case)
            held = self._held.get(_key(case, criterion), {})
            if held.get("yes") is None or held["prompt"] != digest(prompt):
                wanted.setdefault(digest(prompt), (prompt, []))[1].append(_key(case, criterion))
        waiting = list(wanted)
        for start in range(0, len(waiting), _BATCH):
            batch = waiting[start : start + _BATCH]
            for mark, answer in zip(batch, judge.answer([wanted[mark][0] for mark in batch]), strict=True):
                self._held |= dict.fromkeys(wanted[mark][1], {"prompt": mark} | vars(answer))
            self._save()
            advance(len(batch) / len(waiting))

    def _save(self) -> None:
        if self._file:
            content = {"judge": self.name, "unfit": self._unfit, "answers": self._held}
            write_json(self._file, {"format_version": VERSION} | content)

    def grades(self, cases: Sequence[Case]) -> pd.DataFrame:
        def answer(case: Case, criterion: str) -> dict[str, Any]:
            missing = {"yes": None, "failure": self._unfit.get(criterion, "it has not been asked yet")}
            return missing if criterion in self._unfit else self._held.get(_key(case, criterion), missing)

        found = [[answer(case, name) for name in CRITERIA] for case in cases]
        failures = [next((each["failure"] for each in answers if each["yes"] is None), None) for answers in found]
        return as_grades(([each["yes"] for each in answers] for answers in found), failures)
