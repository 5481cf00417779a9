"""Interventions that keep the activations at some sites, and that put kept ones back."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import torch
from torch import Tensor

from ..trials.interventions import Intervention, Position
from ..trials.sites import Site


class AtSites(Intervention):
    """Acts at several sites: either all within blocks, or one block's output. No other intervention equals it."""

    def __init__(self, sites: Iterable[Site], start: Position = 0, stop: Position | None = None) -> None:
        self._sites = tuple(sites)
        self._identity = object()
        super().__init__(min(site.layer for site in self._sites), start, stop, None)

    @property
    def sites(self) -> tuple[Site, ...]:
        return self._sites

    @property
    def identity(self) -> Hashable:
        return self._identity


class Stateful(AtSites):
    """Gathers something as its one row runs. After a lack of memory the row runs again, so it starts afresh then."""

    def __init__(self, sites: Iterable[Site], start: int) -> None:
        super().__init__(sites, start)
        self._begun: set[Site] = set()

    def reset(self) -> None:
        raise NotImplementedError

    def step(self, site: Site, hidden: Tensor, positions: Sequence[int]) -> Tensor:
        raise NotImplementedError

    def change_at(self, site: Site, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        if positions[0] == self.start:
            if not self._begun or site in self._begun:
                self._begun.clear()
                self.reset()
            self._begun.add(site)
        return self.step(site, hidden, positions)


class Record(Stateful):
    """Changes nothing, and keeps what it sees from position `start` on. It serves one row, once."""

    def __init__(self, sites: Iterable[Site], start: int = 0) -> None:
        super().__init__(sites, start)
        self._seen: dict[Site, dict[int, Tensor]] = {}

    def reset(self) -> None:
        self._seen.clear()

    def step(self, site: Site, hidden: Tensor, positions: Sequence[int]) -> Tensor:
        self._seen.setdefault(site, {})[positions[0]] = hidden.detach().clone()
        return hidden

    def kept(self) -> dict[Site, Tensor]:
        return {site: torch.cat([parts[start] for start in sorted(parts)]) for site, parts in self._seen.items()}


class Overwrite(AtSites):
    """Puts given values in place of the states; at a site with `heads`, in place of those heads' alone.

    The values begin at position `offset`, and the last of them stands for all later positions.
    """

    def __init__(
        self,
        values: Mapping[Site, Tensor],
        heads: Mapping[Site, list[int]],
        offset: int = 0,
        start: Position = 0,
        stop: Position | None = None,
    ) -> None:
        super().__init__(values, start, stop)
        self._values = values
        self._heads = heads
        self._offset = offset

    def change_at(self, site: Site, hidden: Tensor, positions: Sequence[int], scale: float) -> Tensor:
        given = self._values[site]
        values = given[[min(position - self._offset, len(given) - 1) for position in positions]].to(hidden)
        if site not in self._heads:
            return values.expand_as(hidden)
        changed = hidden.clone()
        changed[:, self._heads[site]] = values.expand_as(hidden)[:, self._heads[site]]
        return changed
