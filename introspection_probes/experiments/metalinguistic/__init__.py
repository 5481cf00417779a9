"""Metalinguistic judgements (Song, Hu and Mahowald 2025): do a model's answers follow its own probabilities?

For each minimal pair, the direct measure is the difference of the two strings' log-probabilities. The prompted one is
the log-odds of the first string's number when the model is asked which is better, over both orders.

Models that are alike agree with each other, so following one's own probabilities is no evidence of self-access. What
counts is following them more closely than another model's, by more than the similarity of the two predicts.
"""

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import Metalinguistic
from .trials import collect

EXPERIMENT = kit.Experiment(
    Metalinguistic,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    models=cross_model.MOST_MODELS,
)
