"""A probe's rows of a run's table, and the claim `decodable` that rests on them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...evidence.claims import Check
from ...evidence.contrasts import Groups
from ...evidence.decoding import OF_CLASSES, OF_NUMBERS, Decoding, Sample
from ...evidence.evaluation import Evidence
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
        texts = own[own["stage"] == "probe"].sort_values("row")
        layers = own[own["stage"] == "layer"].sort_values("layer")
        return cls(texts, layers, own[own["stage"] == "shuffle"])

    @property
    def classes(self) -> list[str]:
        """Empty where the labels are numbers."""
        return [] if self.layers["kind"].iloc[0] == "ridge" else list(self.layers["classes"].iloc[0])

    @property
    def layer(self) -> int:
        """That of the probe which was kept."""
        return int(self.layers.loc[self.layers["chosen"].astype(bool), "layer"].iloc[0])

    @property
    def sample(self) -> Sample:
        labels = self.texts["value"].to_numpy(np.int64 if self.classes else float)
        return Sample(labels, self.texts["split_group"].to_numpy(np.int64), self.texts["fold"].to_numpy(np.int64))

    def outputs(self, column: str = "probe") -> Floats:
        """A column of lists, as `[text, output]`."""
        return np.array(self.texts[column].tolist())

    def standard_scores(self, column: str = "probe") -> Floats:
        """The first output, standardised within each fold: each has a probe of its own, with its own scale."""
        return standardised(self.outputs(column)[:, 0], self.sample.folds)

    def label_names(self, rows: pd.DataFrame) -> pd.Series:
        """The class of each of these texts, or its number."""
        values = rows["value"]
        return values.astype(int).map(dict(enumerate(self.classes))) if self.classes else values


def standardised(values: Floats, groups: Groups) -> Floats:
    """Standard scores within each group, and zero in one that does not vary."""
    by_group = pd.Series(values).groupby(groups)
    scores = (values - by_group.transform("mean")) / by_group.transform("std")
    return scores.fillna(0).to_numpy(float, copy=True)


def _decoding(table: pd.DataFrame) -> Decoding:
    probed = Probed.of(table)
    scores = probed.shuffles[["score", "error"]].to_numpy(float)
    shuffled = [Estimate(value, np.nan, np.nan, error) for value, error in scores]
    texts = probed.texts["text"].tolist()
    return Decoding(probed.sample, probed.outputs(), probed.outputs("embeddings_probe"), shuffled, texts)


def _has_classes(table: pd.DataFrame) -> bool:
    return bool(Probed.of(table).classes)


def _has_numbers(table: pd.DataFrame) -> bool:
    return not _has_classes(table)


# A run has one of the two: as an AUROC, or as an R².
DECODABLE = (
    replace(OF_CLASSES, rows=_decoding, applies=_has_classes),
    replace(OF_NUMBERS, rows=_decoding, applies=_has_numbers),
)


def probe_reads(evidence: Evidence) -> Check:
    """The precondition that the probe does better than chance."""
    claim = next(each for each in DECODABLE if each.applies(evidence.table))
    found = evidence.finding(claim)
    return Check(
        "The probe reads the property",
        found.low > claim.null,
        f"{found.estimate:.2f} {claim.unit} ({found.low:.2f} to {found.high:.2f})",
        "The probe does no better than chance, so there is nothing to compare the report with: "
        "use more texts, other layers or a larger model.",
    )
