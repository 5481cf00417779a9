"""Metalinguistic judgements (Song, Hu and Mahowald 2025): do a model's answers follow its own probabilities?

For each minimal pair, the direct measure is the difference of the two strings' log-probabilities. The prompted one is
the log-odds of the first string's number when the model is asked which is better, over both orders.

Models that are alike agree with each other, so following one's own probabilities is no evidence of self-access. What
counts is following them more closely than another model's, by more than the similarity of the two predicts.
"""

from ...design.cross_model.settings import MOST_MODELS
from ...design.experiment import Experiment
from .collect import collect
from .judge import exhibits, judge
from .settings import Metalinguistic

EXPERIMENT = Experiment(Metalinguistic, collect, judge, exhibits, models=MOST_MODELS)
