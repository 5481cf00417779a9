"""What an experiment shows beside its findings. These only describe; the report draws them."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd


@dataclass(frozen=True)
class Heatmaps:
    """Panels with the same rows and columns. Signed panels share a colour scale that is centred on zero."""

    title: str
    caption: str
    panels: dict[str, pd.DataFrame]
    unit: str
    signed: bool = True
    marked: tuple[object, object] | None = None


@dataclass(frozen=True)
class Scatter:
    """The first two columns of `points` against each other, coloured by the third."""

    title: str
    caption: str
    points: pd.DataFrame
    guide: Literal["zero", "diagonal"] | None = "zero"
    line: tuple[float, float] | None = None  # a fit's intercept and slope
    diagonal: str = "no change"  # what lying on it means


@dataclass(frozen=True)
class Matrix:
    """Signed values, with the same names along both sides."""

    title: str
    caption: str
    values: pd.DataFrame
    unit: str


@dataclass(frozen=True)
class Curves:
    """Scores by layer. Each band has the columns `score`, `low` and `high`."""

    title: str
    caption: str
    bands: dict[str, pd.DataFrame]
    baselines: dict[str, pd.Series]
    unit: str
    marked: int
    bounded: bool = True  # whether the axis runs up to a perfect score of 1


@dataclass(frozen=True)
class Coloured:
    """Texts as (label, tokens, signed scores). `ends` says what a negative and a positive score mean."""

    title: str
    caption: str
    texts: list[tuple[str, list[str], list[float]]]
    ends: tuple[str, str]
    scale: float | None = None  # if given, the full colour is for this score or the largest, whichever is more


@dataclass(frozen=True)
class Table:
    """A data frame with a title and a caption. With a `name`, it is also in `run.tables`, and saved as a CSV file."""

    title: str
    caption: str
    rows: pd.DataFrame
    name: str = ""  # of the CSV file that holds all of it, if there is one
    folded: bool = False
    in_terminal: int = 0  # rows
    whole: bool = False  # whether the page shows every row, though the file has them


Exhibit = Heatmaps | Matrix | Scatter | Curves | Coloured | Table


@dataclass(frozen=True)
class Section:
    """A part of the report. `name` is its anchor. An `exploratory` one is marked as no basis for a verdict."""

    name: str
    title: str
    exhibits: list[Exhibit]
    note: str = ""
    exploratory: bool = False


@dataclass(frozen=True)
class Exhibits:
    """All that a report shows beside the findings.

    >>> Exhibits("", [Section("rates", "Rates", [Table("By arm", "A caption.", frame)])], [], filters=("arm",))

    `controls` are shown below the findings' own ladders of controls.
    """

    setting: str  # a sentence or two on what the findings rest on
    sections: list[Section]
    controls: list[Exhibit]
    filters: tuple[str, ...] = ()  # the columns by which transcripts are browsed; none if there are no transcripts

    def shown(self) -> list[Exhibit]:
        return [*(exhibit for section in self.sections for exhibit in section.exhibits), *self.controls]

    def tables(self) -> list[Table]:
        return [exhibit for exhibit in self.shown() if isinstance(exhibit, Table)]
