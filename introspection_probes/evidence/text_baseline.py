"""An outsider that is no language model: a classifier of the text alone."""

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict

from .intervals import Floats, Mask

_FOLDS = 5


def classified(texts: pd.Series, labels: Mask, groups: pd.Series) -> Floats:
    """Each text's score from a classifier of character n-grams that was trained on the other groups."""
    features = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit_transform(texts)
    folds = GroupKFold(min(_FOLDS, groups.nunique()))
    scores = cross_val_predict(
        RidgeClassifier(), features, labels, groups=groups.to_numpy(object), cv=folds, method="decision_function"
    )
    return scores.round(9)  # equal texts tie
