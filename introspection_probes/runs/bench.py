"""What both labs share: the model that is being worked on, and views of the same lab on the others."""

from collections.abc import Iterable
from copy import copy
from typing import Self

from ..engine.model import Model
from ..protocols.pressure import pressed
from ..protocols.readings import Item
from .roster import Member, Roster


class Bench:
    def __init__(self, roster: Roster, seed: int, pressure: str | None = None) -> None:
        self._pressure = pressure
        self._roster, self._member, self.seed = roster, roster.members[0], seed

    @property
    def model(self) -> Model:
        return self._roster.model(self._member)

    @property
    def name(self) -> str:
        return self._member.name

    @property
    def models(self) -> list[Self]:
        return [self._on(member) for member in self._roster.members]

    @property
    def second(self) -> Self | None:
        return next((self._on(member) for member in self._roster.members if member.role == "second"), None)

    def _pressed(self, items: Iterable[Item]) -> list[Item]:
        return [pressed(item, self._pressure) for item in items]

    def _on(self, member: Member) -> Self:
        view = copy(self)  # shallow, so that all add to one table
        view._member = member
        return view

    @property
    def _whose(self) -> dict[str, str]:
        return {"model": self._member.name, "role": self._member.role}
