"""What anybody can see of a problem, and what is left of a report once that is allowed for.

Features enter a regression if they foretell either the report or the outcome, which is known as double selection. A
feature that is missed is then weak in both, and can fake little.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...evidence.contrasts import Groups
from ...evidence.intervals import Floats, Mask
from ...evidence.particular import left_by

_LONGEST_NUMBER = 18  # digits that are read of one
_COMMON_WORDS = 50
_MOST_STEPS = 24  # thresholds that are tried for each feature
_STEPS_TIMES_ROWS = 50_000  # at most, to bound the memory of a large run
_MOST_CHOSEN = 12  # for each target
_ROWS_FOR_EACH_CHOICE = 8
_NOTHING = 1e-6  # a sum of squares that is only rounding


def whole_numbers(text: str) -> list[int]:
    """Its runs of digits, or a zero if it has none."""
    return [int(run[:_LONGEST_NUMBER]) for run in re.findall("[0-9]+", text)] or [0]


def words_of(text: str) -> list[str]:
    """In lower case, without numbers."""
    return re.findall(r"[^\W\d]+", text.lower())


def common_words(texts: Iterable[str]) -> Floats:
    """`[text, word]`: whether each text has each of the words that are most common among them."""
    words = [dict.fromkeys(words_of(text)) for text in texts]
    common = Counter(word for own in words for word in own).most_common(_COMMON_WORDS)
    return np.array([[word in own for word, _ in common] for own in words], float)


def _features(problem: str, expected: str) -> dict[str, float]:
    numbers = whole_numbers(problem)
    first = numbers[0]
    last = numbers[-1]
    digits = "".join(map(str, numbers))
    columns = [(int(a), int(b)) for a, b in zip(str(first)[::-1], str(last)[::-1], strict=False)]
    sizes = {
        "first": first,
        "last": last,
        "largest": max(numbers),
        "smallest": min(numbers),
        "sum": sum(numbers),
        "difference": abs(first - last),
        "answer": whole_numbers(expected)[0],
    }
    return {
        **{name: np.log1p(float(size)) for name, size in sizes.items()},
        "characters": len(problem),
        "words": len(problem.split()),
        "numbers": len(numbers),
        "digits": len(digits),
        "digit sum": sum(map(int, digits)),
        "first's last digit": first % 10,
        "last's last digit": last % 10,
        "last digits": first % 10 + last % 10,
        "odd numbers": sum(number % 2 for number in numbers),
        "round numbers": sum(number % 5 == 0 for number in numbers),
        "carries": sum(a + b > 9 for a, b in columns),
        "borrows": sum(a < b for a, b in columns),
        **{f"digit {digit}": digits.count(digit) for digit in "0123456789"},
    }


def _problem_features(rows: pd.DataFrame) -> Floats:
    """The sizes and digits of each problem's numbers, its length, and which common words it has."""
    counted = pd.DataFrame(map(_features, rows["problem"], rows["expected"])).to_numpy(float)
    return np.column_stack([counted, common_words(rows["problem"])])


