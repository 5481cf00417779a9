"""The types of settings' fields: texts, lists given inline or as files, wordings, layers, doses and sizes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, StringConstraints, ValidationInfo

from ..engine.model import Model
from ..errors import InputError, excerpt, unknown
from ..files import read_toml
from ..tables import is_frame, read_list
from .settings import IS_SIZE, Strict


def located(path: str | Path, info: ValidationInfo) -> Path:
    """A relative path in a study file starts at that file."""
    return (info.context or {}).get(info.field_name, Path()) / Path(path).expanduser()


def list_or_file(*headers: str) -> BeforeValidator:
    """A list of texts, or a data frame or the path of a file that holds one."""

    def read(value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and "," in value and not located(value[:200], info).is_file():
            return value.split(",")
        if is_frame(value):
            return read_list(value, headers)
        return read_list(located(value, info), headers) if isinstance(value, str | Path) else value

    return BeforeValidator(read)


def stimuli_beside(module: str) -> dict[str, Any]:
    """The content of the stimuli.toml in a module's folder: `stimuli_beside(__file__)`."""
    return read_toml(Path(module).with_name("stimuli.toml"))


def over_shipped(shipped: Strict) -> BeforeValidator:
    """Wordings, inline or in a TOML file. Each kind that is given replaces the shipped one."""

    def merge(value: Any, info: ValidationInfo) -> Any:
        own = read_toml(located(value, info)) if isinstance(value, str | Path) else value
        if not isinstance(own, dict):
            return own
        kinds = shipped.model_dump()
        for name in own:
            if name not in kinds:
                raise unknown("kind of wording", name, kinds)
        return kinds | own

    return BeforeValidator(merge)


def below_the_top(model: Model, layers: Iterable[int]) -> list[int]:
    """The layers, checked: a change at the last one would reach no later token."""
    checked = model.layers(layers)
    top = model.n_layers - 1
    if top in checked:
        raise InputError(f"Layer {top} is the last, so no later token can read a change there. Set lower layers.")
    return checked


def distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """A validator that refuses a repeated value."""
    for value in values:
        if values.count(value) > 1:
            raise InputError(f"{excerpt(str(value))} is listed more than once.")
    return values


def _as_typed(value: Any) -> Any:
    """`--set` reads true and 1 as TOML, but a word or a column's name is text."""
    return str(value).lower() if isinstance(value, int | float) else value


def _one_or_many(value: Any) -> Any:
    if isinstance(value, str):
        return value.split(",") if value else []
    return [value] if isinstance(value, int | float) else value


ONE_OR_MANY = BeforeValidator(_one_or_many)
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Word = Annotated[Text, BeforeValidator(_as_typed)]
ENOUGH_WORDINGS = Field(min_length=8, max_length=200)
T = TypeVar("T")
Some = Annotated[tuple[T, ...], Field(min_length=1), AfterValidator(distinct), ONE_OR_MANY]
Layers = Some[int]
Doses = Annotated[
    tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1, max_length=32), AfterValidator(distinct), ONE_OR_MANY
]
# A count that a finished run may raise. The trials of the larger run must include those of the smaller.
Size = Annotated[int, IS_SIZE]
OptionalSize = Annotated[int | None, IS_SIZE]

# At least eight wordings: plain ones, or each with its reverse.
Questions = Annotated[tuple[Text, ...], ENOUGH_WORDINGS, AfterValidator(distinct)]
Pair = Annotated[tuple[Text, Text], AfterValidator(distinct)]
Pairs = Annotated[tuple[Pair, ...], ENOUGH_WORDINGS, AfterValidator(distinct)]


def with_places(*names: str) -> AfterValidator:
    """Requires a text to hold each `{name}`."""

    def check(text: str) -> str:
        for name in names:
            if f"{{{name}}}" not in text:
                raise InputError(f"{excerpt(text)} needs {{{name}}}, to show where that is to stand.")
        return text

    return AfterValidator(check)


SHIPPED_TABLES = {file.stem: file for file in (Path(__file__).parent / "probing" / "stimuli").glob("*.csv")}


def _table_source(value: Any, info: ValidationInfo) -> Any:
    if value is None or is_frame(value):
        return value
    if not isinstance(value, str | Path):
        raise InputError("Give a file's path or a data frame.")
    path = located(value, info)
    return SHIPPED_TABLES[str(value)] if str(value) in SHIPPED_TABLES and not path.is_file() else path


def _table_name(source: Any) -> str | None:
    if source is None:
        return None
    return source.name if isinstance(source, Path) else "a data frame"


# A user's table, or a shipped one by name. The manifest keeps its name, and a hash of its content.
Data = Annotated[Any, AfterValidator(_table_source), PlainSerializer(_table_name)]
