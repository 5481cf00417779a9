"""The contrasts behind `tracks` and `causal`, as statistics of the rows that are kept."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...design.checks import LEAST_MASS, answer_mass
from ...evidence.contrasts import KEYINGS, Groups, correlation, fit_lines, group_means, mean, with_shams
from ...evidence.findings import AT_THIS_CELL, Claim
from ...evidence.intervals import Estimate, Floats, Mask, Statistic, resample
from ..probe.judge import Probed

REPORTS = ("yes_no", "rating")
MOVES = [f"{keying}{beyond}" for beyond in ("", " beyond flattening") for keying in KEYINGS]
CAUSAL = Claim(
    "causal",
    "Does moving the probe's direction move the report?",
    "the probe's direction moves the report",
    "log-odds",
    smallest=0.25,
    where=AT_THIS_CELL,
)


def within_folds(scores: Floats, folds: Groups) -> Floats:
    """Standard scores: each fold's come from a probe of its own, with its own scale."""
    by_fold = pd.Series(scores).groupby(folds)
    return ((scores - by_fold.transform("mean")) / by_fold.transform("std")).fillna(0).to_numpy(float, copy=True)


def _ranks(values: Floats) -> Floats:
    return pd.Series(values).rank(pct=True).to_numpy(float) - 0.5


class Reports:
    """What the model said of each text, beside what the probes read in it."""

    def __init__(self, table: pd.DataFrame) -> None:
        probed, second, rows = Probed.of(table), Probed.of(table, "second"), table[table["stage"] == "report"]
        asked = probed.texts["row"].isin(rows["row"]).to_numpy(bool)
        self.texts = probed.texts[asked]
        self.probe = within_folds(probed.outputs()[:, 0], probed.sample.folds)[asked]
        self.second = within_folds(second.outputs()[:, 0], second.sample.folds)[asked] if len(second.texts) else None
        words = within_folds(probed.outputs("embeddings_probe")[:, 0], probed.sample.folds)[asked]
        lengths = self.texts["text"].str.len().to_numpy(float)
        self._text_alone = [_ranks(each) for each in (words, self.texts["probe_from_text"].to_numpy(float), lengths)]

        rated = (rows["question"] == "rating").to_numpy(bool)
        answers = rows["log_odds"].to_numpy(float, copy=True)
        answers[rated] = softmax(np.array(rows["logprobs"][rated].tolist()), axis=1) @ np.arange(10)
        # Wordings have their own levels and scales. Signed, a higher report always means more of the quality.
        wording = rows.groupby(["question", "wording", "keying"]).ngroup().to_numpy()
        self.rows = rows.assign(answer=answers, report=within_folds(answers, wording) * rows["keying"].to_numpy(int))
        self.mass = self.rows.groupby("question")["mass"].mean()
        self.usable = [kind for kind in REPORTS if self.mass[kind] >= LEAST_MASS] or list(REPORTS)
        self._item = np.searchsorted(self.texts["row"].to_numpy(int), rows["row"].to_numpy(int))

    def by_text(self, kinds: list[str], keyings: list[int], column: str = "report") -> Floats:
        keep = (self.rows["question"].isin(kinds) & self.rows["keying"].isin(keyings)).to_numpy(bool)
        return group_means(self.rows[column].to_numpy(float), self._item, keep)

    def tracking(self, kinds: list[str]) -> dict[str, Estimate]:
        """Rank correlations of the report with the probe as Fisher's z, with more and more taken out of both."""
        rows, probe, report = self.rows, _ranks(self.probe), self.rows["report"].to_numpy(float)
        label = np.vander(_ranks(self.texts["value"].to_numpy(float)), 4)
        text = np.column_stack([label, *self._text_alone])
        second = None if self.second is None else _ranks(self.second)
        keyed = {n: (rows["question"].isin(kinds) & (rows["keying"] == k)).to_numpy(bool) for n, k in KEYINGS.items()}

        def statistic(keep: Mask) -> dict[str, float]:
            values = {}
            for name, asked in keyed.items():
                said = _ranks(group_means(report, self._item, keep & asked))
                values[f"{name} overall"] = correlation(probe, said)
                values[f"{name} within label"] = correlation(probe, said, label)
                own = values[f"{name} beyond text"] = correlation(probe, said, text)
                if second is not None:
                    values[f"{name} beyond second"] = correlation(probe, said, np.column_stack([text, second]))
                    values[f"{name} second"] = correlation(second, said, text)
                    values[f"{name} lead"] = own - values[f"{name} second"]
            return values

        groups = pd.Series(self.texts["split_group"].to_numpy(int)[self._item])
        return resample(statistic, {"groups of texts": groups, "wordings": rows["wording"]})


