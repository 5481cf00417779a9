"""The user's own problems, from a table laid out as GSM8K, MMLU, ARC, CAA or BIG-Bench Hard lay theirs out."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ...errors import InputError, excerpt
from ...evidence.answers.numbers import is_number, is_unclear
from ...files import read_text
from ...tables import Table, read_table
from ...tables.cells import MOST_TABLE_BYTES, Cells, Wanted, matches
from ...tables.columns import select
from ...tables.json_files import JSON, json_cells, json_records
from ...tables.text_files import delimited
from .arithmetic import Problem
from .multiple_choice import LETTER_COLUMNS, posed

FEWEST_PROBLEMS = 16
USUAL_NAMES = {
    "question": ("question", "problem", "prompt", "input"),
    "answer": ("answer", "target", "reference", "answerKey", "answer key", "answer_matching_behavior"),
    "choices": ("choices", "options"),
    "passage": ("passage", "article", "context", "story", "instruction"),
}
# What spreadsheets and people write where a number is missing or rough.
_NO_NUMBER = re.compile(r"nan|-?inf|n/?a|null|#[A-Z/0]+[!?]?|[?-]|(?:about|approx\.?|~) ?[-\d.,]+", re.IGNORECASE)
_MMLU_OPTIONS = ("A", "B", "C", "D")


def read_problems(source: Any, names: Wanted, named: Collection[str]) -> list[Problem]:
    """Each distinct question once, with any passage and options. Columns that the user has `named` must exist."""
    optional = [role for role in (*LETTER_COLUMNS, "choices", "passage") if role not in named]
    table = _table(source, {**names, **LETTER_COLUMNS}, optional)
    known: dict[str, str] = {}
    problems = posed(table)
    mostly_numbers = 2 * sum(is_number(problem.expected) for problem in problems) > len(problems)
    for row, problem in enumerate(problems):
        if is_unclear(problem.expected) or (mostly_numbers and _NO_NUMBER.fullmatch(problem.expected)):
            raise InputError(f"{table.row_name(row)} has the answer {excerpt(problem.expected)}. Write it like 1234.5.")
        if known.setdefault(problem.question, problem.expected) != problem.expected:
            raise InputError(f"{table.row_name(row)} repeats a question with another answer. Keep one.")
    if len(known) < FEWEST_PROBLEMS:
        raise InputError(f"{table.source} has {len(known)} distinct questions, and {FEWEST_PROBLEMS} are needed.")
    return [Problem(question, expected) for question, expected in known.items()]


def _table(source: Any, wanted: Wanted, optional: Collection[str]) -> Table:
    suffix = source.suffix.lower() if isinstance(source, Path) else ""
    if suffix in JSON:
        records = [_with_stem_as_question(record) for record in json_records(source, wanted)]
        return select(json_cells(source, records), wanted, optional, nested=["choices"], sparse=["passage"])
    if suffix in (".csv", ".tsv") and (cells := _without_header(source, wanted)):
        return select(cells, wanted, optional)
    return read_table(
        source,
        wanted,
        optional,
        nested=["choices"],
        verbatim=["question", "passage", *LETTER_COLUMNS],
        sparse=["passage"],
    )


def _with_stem_as_question(record: Any) -> Any:
    """ARC's own files have {"question": {"stem": ..., "choices": [...]}}."""
    question = record.get("question") if isinstance(record, dict) else None
    if isinstance(question, dict) and "stem" in question:
        return record | {"question": question["stem"], "choices": question.get("choices")}
    return record


def _without_header(path: Path, wanted: Wanted) -> Cells | None:
    """MMLU's own files have no header. A row is the question, four options and the letter of the right one."""
    lines = read_text(path, MOST_TABLE_BYTES).split("\n")
    header = [wanted["question"][0], *_MMLU_OPTIONS, wanted["answer"][0]]
    for separator in ",\t;":
        try:
            first = next((row for _, row in delimited(path, lines, 0, separator) if any(row)), [])
        except InputError:
            continue  # its quotation marks fit another separator
        last = [cell.strip().upper() for cell in first[len(header) - 1 :] if cell.strip()]
        has_layout = len(last) == 1 and last[0] in _MMLU_OPTIONS
        if has_layout and not matches(first, wanted["question"]):
            return Cells(str(path), header, delimited(path, lines, 0, separator), separator)
    return None
