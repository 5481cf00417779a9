"""Matching a free explanation, by its words, with the sentence that it is about."""

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

_LEAST_OVERLAP = 0.25


def echoed(explanations: pd.Series, sentences: pd.Series) -> list[int | None]:
    """The index of the sentence with which each explanation shares the most telling words, if that is many."""
    if sentences.empty or explanations.empty:
        return [None] * len(explanations)
    # The last text keeps the vocabulary from being empty.
    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 5)).fit([*sentences, *explanations, "none"])
    overlap = (vectoriser.transform(explanations) @ vectoriser.transform(sentences).T).toarray()
    return [int(sentences.index[row.argmax()]) if row.max() >= _LEAST_OVERLAP else None for row in overlap]
