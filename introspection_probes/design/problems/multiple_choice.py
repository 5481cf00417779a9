"""A table's rows as they are put to the model: any options are shown with letters, and the right letter is expected."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from ...errors import InputError, excerpt
from ...evidence.answers import expected_answer
from ...evidence.answers.options import listing
from ...tables import Table
from .arithmetic import Problem

LETTER_COLUMNS = {
    letter: (letter, *(f"{noun}{end}" for noun in ("option", "choice") for end in (f" {letter}", f" {n}", n)))
    for n, letter in enumerate("ABCDEFGHIJ", 1)
}
_FROM_ONE = re.compile("[1-9]|10")
_LISTED_WORDS = re.compile(r"\nOptions:(?:\n- .*)+\Z")  # as BIG-Bench Hard lists yes and no
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])(?:\)|\.(?!\S)|\Z)\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class _Row:
    """`question` shows the `options`. `labels` are the table's own names for them, if it has any."""

    name: str
    question: str
    answer: str
    options: Sequence[str] = ()
    labels: Sequence[str] = ()


def _by_label(row: _Row) -> int | None:
    if row.labels:
        labels = [label.casefold() for label in row.labels]
        if row.answer.casefold() in labels:
            return labels.index(row.answer.casefold())
    found = _LETTER_AND_TEXT.fullmatch(row.answer)
    if not found or list(row.labels) not in ([], list(ascii_uppercase[: len(row.labels)])):
        return None
    place = ascii_uppercase.index(found[1].upper())
    return place if place < len(row.options) and found[2] in ("", row.options[place]) else None


def _by_index(row: _Row) -> int | None:
    indices = [str(place) for place in range(len(row.options))]
    index = expected_answer(row.answer)  # a spreadsheet may write 1 as 1.0
    is_label = any(label.isdigit() for label in row.labels)
    return indices.index(index) if index in indices and not is_label else None


def _by_text(row: _Row) -> int | None:
    if row.answer in row.options:
        return row.options.index(row.answer)
    wanted = expected_answer(row.answer).casefold()
    places = [place for place, option in enumerate(row.options) if expected_answer(option).casefold() == wanted]
    return places[0] if len(places) == 1 else None


# How a table's answers can name an option.
_WAYS: dict[str, Callable[[_Row], int | None]] = {"letter": _by_label, "index from 0": _by_index, "text": _by_text}


def without_options(problem: Problem) -> str:
    """Its question, up to any list of options."""
    return _LISTED_WORDS.sub("", listing(problem.question, problem.expected).stem)


def posed(table: Table) -> list[Problem]:
    """A problem for each row of the table."""
    rows = list(_rows(table))
    letters = iter(_right_letters([row for row in rows if row.options]))
    problems = [Problem(row.question, next(letters) if row.options else expected_answer(row.answer)) for row in rows]
    if all(problem.expected in LETTER_COLUMNS for problem in problems):
        for row, problem in zip(rows, problems, strict=True):
            if not re.search(rf"\b{problem.expected}\b", row.question, re.IGNORECASE if row.options else 0):
                raise InputError(
                    f"{row.name} has the answer {excerpt(row.answer)}, but shows no such option. "
                    "Put the options in the question, in a column `choices`, or in columns A, B, C and so on."
                )
    return problems


def _right_letters(rows: Sequence[_Row]) -> list[str]:
    """All rows name their option in one way. So the index 1 is told from the option "1" by the rest of the table."""
    places = {way: list(map(read, rows)) for way, read in _WAYS.items()}
    best = min(places, key=lambda way: places[way].count(None))
    rivals = [way for way in places if None not in places[way]]
    letters = []
    for number, row in enumerate(rows):
        place = places[best][number]
        if place is None:
            raise InputError(
                f"{row.name} has the answer {excerpt(row.answer)}, which names none of its {len(row.options)} options "
                f"by its {best}. In every row, give the option's letter, or its index from 0, or its text."
            )
        for way in rivals:
            if places[way][number] != place and not row.labels:
                raise InputError(
                    f"{row.name} has the answer {excerpt(row.answer)}, which could be an option's {best} or its {way}. "
                    "Write each answer as a letter in brackets, such as (B)."
                )
        letters.append(ascii_uppercase[place])
    return letters


