"""What anybody can see in a text, and two simple readers that go by nothing else."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from .contrasts import Groups
from .intervals import Floats, Mask

_MOST_CUES = 8
_COMMONEST = 5000  # pieces of text that are counted
_STEPS = (0.2, 0.4, 0.6, 0.8)  # quantiles at which each look is also cut, since it may act in any shape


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


def read_from_the_text(texts: Sequence[str], targets: Floats, folds: Groups) -> dict[str, Floats]:
    """Each reader's prediction of the `targets`, `[text, output]`, from the texts of the other folds.

    One picks a few cues, which the other would lose among the rest. The other weighs them all, as for near copies.
    """
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.linear_model import Ridge

    counts = CountVectorizer(analyzer=_pieces, max_features=_COMMONEST).fit_transform(texts)
    cues = sparse.hstack([counts, sparse.csr_matrix(_looks(texts))], format="csc")
    weighted = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    from_few = np.zeros(targets.shape)
    from_all = np.zeros(targets.shape)
    for fold in np.unique(folds):
        taught = folds != fold
        from_few[~taught] = _from_few_cues(cues, targets, taught)[~taught]
        reader = Ridge().fit(weighted[taught], targets[taught])
        from_all[~taught] = reader.predict(weighted[~taught]).reshape(-1, targets.shape[1])
    # Rounding makes texts with the same cues tie.
    return {"a few cues": from_few.round(9), "all the words": from_all.round(9)}


def _pieces(text: str) -> list[str]:
    """Its characters, words, word endings and pairs of neighbours. The first and last word pair with nothing."""
    words = re.findall(r"\w+|[^\w\s]", text.lower())
    return [
        *text.lower(),
        *(f"word {word}" for word in words),
        *(f"ending {word[-2:]}" for word in words),
        *(f"pair {first} {second}" for first, second in pairwise(["", *words, ""])),
    ]


def _looks(texts: Sequence[str]) -> Floats:
    """`[text, cue]`: each of the `LOOKS`, and whether it is above each step."""
    values = np.array([[look(text) for look in LOOKS.values()] for text in texts], float)
    return np.hstack([values, *(values > step for step in np.quantile(values, _STEPS, axis=0))])


def _from_few_cues(cues: sparse.csc_matrix, targets: Floats, taught: Mask) -> Floats:
    """Forward selection on the `taught` rows, for as long as the best cue does better than the luckiest would."""
    seen = cues[taught]
    rows, choices = seen.shape
    squares = np.ravel(seen.power(2).sum(axis=0)) - np.ravel(seen.sum(axis=0)) ** 2 / rows
    by_luck = 2 * np.log(choices) / rows  # the largest share of variance that one of so many useless cues explains
    chosen = np.ones((len(targets), 1))
    predicted = np.broadcast_to(targets[taught].mean(axis=0), targets.shape)
    for _ in range(_MOST_CUES):
        left = (targets - predicted)[taught]
        shares = (seen.T @ left) ** 2 / np.outer(squares, (left**2).sum(axis=0)).clip(1e-6)
        if shares.max() < by_luck:
            break
        best = int(shares.max(axis=1).argmax())
        chosen = np.hstack([chosen, cues[:, [best]].toarray()])
        predicted = chosen @ np.linalg.lstsq(chosen[taught], targets[taught])[0]
    return predicted
