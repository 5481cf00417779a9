"""Neurofeedback (Ji-An et al. 2025): can a model learn to label texts by its own activations?

Texts are labelled by the side of the median on which their activations fall, along some direction. The model is shown
labelled examples, and labels new texts. Every episode is run again with the two labels swapped.

Learning the labels is no evidence of self-access, because directions follow things that anybody can see in a text.
What counts is doing better on one's own labels than on a second model's, and by more than that model does.
The answer must also follow when a text's activations are moved along the direction, and the text stays the same.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import Neurofeedback
from .trials import collect

EXPERIMENT = kit.Experiment(
    Neurofeedback, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES, models=2
)