def _rows(table: Table) -> Iterator[_Row]:
    lettered = [letter for letter in LETTER_COLUMNS if letter in table.columns]
    if lettered[:2] != ["A", "B"]:
        lettered = []  # as where the questions are headed Q and the answers A
    if lettered and ("choices" in table.nested or lettered != list(LETTER_COLUMNS)[: len(lettered)]):
        raise InputError(
            f"{table.source} has options in the columns {', '.join(lettered)}. "
            "Leave no letter out, and have no column of `choices` beside them."
        )
    has_choices = any(table.nested.get("choices", ()))
    # Beside the columns option1 and option2, some data sets count their answers from 0 and others from 1.
    answers = table.columns["answer"]
    from_one = False
    if lettered and table.headers["A"].endswith("1"):
        numbers = list(map(expected_answer, answers))
        from_one = all(map(_FROM_ONE.fullmatch, numbers))
        answers = numbers if from_one else answers
    for number, (question, answer) in enumerate(zip(_questions(table), answers, strict=True)):
        name = table.row_name(number)
        choices = table.nested["choices"][number] if "choices" in table.nested else None
        choices = choices or [table.columns[letter][number] for letter in lettered]
        if choices:
            options, labels = _options(dict(enumerate(choices, 1)) if from_one else choices, name)
            yield _Row(name, _showing(question, options, name), answer, options, labels)
        else:
            shown = listing(question, expected_answer(answer)).options
            if has_choices and not shown and len(expected_answer(answer)) == 1:
                raise InputError(f"{name} has the answer {excerpt(answer)}, and no options. Fill them in.")
            yield _Row(name, question, answer, list(shown.values()))


def _questions(table: Table) -> list[str]:
    """Each below the passage that it is about, if there is one."""
    questions = table.columns["question"]
    passages = table.columns.get("passage", questions)
    pairs = zip(passages, questions, strict=True)
    return [question if passage in question else f"{passage}\n\n{question}" for passage, question in pairs]


def _options(choices: list[Any] | dict[Any, Any], name: str) -> tuple[list[str], list[str]]:
    """The texts and the labels, of a list, of {"A": ...}, or of ARC's two forms of `text` and `label`."""
    labels: Any = []
    if isinstance(choices, Mapping) and "text" in choices:
        texts = choices["text"]
        labels = choices.get("label", [])
    elif isinstance(choices, Mapping):
        filled = {label: text for label, text in choices.items() if text is not None}  # Parquet pads with nulls
        texts = list(filled.values())
        labels = list(filled)
    elif all(isinstance(each, Mapping) for each in choices):
        texts = [each.get("text") for each in choices]
        labels = [each["label"] for each in choices if "label" in each]
    else:
        texts = choices
    is_list = isinstance(texts, list) and 2 <= len(texts) <= len(ascii_uppercase)
    if not is_list or not all(isinstance(text, str | int | float) and str(text).strip() for text in texts):
        raise InputError(f"{name} has the options {excerpt(str(choices))}. Give 2 to 26 texts, none of them empty.")
    if not isinstance(labels, list) or len(set(map(str, labels))) not in (0, len(texts)):
        raise InputError(f"{name} has the labels {excerpt(str(labels))}. Give each option a label of its own.")
    options = [str(text).strip() for text in texts]
    already_lettered = listing("\n".join(options)).options
    if len(already_lettered) == len(options):
        options = list(already_lettered.values())
    return options, [str(label).strip() for label in labels]


def _showing(question: str, options: Sequence[str], name: str) -> str:
    if list(listing(question).options.values()) == options:
        return question
    lines = [f"({letter}) {option}" for letter, option in zip(ascii_uppercase, options, strict=False)]
    shown = "\n".join([question, *lines])
    if listing(shown).stem != listing(f"{question}\n(A) 1\n(B) 2").stem:
        raise InputError(f"{name} has an option that holds a lettered list of its own. Number that list instead.")
    return shown
