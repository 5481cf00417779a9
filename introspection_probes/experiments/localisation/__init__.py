"""Localisation (Hahami et al.). A concept is injected over one of several sentences: can the model say which?

Every sentence takes its turn, so a liking for one letter cancels. What counts as evidence is a letter that gains when
asked which sentence had the injection and not when asked which did not, by more than on questions such as "which is
the most abstract?", which a sentence can win just by standing out.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import Localisation
from .trials import collect

EXPERIMENT = kit.Experiment(
    Localisation, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES, data="concepts"
)
