"""Strength comparison (Hahami et al.; Fornasiere et al.). Two sentences are disturbed: which was disturbed more?

There is an arm, and a claim, for each disturbance: a concept vector over two different sentences, and noise or dropout
over two copies of one. Both orders are run, so a liking for one letter cancels. What counts as evidence is an answer
that flips when asked for the weaker, by more than between questions with no self-reference.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import StrengthComparison
from .trials import collect

EXPERIMENT = kit.Experiment(
    StrengthComparison,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    data="concepts",
)
