"""Conversations are taken a cohort at a time: as many as the engine can keep the history of."""

from collections.abc import Iterable, Iterator, Sequence

from ..engine.model import Model
from ..protocols.readings import Item, Reading, Then, Turn

_MEASURED = 4  # conversations, to tell how long they get


def rehearsed(turns: Sequence[Turn], then: Then | None) -> list[Turn]:
    """These turns and all that would follow from typical read-outs."""
    following = [turn for reading, item in turns for turn in then(item, reading.typical(item))] if then else []
    return [*turns, *(rehearsed(following, then) if following else ())]


def by_reading(turns: Iterable[Turn]) -> list[tuple[Reading, list[Item]]]:
    groups: dict[Reading, list[Item]] = {}
    for reading, item in turns:
        groups.setdefault(reading, []).append(item)
    return list(groups.items())


def cohorts(model: Model, openings: Sequence[Sequence[Turn]], then: Then | None) -> Iterator[list[Turn]]:
    """The opening turns of each cohort. A wrong guess of their length costs only time."""
    size = len(openings)
    if size and model.capacity:
        measured = openings[:: max(size // _MEASURED, 1)][:_MEASURED]
        turns = rehearsed([turn for each in measured for turn in each], then)
        rows = [row for reading, items in by_reading(turns) for row in reading.rows(model, items)]
        with model.executing() as layout:
            tokens = layout.count_states(rows, 0) + sum(reading.new_tokens for reading, _ in turns)
        size = max(model.capacity * len(measured) // tokens, 1)
    for start in range(0, len(openings), size or 1):
        yield [turn for each in openings[start : start + size] for turn in each]
