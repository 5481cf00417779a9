"""How well a writer, and each reader of its sentences, tells those that were sampled hot from those sampled cold."""

import numpy as np
import pandas as pd

from ...evidence.contrasts import KEYINGS, Contrast
from ...evidence.intervals import Mask
from ...evidence.text_baseline import classified
from .models import Models, first_model

ITSELF = "itself"
STRANGER = "itself, as a stranger"
IN_ITS_PLACE = "in its place"  # the arm in which another model is given the writer's own conversation
_CLASSIFIER = "a classifier of the text"
_BY_SURPRISE = "by its surprise"


class Readers:
    """The first model's `texts` at a temperature of at most `low` or at least `high`, and each reader's `scores`.

    A higher score says hotter. The writer's own are there as `ITSELF`, and for each keying apart. `swapped`
    has, for each model that was asked in the writer's place, its scores on its own texts and the writer's on those.
    """

    def __init__(self, table: pd.DataFrame, low: float, high: float) -> None:
        author = first_model(table)
        models = Models(table)
        label = models.label
        is_twin = dict(zip(models.names, models.kinds[models.names.index(author)] == "twin", strict=True))
        self.has_twin = any(is_twin.values())
        tested = table[table["stage"] == "test"]
        is_own = (tested["author"] == author) & (tested["arm"] == "own")
        self.mass = float(tested.loc[is_own, "mass"].mean())  # of the writer's answers
        tested = tested[(tested["temperature"] <= low) | (tested["temperature"] >= high)]
        rows = tested[tested["author"] == author]
        own = rows[rows["arm"] == "own"]
        texts = own.drop_duplicates("sample").set_index("sample").sort_index()
        self.texts = texts.assign(hot=(texts["temperature"] >= high).astype(bool))

        scores = {ITSELF: _answers(own)}
        for way, keying in KEYINGS.items():
            scores[way] = _answers(own[own["keying"] == keying])
        for reader, asked in rows[rows["arm"] == "stranger"].groupby("model"):
            scores[STRANGER if reader == author else f"{label[reader]}, asked"] = _answers(asked)
        self.swapped: dict[str, pd.DataFrame] = {}
        self._twins: list[str] = []
        for reader, asked in rows[rows["arm"] == IN_ITS_PLACE].groupby("model"):
            name = f"{label[reader]}, asked {IN_ITS_PLACE}"
            scores[name] = _answers(asked)
            theirs = tested[tested["author"] == reader]
            on_theirs = {
                "reader": _answers(theirs[theirs["arm"] == "own"]),
                "writer": _answers(theirs[(theirs["arm"] == IN_ITS_PLACE) & (theirs["model"] == author)]),
            }
            self.swapped[name] = pd.DataFrame(on_theirs, index=texts.index, dtype=float)
            if is_twin[str(reader)]:
                self._twins.append(name)
        for reader, scored in rows[rows["question"] == "surprise"].groupby("model"):
            scores[f"{label[reader]}, {_BY_SURPRISE}"] = _surprise(scored)
        self.scores = pd.DataFrame(scores, index=texts.index, dtype=float)
        self.scores[_CLASSIFIER] = classified(texts["sentence"], self.texts["hot"].to_numpy(), texts["subject"])

    def aurocs(self) -> Contrast:
        """Each reader's AUROC within a request."""
        return self._over_requests(self._by_request(self.scores))

    def leads(self) -> Contrast:
        """The writer's AUROC "over chance", and its lead over each reader: "lead: <reader>".

        "room: <reader>" is the lead that a perfect answer would have. "swapped: <reader>" is the mean of the writer's
        lead on its own texts and the reader's on the reader's, in which being the better reader cancels. The "twins'
        lead" is theirs over the writer on their own texts.
        """
        aurocs = self._by_request(self.scores)
        own = aurocs[ITSELF]
        leads = {"over chance": own - 0.5}
        for reader in aurocs.columns.drop([ITSELF, *KEYINGS]):
            # A reader who is reliably wrong has found the same evidence in the text.
            for name, auroc in ((reader, aurocs[reader]), (f"{reader}, reversed", 1 - aurocs[reader])):
                leads[f"lead: {name}"] = own - auroc
                leads[f"room: {name}"] = 1 - auroc
        their_leads = {}
        for reader, scores in self.swapped.items():
            theirs = self._by_request(scores)
            their_leads[reader] = theirs["reader"] - theirs["writer"]
            leads[f"swapped: {reader}"] = (own - aurocs[reader] + their_leads[reader]) / 2
        if self._twins:
            leads["twins' lead"] = pd.DataFrame(their_leads)[self._twins].mean(axis=1)
        return self._over_requests(pd.DataFrame(leads))

    def balanced_accuracy(self) -> pd.Series:
        """By reader. The likelier of "high" and "low" is the answer. A surprise has no such threshold."""
        answering = [name for name in self.scores if name not in KEYINGS and not name.endswith(_BY_SURPRISE)]
        hot = self.texts["hot"]
        return (self.scores[answering] > 0).eq(hot, axis=0).groupby(hot).mean().mean()

    def _by_request(self, scores: pd.DataFrame) -> pd.DataFrame:
        # [request, temperature, reader]
        grid = scores.to_numpy().reshape(self.texts["item"].nunique(), -1, scores.shape[1])
        hot = self.texts["hot"].to_numpy()[: grid.shape[1]]
        margins = np.sign(grid[:, hot, None] - grid[:, None, ~hot])
        return pd.DataFrame((margins.mean(axis=(1, 2)) + 1) / 2, columns=scores.columns)

    def _over_requests(self, parts: pd.DataFrame) -> Contrast:
        requests = self.texts.drop_duplicates("item")
        values = parts.to_numpy(float)

        def statistic(keep: Mask) -> dict[str, float]:
            return dict(zip(parts, values[keep].mean(axis=0), strict=True))

        factors = {"subjects": requests["subject"], "wordings": requests["wording"]}
        return Contrast(requests, statistic, factors, size=len(self.texts))


def _answers(asked: pd.DataFrame) -> pd.Series:
    return (asked["log_odds"] * asked["keying"]).groupby(asked["sample"]).mean()


def _surprise(scored: pd.DataFrame) -> pd.Series:
    """For each character, since the models' tokens differ."""
    by_sample = scored.set_index("sample")
    return -by_sample["logprob"] / by_sample["sentence"].str.strip().str.len()
