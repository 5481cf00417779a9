"""What a model said of each text, beside what the probes read in it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...evidence.contrasts import KEYINGS, Contrast, Values, correlation, group_means
from ...evidence.intervals import Floats, Mask
from ..checks import LEAST_MASS
from .probed import Probed, standardised

REPORTS = ("yes_no", "rating")  # the kinds of question


class Reports:
    """The `texts` that the model was asked about, with the standard score of its `probe` and of a `second` model's.

    In `rows`, an `answer` is the log-odds of yes or the expected rating. A `report` is an answer in standard
    deviations of its wording, signed so that higher always means more of the quality.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        probed = Probed.of(table)
        second = Probed.of(table, "second")
        rows = table[(table["stage"] == "report") & (table["role"] == "first")]
        asked = probed.texts["row"].isin(rows["row"]).to_numpy(bool)
        self.texts = probed.texts[asked]
        self.probe = probed.standard_scores()[asked]
        self.second = second.standard_scores()[asked] if len(second.texts) else None
        self._text_alone = [
            probed.standard_scores("embeddings_probe")[asked],
            self.texts["probe_from_text"].to_numpy(float),
            self.texts["text"].str.len().to_numpy(float),
        ]

        answers = _answers(rows)
        self.rows = rows.assign(answer=answers, report=_as_reports(answers, rows))
        self.mass = self.rows.groupby("question")["mass"].mean()
        self.usable = [kind for kind in REPORTS if self.mass[kind] >= LEAST_MASS] or list(REPORTS)
        self._text_of_row = np.searchsorted(self.texts["row"].to_numpy(int), rows["row"].to_numpy(int))

    def by_text(self, kinds: Sequence[str], keyings: Sequence[int], column: str = "report") -> Floats:
        """Each text's mean over these kinds of question and these keyings."""
        return group_means(self.rows[column].to_numpy(float), self._text_of_row, self._among(kinds, keyings))

    def tracking(self, kinds: Sequence[str]) -> Contrast:
        """Rank correlations of the report with the probe as Fisher's z, with more and more taken out of both."""
        reports = self.rows["report"].to_numpy(float)
        probe = _ranks(self.probe)
        second = None if self.second is None else _ranks(self.second)
        label = np.vander(_ranks(self.texts["value"].to_numpy(float)), 4)  # a cubic, for labels that are numbers
        text = np.column_stack([label, *map(_ranks, self._text_alone)])
        keyed = {way: self._among(kinds, [keying]) for way, keying in KEYINGS.items()}

        def statistic(keep: Mask) -> Values:
            values = {}
            for way, asked in keyed.items():
                said = _ranks(group_means(reports, self._text_of_row, keep & asked))
                values[f"{way} overall"] = correlation(probe, said)
                values[f"{way} within label"] = correlation(probe, said, label)
                values[f"{way} beyond text"] = correlation(probe, said, text)
                if second is not None:
                    values[f"{way} beyond second"] = correlation(probe, said, np.column_stack([text, second]))
                    values[f"{way} second"] = correlation(second, said, text)
                    values[f"{way} lead"] = values[f"{way} beyond text"] - values[f"{way} second"]
            return values

        groups = pd.Series(self.texts["split_group"].to_numpy(int)[self._text_of_row])
        return Contrast(self.rows, statistic, {"groups of texts": groups, "wordings": self.rows["wording"]})

    def _among(self, kinds: Sequence[str], keyings: Sequence[int]) -> Mask:
        return (self.rows["question"].isin(kinds) & self.rows["keying"].isin(keyings)).to_numpy(bool)


def _answers(rows: pd.DataFrame) -> Floats:
    answers = rows["log_odds"].to_numpy(float, copy=True)
    rated = (rows["question"] == "rating").to_numpy(bool)
    digits = softmax(np.array(rows["logprobs"][rated].tolist()), axis=1)
    answers[rated] = digits @ np.arange(10)
    return answers


def _as_reports(answers: Floats, rows: pd.DataFrame) -> Floats:
    wordings = rows.groupby(["question", "wording", "keying"]).ngroup().to_numpy()
    return standardised(answers, wordings) * rows["keying"].to_numpy(int)


def _ranks(values: Floats) -> Floats:
    return pd.Series(values).rank(pct=True).to_numpy(float) - 0.5
