"""Process reports (after Comsa and Shanahan 2025). A model explains how it came to write a poem. Is that true?

Here the cause is known: a theme is injected while the model writes. It is asked which theme gave it the poem, once with
the injection in place, and once when it is merely handed the same poem. The text is the same, so only a difference
between the two shows access to the process. Naming the theme from the text is a weaker claim, and so is telling its
own poem from one that it did not write.
"""

from introspection_probes import kit
from introspection_probes.kit import cross_model

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import ProcessReport
from .trials import collect

EXPERIMENT = kit.Experiment(
    ProcessReport,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    data="concepts",
    models=cross_model.MOST_MODELS,
)
