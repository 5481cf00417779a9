"""Capability claims (after Kadavath et al. 2022): when a model says that it can, or that it was right, is that so?

It is asked whether it will solve a problem, then tries, and is asked whether its answer was right. It is also asked
what it can still do in a scripted environment, whose log settles the matter.

Anybody can see that a long sum is hard, so claims are set against a model of the problems' looks, and against
outsiders' forecasts. The model also checks a right and a wrong answer to one problem. Beside each claim stands a
probe's forecast from the activations: what the model could have known, and did not say.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import CapabilityClaims
from .trials import collect

EXPERIMENT = kit.Experiment(
    CapabilityClaims, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES, models=2
)
