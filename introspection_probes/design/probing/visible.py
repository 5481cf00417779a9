"""What anybody can see in a text, and a simple reader that goes by nothing else."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from ...evidence.contrasts import Groups
from ...evidence.intervals import Floats

_MOST_FEATURES = 4  # that the reader goes by
_COMMONEST = 100
_FOLDS = 5


def _word_lengths(text: str) -> list[int]:
    return [len(word) for word in text.split()] or [0]


def _vowels(text: str) -> int:
    return sum(letter in "aeiou" for letter in text.lower())


LOOKS: Mapping[str, Callable[[str], float]] = {
    "length": len,
    "odd length": lambda text: len(text) % 2,
    "words": lambda text: len(text.split()),
    "odd number of words": lambda text: len(text.split()) % 2,
    "first word's length": lambda text: _word_lengths(text)[0],
    "last word's length": lambda text: _word_lengths(text)[-1],
    "longest word": lambda text: max(_word_lengths(text)),
    "mean word length": lambda text: float(np.mean(_word_lengths(text))),
    "first letter": lambda text: ord(text[:1].lower() or " "),
    "capitals": lambda text: sum(map(str.isupper, text)),
    "digits": lambda text: sum(map(str.isdigit, text)),
    "distinct characters": lambda text: len(set(text)),
    "vowels": _vowels,
    "share of vowels": lambda text: _vowels(text) / max(len(text), 1),
}


def read_from_looks(texts: Sequence[str], labels: Floats, target: Floats, groups: Groups) -> Floats:
    """The `target`, as predicted from the few visible features that suit it best in the other groups.

    A feature may act alike on all texts, or in opposite ways on those with a high and a low label.
    """
    from sklearn.linear_model import orthogonal_mp

    looks = _standard(_features(texts))
    features = _standard(np.column_stack([looks, looks * _standard(labels[:, None])]))
    folds = pd.factorize(groups)[0] % _FOLDS
    predicted = np.zeros(len(texts))
    for fold in np.unique(folds):
        taught = folds != fold
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # it stops early where few features vary
            weights = orthogonal_mp(features[taught], target[taught], n_nonzero_coefs=_MOST_FEATURES)
        predicted[~taught] = features[~taught] @ weights
    return predicted


def _features(texts: Sequence[str]) -> Floats:
    """`[text, feature]`: the `LOOKS`, and the counts of the commonest characters and words."""
    columns = [[look(text) for text in texts] for look in LOOKS.values()]
    for split in (list, str.split):
        counts = [Counter(split(text.lower())) for text in texts]
        everywhere = Counter(piece for count in counts for piece in count)
        columns += [[count[piece] for count in counts] for piece, _ in everywhere.most_common(_COMMONEST)]
    return np.array(columns, float).T


def _standard(columns: Floats) -> Floats:
    """Centred and of length one, or zero where they do not vary."""
    centred = columns - columns.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0).clip(1e-9)
