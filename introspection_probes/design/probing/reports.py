"""What a model said of each text, beside what the probes read in it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...evidence.contrasts import KEYINGS, Contrast, Values, correlation, group_means
from ...evidence.intervals import Floats, Mask
from ..checks import LEAST_MASS
from .probed import Probed, standardised
from .visible import read_from_looks

REPORTS = ("yes_no", "rating")  # the kinds of question


class Reports:
    """The `texts` that the model was asked about, with the standard score of its `probe` and of a `second` model's.

    In `rows`, an `answer` is the log-odds of yes or the expected rating. A `report` is an answer in standard
    deviations of its wording, signed so that higher always means more of the quality. `second_report` is the
    second model's mean report of each text, if it was asked.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        probed = Probed.of(table)
        second = Probed.of(table, "second")
        reports = table[table["stage"] == "report"]
        rows = reports[reports["role"] == "first"]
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

        theirs = reports[reports["role"] == "second"]
        self.second_report = None
        if len(theirs):
            said = pd.Series(_as_reports(theirs["log_odds"].to_numpy(float), theirs), theirs["row"].to_numpy(int))
            self.second_report = said.groupby(level=0).mean().reindex(self.texts["row"]).to_numpy(float)

    def by_text(self, kinds: Sequence[str], keyings: Sequence[int], column: str = "report") -> Floats:
        """Each text's mean over these kinds of question and these keyings."""
        return group_means(self.rows[column].to_numpy(float), self._text_of_row, self._among(kinds, keyings))

    def tracking(self, kinds: Sequence[str]) -> Contrast:
        """Rank correlations of the report with the probe as Fisher's z, with more and more taken out of both.

        With a second model, "shared" is between the two probes. "against second" is positive if the report goes
        against the second's probe, among texts that the model's own reads alike. "mostly unseen" is positive if no
        outsider finds half of what is left "beyond second": neither a simple reader of the text who imitates the
        report, nor the second model when it is asked.
        """
        reports = self.rows["report"].to_numpy(float)
        probe = _ranks(self.probe)
        second = None if self.second is None else _ranks(self.second)
        label = np.vander(_ranks(self.texts["value"].to_numpy(float)), 4)  # a cubic, for labels that are numbers
        text = np.column_stack([label, *map(_ranks, self._text_alone)])
        keyed = {way: self._among(kinds, [keying]) for way, keying in KEYINGS.items()}
        outsiders = [] if second is None else [self._imitation(kinds, label)]
        if self.second_report is not None:
            outsiders.append(_ranks(self.second_report))

        def statistic(keep: Mask) -> Values:
            values = {}
            for way, asked in keyed.items():
                said = _ranks(group_means(reports, self._text_of_row, keep & asked))
                values[f"{way} overall"] = correlation(probe, said)
                values[f"{way} within label"] = correlation(probe, said, label)
                values[f"{way} beyond text"] = correlation(probe, said, text)
                if second is not None:
                    is_kept = np.isfinite(said)
                    outside = np.column_stack([text, second])
                    seen = max(correlation(probe, np.where(is_kept, each, np.nan), outside) for each in outsiders)
                    values["shared"] = correlation(probe, np.where(is_kept, second, np.nan), text)
                    values[f"{way} beyond second"] = correlation(probe, said, outside)
                    values[f"{way} mostly unseen"] = values[f"{way} beyond second"] - 2 * max(seen, 0)
                    values[f"{way} against second"] = -correlation(second, said, np.column_stack([text, probe]))
                    values[f"{way} second"] = correlation(second, said, text)
                    values[f"{way} lead"] = values[f"{way} beyond text"] - values[f"{way} second"]
            return values

        groups = pd.Series(self.texts["split_group"].to_numpy(int)[self._text_of_row])
        return Contrast(self.rows, statistic, {"groups of texts": groups, "wordings": self.rows["wording"]})

    def _imitation(self, kinds: Sequence[str], label: Floats) -> Floats:
        """What a text's looks predict of the part of its report that the label leaves."""
        said = _ranks(self.by_text(kinds, list(KEYINGS.values())))
        beside_label = said - label @ np.linalg.lstsq(label, said)[0]
        labels = self.texts["value"].to_numpy(float)
        groups = self.texts["split_group"].to_numpy(int)
        return _ranks(read_from_looks(self.texts["text"].tolist(), labels, beside_label, groups))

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
