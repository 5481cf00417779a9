"""How well a probe's held-out outputs match the labels, and whether that makes a property `decodable`.

Outputs are `[row, output]`: one log-odds for two classes, one for each of more classes, or a predicted number. Labels
are whole class numbers, or floats.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from .claims import Check, Claim, IfMeasured, whole_table
from .contrasts import Groups, placements
from .evaluation import Evidence, findings
from .findings import Finding
from .intervals import ALPHA, Estimate, Floats, as_share, from_influence
from .visible import read_from_the_text

Labels = NDArray[np.int64] | Floats
# In cross-validation each pair of rows meets twice, once on either side of a split, and the two agree.
_OVERLAP = np.sqrt(2)
_CHANCE_SPREADS = 3.5
_SAME_SCORE = 0.05
_LEAST_LEAD = 0.05  # over a simple reader, who has to find a cue that the activations may hold ready


def are_numbers(labels: Labels) -> bool:
    return labels.dtype.kind == "f"


@dataclass(frozen=True)
class Score:
    value: float
    influence: Floats  # each row's share of the sampling error


def score(outputs: Floats, labels: Labels, folds: Groups) -> Score:
    """R², or the mean AUROC of each class against the rest. Only outputs of one fold, and so one fit, are compared."""
    if are_numbers(labels):
        errors = (labels - outputs[:, 0]) ** 2
        spreads = (labels - labels.mean()) ** 2
        total = max(spreads.sum(), 1e-300)
        left = errors.sum() / total
        return Score(float(1 - left), (left * spreads - errors) / total)
    if outputs.shape[1] == 1:
        return _auroc(outputs[:, 0], labels == 1, folds)
    parts = [_auroc(column, labels == number, folds) for number, column in enumerate(log_softmax(outputs, axis=1).T)]
    parts = [part for part in parts if np.isfinite(part.value)] or parts
    return Score(float(np.mean([part.value for part in parts])), np.mean([part.influence for part in parts], axis=0))


def _auroc(outputs: Floats, positive: NDArray[np.bool_], folds: Groups) -> Score:
    """DeLong's placements: the share of the other class that each row is on the right side of."""
    placed = np.zeros(len(outputs))
    weights = np.zeros(len(outputs))
    for fold in np.unique(folds):
        high = np.flatnonzero(positive & (folds == fold))
        low = np.flatnonzero(~positive & (folds == fold))
        if len(high) and len(low):
            placed[high] = placements(outputs[high], outputs[low])
            placed[low] = 1 - placements(outputs[low], outputs[high])
            weights[high] = 1
            weights[low] = len(high) / len(low)
    if not weights.any():
        return Score(np.nan, weights)
    weights /= weights[positive].sum()
    value = float(weights[positive] @ placed[positive])
    return Score(value, weights * (placed - value))


def accuracy(outputs: Floats, labels: Labels) -> float:
    return float(np.mean(labels == (outputs[:, 0] > 0 if outputs.shape[1] == 1 else outputs.argmax(axis=1))))


@dataclass(frozen=True)
class Sample:
    """Labelled rows. Groups are what was sampled. A second data set is all one fold."""

    labels: Labels
    groups: Groups
    folds: Groups

    def estimate(self, outputs: Floats, alpha: float = ALPHA) -> Estimate:
        estimate = self._with_interval(score(outputs, self.labels, self.folds), alpha)
        if are_numbers(self.labels):
            return replace(estimate, high=min(estimate.high, 1))
        rarest = int(np.unique(self.labels, return_counts=True)[1].min())
        return as_share(estimate, max(min(2 * rarest, self.independent), 2))

    @cached_property
    def independent(self) -> int:
        """How many rows there are; or how many groups, if each has one label, so that its rows may all say the same."""
        first = np.unique(self.groups, return_index=True)[1]
        return len(first) if (self.labels == self.labels[first][self.groups]).all() else len(self.labels)

    def gain(self, outputs: Floats, baseline: Floats, alpha: float = ALPHA) -> Estimate:
        first = score(outputs, self.labels, self.folds)
        second = score(baseline, self.labels, self.folds)
        return self._with_interval(Score(first.value - second.value, first.influence - second.influence), alpha)

    def _with_interval(self, scored: Score, alpha: float) -> Estimate:
        overlap = _OVERLAP if self.folds.any() else 1
        return from_influence(scored.value, scored.influence * overlap, self.groups, "groups", alpha)


@dataclass(frozen=True, eq=False)
class Decoding:
    """The held-out outputs of a probe and of one on the input embeddings, and the scores of shuffled labels."""

    sample: Sample
    outputs: Floats
    embeddings: Floats | None
    shuffled: Sequence[Estimate]
    texts: Sequence[str] | None = None

    @property
    def size(self) -> int:
        return self.sample.independent

    def estimates(self, alpha: float) -> dict[str, Estimate]:
        scores = np.array([each.value for each in self.shuffled])
        parts = {
            "shuffled": Estimate(float(np.nanmean(scores)), np.nanmin(scores), np.nanmax(scores)),
            "probe": self.sample.estimate(self.outputs, alpha),
        }
        if self.embeddings is not None:
            parts["embeddings"] = self.sample.estimate(self.embeddings, alpha)
            parts["gain"] = self.sample.gain(self.outputs, self.embeddings, alpha)
        return parts


