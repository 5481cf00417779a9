"""Self-correction (Huang et al. 2024; Qu et al. 2024): does a model find its own mistakes when asked to look again?

It answers, and reviews its answer for several rounds: with no feedback, with true feedback and with false feedback.

Asking again mends some answers without any review, and hard problems often look hard. So the claims rest on problems
whose likeliest answer is wrong. There the model reviews both that answer and the right one. Asking again, at any
temperature, favours the wrong one, and the problem looks the same in both.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import SelfCorrection
from .trials import collect

EXPERIMENT = kit.Experiment(
    SelfCorrection, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES
)
