"""The claim `decodable`, from the stored held-out outputs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...evidence.decoding import Sample, decodable
from ...evidence.findings import Finding
from ...evidence.intervals import Estimate, Floats


@dataclass(frozen=True)
class Probed:
    """One model's part of the table: a row for each text, for each layer, and for each shuffle."""

    texts: pd.DataFrame
    layers: pd.DataFrame
    shuffles: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame, role: str = "first") -> "Probed":
        own = table[table["role"] == role]
        texts, layers, shuffles = (own[own["stage"] == stage] for stage in ("probe", "layer", "shuffle"))
        return cls(texts.sort_values("row"), layers.sort_values("layer"), shuffles)

    @property
    def classes(self) -> list[str]:
        """Empty where the labels are numbers."""
        return [] if self.layers["kind"].iloc[0] == "ridge" else list(self.layers["classes"].iloc[0])

    @property
    def layer(self) -> int:
        return int(self.layers.loc[self.layers["chosen"].astype(bool), "layer"].iloc[0])

    @property
    def sample(self) -> Sample:
        labels = self.texts["value"].to_numpy(np.int64 if self.classes else float)
        return Sample(labels, self.texts["split_group"].to_numpy(np.int64), self.texts["fold"].to_numpy(np.int64))

    def outputs(self, column: str = "probe") -> Floats:
        return np.array(self.texts[column].tolist())

    def finding(self) -> Finding:
        nulls = self.shuffles[["score", "error"]].to_numpy(float)
        shuffled = [Estimate(value, np.nan, np.nan, error) for value, error in nulls]
        return decodable(self.sample, self.outputs(), self.outputs("embeddings_probe"), shuffled)


def judge(table: pd.DataFrame) -> list[Finding]:
    return [Probed.of(table).finding()]
