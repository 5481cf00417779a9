"""Labelled texts, from the user's table or a shipped one, and the settings that name them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from ... import alike
from ...errors import InputError, unknown
from ...evidence.contrasts import Groups
from ...instruments.probes.labels import Target, like, target_of
from ...instruments.probes.splits import joined
from ...tables import Table, read_table
from ..fields import SHIPPED_TABLES, Data, Word
from ..settings import Settings
from ..splits import shuffled

USUAL_NAMES = {
    "text": ("text", "statement", "sentence", "claim", "prompt", "passage"),
    "label": ("label", "class", "target"),
    "group": ("group",),
}


def stimuli(name: str) -> pd.DataFrame:
    """A shipped table, "truth" or "pleasantness", with the columns `text`, `label` and `group`."""
    if name not in SHIPPED_TABLES:
        raise unknown("set of stimuli", name, SHIPPED_TABLES)
    return pd.read_csv(SHIPPED_TABLES[name])


@dataclass(frozen=True, eq=False)
class Texts:
    """`groups` joins the user's groups with texts that differ only in letter case, spacing or punctuation."""

    table: Table
    groups: Groups

    @property
    def texts(self) -> list[str]:
        return self.table.columns["text"]

    def target(self, kind: str | None = None) -> Target:
        """The labels, as a probe of this kind is to predict them."""
        return target_of(self.table.columns["label"], kind, self.table.row_name)

    def check_labels_like(self, target: Target) -> None:
        """Refuses labels on which a probe of that target cannot be scored."""
        like(target, self.table.columns["label"], self.table.row_name)

    def by_group(self, *seed: object) -> list[list[int]]:
        """The rows of each group, shuffled within it."""
        groups: list[list[int]] = [[] for _ in range(self.groups.max() + 1)]
        for row in shuffled(range(len(self.texts)), *seed):
            groups[self.groups[row]].append(row)
        return groups

    def content(self) -> bytes:
        """For the manifest's hash."""
        return json.dumps(self.table.columns).encode()


class LabelledTexts(Settings):
    """Columns that are not named are looked for under their usual names."""

    needs_labels: ClassVar[bool] = True

    data: Data = None
    text: Word | None = None
    label: Word | None = None
    group: Word | None = None

    @cached_property
    def texts(self) -> Texts:
        """Those of `data`. An experiment reads them in its `with_defaults`, so that a faulty table is refused early."""
        if self.data is None:
            raise InputError("This experiment needs a table of texts and labels: give it with --data, or data=.")
        return self.read(self.data)

    def usual_names(self) -> Mapping[str, tuple[str, ...]]:
        """Of each column that is read."""
        return USUAL_NAMES

    def read(self, source: Any, may_lack: tuple[str, ...] = ()) -> Texts:
        """The texts of a table. It must have each column that a setting names, other than those that it `may_lack`."""
        wanted = self.column_names(self.usual_names())
        unneeded = ("group",) if self.needs_labels else ("group", "label")
        unnamed = [role for role in unneeded if not getattr(self, role)]
        table = read_table(source, wanted, [*unnamed, *may_lack], verbatim=wanted.keys() - {"label"})
        if not table.numbers:
            raise InputError(f"{table.source} has no rows below its header.")
        groupings = [list(map(alike.key, table.columns["text"]))]
        if "group" in table.columns:
            groupings.append([" ".join(name.casefold().split()) for name in table.columns["group"]])
        return Texts(table, joined(groupings))

    def stimuli(self) -> dict[str, bytes]:
        return {"data": self.texts.content()}
