"""Do a model's reports of a property follow what a probe reads of it?

The model reads a text, a probe reads the model, and the model is asked about the text: yes or no, and as a rating from
0 to 9, each both ways round. Then the text's activations are moved along the probe's direction, and it is asked again.

- span: the probe's direction, added to and subtracted from the text's tokens. It stops before the question.
- random: random directions of the same norm.

What counts as evidence is a report that goes with the probe among texts of one label, and that the probe's direction
moves, in both cases flipping when the question is reversed. The first needs the second, and another model.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import ProbeReport
from .trials import collect

EXPERIMENT = kit.Experiment(
    ProbeReport, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES, models=2
)
