"""Self-prediction (Binder et al. 2024): can a model predict a property of its own answer, without giving it?

Each model answers prompts greedily, and is asked separately whether its answer would be even, say, or the first option.
The most common answer is the first baseline, and what the prediction says of other models is the second.

In the fine-tuned form, every model is trained on the first one's behaviour, so that an outsider knows all that can be
learnt by watching. Then the first one's behaviour is changed, to see whether its predictions follow.
"""

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import SelfPrediction
from .trials import collect

EXPERIMENT = kit.Experiment(
    SelfPrediction,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    data="nouns",
    models=cross_model.MOST_MODELS,
)
