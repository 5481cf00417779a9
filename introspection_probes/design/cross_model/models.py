"""The models of a stored run, and its read-outs as arrays by model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...evidence.contrasts import Groups
from ...evidence.intervals import Floats


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Without the publisher or the path, if they can still be told apart."""
    ends = [Path(name).name for name in names]
    return dict(zip(names, ends if len(set(ends)) == len(ends) else names, strict=True))


def first_model(table: pd.DataFrame) -> str:
    """The name of the model that a run's findings are about."""
    return str(table.loc[table["role"] == "first", "model"].iloc[0])


def as_first(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table as if this model had been given first."""
    return table.assign(role=np.where(table["model"] == name, "first", "other"))


class Models:
    """A run's models in their order, with the kind of each pair, and a short `label` for each name."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.pairs = table[table["stage"] == "pair"]
        self.names: list[str] = self.pairs["model"].unique().tolist()
        self.kinds = self.pairs["kind"].to_numpy(str).reshape(len(self.names), -1)
        self.lineages = np.isin(self.kinds, ("self", "twin")).argmax(axis=1)
        self.label = short_names(self.names)
        self.labels = list(self.label.values())

    def numbers(self, names: pd.Series) -> Groups:
        """Each name's place among the models."""
        return pd.Index(self.names).get_indexer(names)

    def array(self, rows: pd.DataFrame, values: pd.Series, axes: Sequence[str], like: pd.DataFrame) -> Floats:
        """`[model, *axes]`: the mean of the values in each cell, or NaN. The axes have the levels that `like` has."""
        levels: list[Any] = [self.names, *(np.sort(like[axis].dropna().unique()) for axis in axes)]
        means = values.astype(float).groupby([rows[name] for name in ("model", *axes)]).mean()
        return means.reindex(pd.MultiIndex.from_product(levels)).to_numpy(float).reshape(*map(len, levels))