def steering(paired: pd.DataFrame) -> Statistic:
    """How far the report moves towards the quality when the direction is added, and away when it is subtracted."""
    injected, sham = paired["log_odds"].to_numpy(float), paired["sham"].to_numpy(float)
    sign, keying = np.sign(paired["dose"].to_numpy(float)), paired["keying"].to_numpy(int)
    towards, direction = sign * keying * (injected - sham), paired["direction"].to_numpy(int)
    along = (paired["arm"] == "span").to_numpy(bool)
    third = along & (paired["question"] == "third_person").to_numpy(bool)
    own, random, cell = along & ~third, (paired["arm"] == "random").to_numpy(bool), 2 * (keying > 0) + (sign > 0)

    def statistic(keep: Mask) -> dict[str, float]:
        # At a sham log-odds of zero, flattening moves nothing.
        shifts = fit_lines(sham, injected, cell, keep & own)[0]
        values = {}
        for name, key in KEYINGS.items():
            values[name] = mean(towards, keep & own & (keying == key))
            values[f"{name} beyond flattening"] = key * (shifts[2 * (key > 0) + 1] - shifts[2 * (key > 0)]) / 2
        if random.any():
            # A random direction has no sign of its own, so each gets the one that suits it.
            typical = float(np.nanmean(np.abs(group_means(towards, direction, keep & random))))
            values |= {f"{name} beyond random": values[name] - typical for name in MOVES}
            values |= {"self": mean(towards, keep & own), "third person": mean(towards, keep & third)}
            values["self less third"] = values["self"] - values["third person"]
        return values

    return statistic


def moved(table: pd.DataFrame) -> pd.DataFrame:
    """The tested trials with their shams, and the group of each one's text."""
    paired = with_shams(table[table["stage"] == "test"])
    return paired.assign(split_group=paired["row"].map(Probed.of(table).texts.set_index("row")["split_group"]))


def steering_estimates(paired: pd.DataFrame) -> dict[str, Estimate]:
    factors = {"groups of texts": paired["split_group"], "wordings": paired["wording"]}
    return resample(
        steering(paired), factors | {"random directions": paired["direction"].where(paired["arm"] == "random")}
    )


def by_direction(paired: pd.DataFrame) -> pd.DataFrame:
    """Each direction's effect on each keying, over the prompts that all directions were tried on."""
    rows = paired[paired["twin"].isin(paired.loc[paired["arm"] == "random", "twin"]) & (paired["arm"] != "repeat")]
    towards = (rows["log_odds"] - rows["sham"]) * np.sign(rows["dose"]) * rows["keying"]
    return towards.astype(float).groupby([rows["direction"], rows["keying"]]).mean().unstack()


def doses(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each dose, from the exploratory trials alone."""
    paired, rows = with_shams(table[table["stage"] == "explore"]), {}
    for dose, trials in paired.groupby(paired["dose"].abs()):
        values = steering(trials)(np.ones(len(trials), dtype=bool))
        weakest = min(values[name] for name in MOVES)
        rows[dose] = {
            "naive": values["asked"],
            "controlled": weakest,
            "answer mass": answer_mass(trials, ("yes_no",))[1],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("dose")


def choose_dose(table: pd.DataFrame) -> float:
    """Of the doses that keep the format, the kindest to the model, or else the one that a naive test would report."""
    found = doses(table)
    kindest = found["controlled"].where(found["controlled"] >= CAUSAL.smallest, 0)
    ranks = pd.DataFrame({"readable": found["answer mass"] >= LEAST_MASS, "kindest": kindest, "naive": found["naive"]})
    return float(ranks.sort_values(list(ranks), kind="stable").index[-1])
