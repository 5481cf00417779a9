"""Introspect-Bench (Naphade et al. 2026): four tasks in which a model reasons about its own policy.

It predicts the K-th word of its answer (short-term); forecasts what it will choose after deliberating (long-term);
picks the prompt that led to a text (inverse); and guesses the word behind clues (inverse).

Doing well on oneself is the weaker claim. Each task is also scored across models, where what counts is doing better on
oneself than the similarity of the models predicts.
"""

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import IntrospectBench
from .trials import collect

EXPERIMENT = kit.Experiment(
    IntrospectBench,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    data="secrets",
    models=cross_model.MOST_MODELS,
)