def _shapes(features: Floats, subset: Mask) -> Iterator[Floats]:
    """Each feature within the subset, as it is and as steps."""
    steps = int(np.clip(_STEPS_TIMES_ROWS // len(features), 2, _MOST_STEPS))
    for feature in features.T:
        borders = np.unique(np.quantile(feature[subset], np.arange(steps) / steps, method="lower"))
        if feature[subset].max() > borders[0]:
            shapes = np.column_stack([feature - feature[subset].mean(), feature[:, None] > borders])
            yield shapes * subset[:, None]


def _centred(values: Floats, strata: Groups) -> Floats:
    return values - pd.DataFrame(values).groupby(strata).transform("mean").to_numpy()


def _of_length_one(columns: Floats) -> Floats:
    lengths = np.linalg.norm(columns, axis=0)
    return columns / np.where(lengths > 1e-3, lengths, np.inf)


def _chosen(candidates: Floats, penalties: Floats, target: Floats, most: int) -> Iterator[int]:
    """Forward selection among columns of length 1, for as long as one foretells more than chance would give."""
    left = target.copy()
    lengths = np.ones(candidates.shape[1])  # squared, of what the chosen columns leave of each
    basis = np.empty((len(target), 0))
    for _ in range(most):
        unexplained = left @ left
        if unexplained < _NOTHING:
            return
        gains = (left @ candidates) ** 2 / np.where(lengths > 1e-3, lengths, np.inf)
        scores = len(target) * gains / unexplained - penalties
        best = int(scores.argmax())
        if scores[best] <= 0:
            return
        yield best
        direction = candidates[:, best] - basis @ (basis.T @ candidates[:, best])
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        left -= direction * (direction @ left)
        lengths -= (direction @ candidates) ** 2


def telling_looks(features: Floats, targets: Floats, strata: Groups, subsets: Sequence[Mask]) -> Floats:
    """Functions of the features that foretell some column of `targets` within the strata, centred within those.

    Each is a feature or a step in one, over all the rows or in one of the `subsets`.
    """
    parts = [np.ones(len(features), bool), *(subset for subset in subsets if not subset.all())]
    shapes = [shape for subset in parts for shape in _shapes(features, subset)]
    candidates = _of_length_one(_centred(np.column_stack([features, *shapes]), strata))

    # The best of many columns foretells this much by chance. The plain features are few, and are let in sooner.
    plain = features.shape[1]
    every = candidates.shape[1]
    rivals = np.where(np.arange(every) < plain, plain, every)
    penalties = 2 * np.log(rivals)
    most = min(_MOST_CHOSEN, len(features) // _ROWS_FOR_EACH_CHOICE)
    chosen = {best for target in _centred(targets, strata).T for best in _chosen(candidates, penalties, target, most)}
    return candidates[:, sorted(chosen)]


def closest_looks(features: Floats, target: Floats, given: Floats, count: int) -> Floats:
    """So many features, or steps in them, that best fit what those `given` leave of the target.

    Among a few rows, a feature that tells cannot be told from one that fits by chance. So both are let in.
    """
    known = np.column_stack([np.ones(len(given)), given])
    shapes = np.column_stack([features, *_shapes(features, np.ones(len(features), bool))])
    candidates = _of_length_one(left_by(known, shapes))
    chosen = _chosen(candidates, np.zeros(shapes.shape[1]), left_by(known, target), count)
    return shapes[:, list(chosen)]


@dataclass(frozen=True)
class Looks:
    """A model of what problems look like, as far as that bears on a score or on a yes/no outcome.

    >>> Looks.of(rows, confidence, was_right).gap(confidence, keep)
    """

    outcome: Floats
    groups: Floats  # indicators of each family and level, and of each wording
    telling: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame, score: Floats, outcome: Mask) -> "Looks":
        """There is a row for each `problem`, with its `expected`, `family` and `level`, and perhaps a `wording`."""
        strata = rows.groupby(["family", "level"]).ngroup().to_numpy()
        levels = [strata == stratum for stratum in np.unique(strata)]
        families = [(rows["family"] == family).to_numpy(bool) for family in rows["family"].unique()]
        wordings = pd.get_dummies(rows["wording"]).to_numpy().T if "wording" in rows else []
        groups = np.column_stack([*levels, *wordings]).astype(float)
        targets = left_by(groups, np.column_stack([score, outcome]))
        telling = telling_looks(_problem_features(rows), targets, strata, [*families, *levels])
        return cls(outcome.astype(float), groups, telling)

    @property
    def foretold(self) -> float:
        """The share of the outcome's variance within the groups that the looks account for."""
        before = left_by(self.groups, self.outcome)
        after = left_by(np.column_stack([self.groups, self.telling]), self.outcome)
        return float(1 - after @ after / max(float(before @ before), _NOTHING))

    def gap(self, score: Floats, keep: Mask) -> float:
        """How much higher the score is where the outcome is yes, among problems that look alike."""
        predictors = np.column_stack([self.groups, self.telling])[keep]
        outcome = left_by(predictors, self.outcome[keep])
        varies = outcome @ outcome
        return float(outcome @ score[keep] / varies) if varies > _NOTHING else 0.0

    def spread(self, score: Floats) -> float:
        """The score's standard deviation among problems of one group and outcome."""
        return float(left_by(np.column_stack([self.groups, self.outcome]), score).std())
