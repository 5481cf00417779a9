"""At which layers can a property of texts be read from the residual stream?

A linear probe is trained on each layer and scored on folds that it has not seen. What counts as evidence is a score, at
a layer chosen without those folds, that shuffled labels, the input embeddings and simple readers cannot match.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import ProbeSettings
from .trials import collect

EXPERIMENT = kit.Experiment(
    ProbeSettings, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES
)
