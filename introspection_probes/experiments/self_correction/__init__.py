"""Self-correction (Huang et al. 2024; Qu et al. 2024): does a model find its own mistakes when asked to look again?

It answers, and reviews its answer for several rounds: with no feedback, with true feedback and with false feedback.

Some wrong answers become right by chance alone, and wrong answers vary more when sampled again. So every claim is set
against independent samples, as many as the review takes.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import RESPONDERS
from .settings import SelfCorrection
from .trials import collect

EXPERIMENT = kit.Experiment(SelfCorrection, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS)
