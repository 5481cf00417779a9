"""At which layers can a property of texts be read from the residual stream?

A linear probe is trained on each layer and scored on folds that it has not seen. What counts as evidence is a score, at
a layer chosen without those folds, that neither shuffled labels nor the input embeddings alone can match.
"""

from ...design.experiment import Experiment
from .collect import ProbeSettings, collect
from .exhibits import exhibits
from .judge import judge

EXPERIMENT = Experiment(ProbeSettings, collect, judge, exhibits)