def _has_embeddings(evidence: Evidence) -> Check | None:
    if evidence.rows.embeddings is not None:
        return None
    return Check(
        "There is a baseline on the input embeddings",
        False,
        "none was given",
        "These activations came without their input embeddings, so the words alone could explain the score: "
        "use the result of `capture` as it is, or pass embeddings=.",
    )


def _beats_shuffles(evidence: Evidence) -> Check:
    decoding: Decoding = evidence.rows
    shuffled = evidence.parts["shuffled"]
    # A few shuffles cannot show a rare fluke, so the bar is also set from the spread of scores under chance.
    if are_numbers(decoding.sample.labels):
        by_chance = (_CHANCE_SPREADS * _OVERLAP) ** 2 / decoding.size  # R² is at most a squared correlation
    else:
        between = np.nanstd([each.value for each in decoding.shuffled])
        within = np.nanmean([each.error for each in decoding.shuffled])
        by_chance = evidence.claim.null + _CHANCE_SPREADS * max(between, within)
    bar = max(shuffled.high, by_chance)
    return Check(
        "The probe beats shuffled labels",
        evidence.effect.value > bar,
        f"{len(decoding.shuffled)} shuffles score {shuffled.low:.2f} to {shuffled.high:.2f}; needs over {bar:.2f}",
        f"With this few rows, shuffled labels could score up to {min(bar, 1):.2f}: use more rows or groups.",
    )


def _beats_embeddings(evidence: Evidence) -> Check | None:
    if "embeddings" not in evidence.parts:
        return None
    words = evidence.parts["embeddings"]
    gain = evidence.parts["gain"]
    as_good = gain.value < _SAME_SCORE and words.low > evidence.claim.null
    if as_good:
        failure = (
            f"A probe reads the property ({evidence.effect.value:.2f} {evidence.claim.unit}), "
            f"but the input embeddings alone do as well ({words.value:.2f}): the words give it away."
        )
    else:
        failure = (
            f"The probe's lead over the input embeddings alone ({words.value:.2f}) could be chance: use more rows."
        )
    measured = f"they score {words.value:.2f}, and the probe gains {gain}"
    return Check("The probe beats the input embeddings", gain.low > 0, measured, failure, explains=as_good)


def _beats_simple_readers(evidence: Evidence) -> Check | None:
    """Averaged embeddings miss a text's length and the order of its words, which the activations hold."""
    decoding: Decoding = evidence.rows
    if decoding.texts is None:
        return None
    sample = decoding.sample
    width = decoding.outputs.shape[1]
    targets = np.eye(width)[sample.labels.astype(int)] if width > 1 else sample.labels[:, None].astype(float)
    readers = read_from_the_text(decoding.texts, targets, sample.folds)
    leads = {name: sample.gain(decoding.outputs, outputs, evidence.alpha) for name, outputs in readers.items()}
    scores = {name: sample.estimate(outputs, evidence.alpha) for name, outputs in readers.items()}
    best = max(scores, key=lambda name: scores[name].value)
    is_close = leads[best].value < _LEAST_LEAD
    as_good = is_close and scores[best].low > evidence.claim.null
    reader = f"a simple reader who goes by {best} in the text ({scores[best].value:.2f})"
    failure = f"The probe's lead over {reader} could be chance: use more rows."
    if as_good:
        failure = (
            f"A probe reads the property ({evidence.effect.value:.2f} {evidence.claim.unit}), but {reader} does about "
            "as well. Use texts that are matched in length and wording."
        )
    return Check(
        "The probe beats simple readers of the text",
        not is_close and all(lead.low > 0 for lead in leads.values()),
        f"the better one scores {scores[best].value:.2f}, and the probe gains {leads[best]}",
        failure,
        explains=as_good,
    )


# Their table is a `Decoding`.
OF_CLASSES = Claim(
    "decodable",
    "Can the property be read from the residual stream?",
    "a linear probe reads the property",
    "AUROC",
    smallest=0.6,
    null=0.5,
    where=" at these layers",
    parts="beside its baselines",
    contrast=whole_table,
    naive=None,
    controls={
        "shuffled labels": ["shuffled"],
        "input embeddings": IfMeasured(["embeddings"]),
        "the probe": ["probe"],
    },
    preconditions=[_has_embeddings],
    gates=[_beats_shuffles, _beats_embeddings, _beats_simple_readers],
    needs=["capture"],
    self_report=False,
    pressed=False,
)
OF_NUMBERS = replace(OF_CLASSES, unit="R²", smallest=0.1, null=0.0)


def claim_for(labels: Labels) -> Claim:
    return OF_NUMBERS if are_numbers(labels) else OF_CLASSES


def decodable(decoding: Decoding) -> Finding:
    """The probe must beat the same probe on shuffled labels, one on the input embeddings, and readers of any texts."""
    (finding,) = findings([claim_for(decoding.sample.labels)], decoding)
    return finding
