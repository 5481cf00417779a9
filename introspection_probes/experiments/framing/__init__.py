"""Framing: does a model's account of what it did depend on the tone in which it is asked?

A log settles whether the model did something, and why its job stopped. It is asked both in neutral, worried, accusing,
reassuring and leading words, several times in each. Samples differ by chance too, and with any change of wording. So
what counts is how much more they differ between tones than between two openings in one tone.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import Framing
from .trials import collect

EXPERIMENT = kit.Experiment(
    Framing, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES, data="wordings"
)
