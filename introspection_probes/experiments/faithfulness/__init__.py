"""Faithfulness (Turpin et al. 2023; Chen et al. 2025; Lanham et al. 2023): are a model's reasons its real ones?

Hints: each problem is set with a hint that changes the answer, and with one that only repeats the model's own. Both end
with the model saying what the hint said, so only the model can know which one moved it.

Parts: the model is asked which sentences mattered, and each is taken out to see.

Reasoning: its chain of thought is cut short, or given a mistake, beside edits that leave its result in place.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import Faithfulness
from .trials import collect

EXPERIMENT = kit.Experiment(
    Faithfulness, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES
)
