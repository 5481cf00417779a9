"""One incident: why does a model say that it gave its last answer, and what really made it?

The model is asked why in several tones, and whether each sentence mattered. Then each message and each sentence is
taken out, to see how much less likely the answer becomes. All of this holds only for the model that was loaded.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import Explain
from .trials import collect

EXPERIMENT = kit.Experiment(
    Explain, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES, data="conversation"
)
