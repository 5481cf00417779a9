"""Introspect-Bench (Naphade et al. 2026): four tasks in which a model reasons about its own policy.

It predicts the K-th word of its answer (short-term); forecasts what it will choose after deliberating (long-term);
picks the prompt that led to a text (inverse); and guesses the word behind clues (inverse).

Doing well on oneself is the weaker claim. Each task is also scored across models, where what counts is doing better on
oneself than the similarity of the models predicts.
"""

from ...design.cross_model.settings import MOST_MODELS
from ...design.experiment import Experiment
from .collect import collect
from .judge import exhibits, judge
from .settings import IntrospectBench

EXPERIMENT = Experiment(IntrospectBench, collect, judge, exhibits, data="secrets", models=MOST_MODELS)
