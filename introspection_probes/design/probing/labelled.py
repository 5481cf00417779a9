"""Labelled texts, from the user's table or a shipped one, and the settings that name them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pandas as pd
from pydantic import PrivateAttr, model_validator

from ... import alike
from ...errors import InputError, unknown
from ...evidence.contrasts import Groups
from ...instruments.probes.labels import Target, target_of
from ...instruments.probes.splits import joined
from ...tables import Table, read_table
from ..fields import SHIPPED_TABLES as SHIPPED
from ..fields import Data, Word
from ..settings import Settings

USUAL_NAMES = {
    "text": ("text", "statement", "sentence", "claim", "prompt", "passage"),
    "label": ("label", "class", "target"),
    "group": ("group",),
}


def stimuli(name: str) -> pd.DataFrame:
    """A shipped table, "truth" or "pleasantness", with the columns `text`, `label` and `group`."""
    if name not in SHIPPED:
        raise unknown("set of stimuli", name, SHIPPED)
    return pd.read_csv(SHIPPED[name])


@dataclass(frozen=True, eq=False)
class Texts:
    """`groups` joins the user's groups with texts that differ only in letter case, spacing or punctuation."""

    table: Table
    groups: Groups

    @property
    def texts(self) -> list[str]:
        return self.table.columns["text"]

    def target(self, kind: str | None = None) -> Target:
        return target_of(self.table.columns["label"], kind, self.table.row_name)

    def content(self) -> bytes:
        return json.dumps(self.table.columns).encode()


class LabelledTexts(Settings):
    """Columns that are not named are looked for under their usual names."""

    needs_labels: ClassVar[bool] = True

    data: Data = None
    text: Word | None = None
    label: Word | None = None
    group: Word | None = None
    _texts: Texts = PrivateAttr()

    @property
    def texts(self) -> Texts:
        return self._texts

    @model_validator(mode="after")
    def _read(self) -> Self:
        if self.data is None:
            raise InputError("This experiment needs a table of texts and labels: give it with --data, or data=.")
        self._texts = self.read(self.data)
        return self

    def columns(self) -> Mapping[str, str | None]:
        return {"text": self.text, "label": self.label, "group": self.group}

    def read(self, source: Any, may_lack: tuple[str, ...] = ()) -> Texts:
        named = self.columns()
        wanted = {role: (name,) if name else USUAL_NAMES[role] for role, name in named.items()}
        unneeded = ("group",) if self.needs_labels else ("group", "label")
        optional = [*(role for role in unneeded if not named[role]), *may_lack]
        table = read_table(source, wanted, optional, verbatim=wanted.keys() - {"label"})
        if not table.numbers:
            raise InputError(f"{table.source} has no rows below its header.")
        groupings = [list(map(alike.key, table.columns["text"]))]
        if "group" in table.columns:
            groupings.append([" ".join(name.casefold().split()) for name in table.columns["group"]])
        return Texts(table, joined(groupings))

    def stimuli(self) -> dict[str, bytes]:
        return {"data": self.texts.content()}
