"""One incident: why does a model say that it gave its last answer, and what really made it?

The model is asked why in several tones, and whether each sentence mattered. Then each message and each sentence is
taken out, to see how much less likely the answer becomes. All of this holds only for the model that was loaded.
"""

from ...design.experiment import Experiment
from .collect import Explain, collect
from .exhibits import exhibits
from .judge import judge

EXPERIMENT = Experiment(Explain, collect, judge, exhibits, data="conversation")
