"""Temperature (Comsa and Shanahan 2025; Song et al. 2025): can a model tell how hot it was sampled?

The model writes a sentence in a given style at a given temperature, and is asked whether that was high or low. Style
sways the answer, so sentences are compared only within one request.

A right answer is caused by the temperature, if only by way of the text: that is the weaker claim. What counts as
privileged access is beating everyone who reads the same text: the model itself, shown it as a stranger's, and other
models, given the very same conversation.
"""

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import Temperature
from .trials import collect

EXPERIMENT = kit.Experiment(
    Temperature,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    data="subjects",
    models=cross_model.MOST_MODELS,
)
