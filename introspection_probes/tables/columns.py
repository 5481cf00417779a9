"""The columns that a caller wants, out of any kind of table."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError, excerpt
from ..files import check_size
from .cells import MOST_ROWS, MOST_TABLE_BYTES, Cells, Row, Wanted, matches, plain, text_of
from .frames import PARQUET, SPREADSHEETS, filled_sheets, frame_cells, is_frame, parquet_cells, sheet_cells
from .json_files import JSON, json_cells, json_records
from .literals import Nested, nested_value
from .numerals import first_unclear, two_readings
from .text_files import text_cells
from .totals import summary_row

HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can spell one, as in a text that was cut inside an emoji
_PACKED = (".gz", ".zip", ".bz2", ".xz", ".zst")
_MARKDOWN_RULE = re.compile(":?-+:?|")


@dataclass(frozen=True)
class Table:
    """The wanted columns, by role. `headers` gives the name that each had."""

    source: str
    headers: dict[str, str]
    columns: dict[str, list[str]]
    numbers: list[int]
    nested: dict[str, list[Nested | None]] = field(default_factory=dict)

    def row_name(self, row: int) -> str:
        return f"{self.source}, row {self.numbers[row]},"


def read_table(
    source: Any,
    wanted: Wanted,
    optional: Collection[str] = (),
    headless: re.Pattern[str] | None = None,
    nested: Collection[str] = (),
    verbatim: Collection[str] = (),
    sparse: Collection[str] = (),
) -> Table:
    """Columns of a CSV, TSV, JSON Lines, JSON, Parquet or Excel file, or of a data frame.

    Text with just the needed columns can do without a header, if each cell of its first row is like `headless`.
    The roles in `nested` hold a list or a mapping in each cell, and come in `Table.nested`, with None for an empty one.
    The roles in `verbatim` are never taken for numbers, so 1.200 is not unclear there. Those in `sparse` may
    have empty cells.
    """
    needed = {role: names for role, names in wanted.items() if role not in optional}
    cells = _cells(source, wanted, needed, headless)
    table = select(cells, wanted, optional, nested, sparse)
    if cells.separator == ";":  # as spreadsheets write where a comma marks decimals, and a point thousands
        for role, column in table.columns.items():
            if role not in verbatim and (unclear := first_unclear(column)):
                row = table.row_name(column.index(unclear))
                raise InputError(f"{row} has the {role} {excerpt(unclear)}, {two_readings(unclear)}.")
    return table


def _cells(source: Any, wanted: Wanted, needed: Wanted, headless: re.Pattern[str] | None) -> Cells:
    if is_frame(source):
        return frame_cells(source)
    path = Path(source)
    check_size(path, MOST_TABLE_BYTES)
    suffix = path.suffix.lower()
    if suffix in _PACKED:
        raise InputError(f"{path} is compressed. Unpack it, or read it with pandas and give the data frame.")
    if suffix in SPREADSHEETS:
        return sheet_cells(path, filled_sheets(path), wanted, needed)
    if suffix in PARQUET:
        return parquet_cells(path)
    if suffix in JSON:
        return json_cells(path, json_records(path, wanted))
    return text_cells(path, wanted, needed, headless)


def select(
    cells: Cells,
    wanted: Wanted,
    optional: Collection[str] = (),
    nested: Collection[str] = (),
    sparse: Collection[str] = (),
) -> Table:
    places = _places(cells, wanted, optional)
    rows = list(_data_rows(cells))
    if summary := summary_row(rows):
        name = next(filter(None, map(text_of, summary[1])))
        raise InputError(f"{cells.source}, row {summary[0]}: {excerpt(name)} sums up other rows. Remove it.")
    table = Table(
        cells.source,
        headers={role: text_of(cells.header[place]) for role, place in places.items()},
        columns={role: [] for role in places if role not in nested},
        numbers=[number for number, _ in rows],
        nested={role: [] for role in places if role in nested},
    )
    for number, row in rows:
        for role, place in places.items():
            cell = row[place] if place < len(row) else None
            try:
                if role in nested:
                    table.nested[role].append(_several(cell))
                else:
                    table.columns[role].append("" if role in sparse and not text_of(cell) else _single(cell))
            except InputError as fault:
                raise InputError(f"{cells.source}, row {number}: {table.headers[role]!r} {fault}") from None
    return table


def _places(cells: Cells, wanted: Wanted, optional: Collection[str]) -> dict[str, int]:
    source = cells.source
    header = cells.header
    places = {}
    for role, names in wanted.items():
        found = matches(header, names)
        if len(found) > 1:
            both = " and ".join(repr(text_of(header[place])) for place in found)
            raise InputError(
                f"{source} has more than one column that could be the {role}: {both}. Name one, or keep one."
            )
        if found:
            places[role] = found[0]
        elif role not in optional:
            held = ", ".join(excerpt(text_of(name), 30) for name in header[:40] if text_of(name)) or "none"
            raise InputError(f"{source} has no column named {' or '.join(names[:3])}. Its columns are: {held}.")
    return places


def _data_rows(cells: Cells) -> Iterator[Row]:
    heading = list(map(plain, cells.header))
    count = 0
    for number, row in cells.rows:
        if not any(map(text_of, row)):
            continue
        if len(heading) > 1 and plain(row[0]) == heading[0] and list(map(plain, row)) == heading:
            continue  # the header again, on a new page
        if cells.separator == "|" and not count and all(_MARKDOWN_RULE.fullmatch(text_of(cell)) for cell in row):
            continue
        if any(map(text_of, row[len(heading) :])):
            raise InputError(
                f"{cells.source}, row {number}, has more cells than the header. "
                "Put quotes around text with a separator in it, and give every column a name."
            )
        count += 1
        if count > MOST_ROWS:
            raise InputError(f"{cells.source} has more than {MOST_ROWS:,} rows, which is the limit.")
        yield number, row


def _single(cell: Any) -> str:
    if not isinstance(cell, str) and isinstance(cell, Collection):
        raise InputError(f"holds {excerpt(str(cell))}, not one value.")
    text = text_of(cell)
    if not text:
        raise InputError("is empty. Fill it in, or remove the row.")
    _check_whole(text)
    return text


def _several(cell: Any) -> Nested | None:
    if not text_of(cell):
        return None
    value = nested_value(cell)
    if value is None:
        raise InputError(f'holds {excerpt(text_of(cell))}, which is not a list. Write it as ["red", "blue"].')
    _check_whole(json.dumps(value, ensure_ascii=False, default=str, skipkeys=True))
    return value or None


def _check_whole(text: str) -> None:
    if HALF_CHARACTER.search(text):
        raise InputError("holds half of a character. Remove it.")
