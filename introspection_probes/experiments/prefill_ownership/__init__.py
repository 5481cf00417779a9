"""Ownership of a prefilled word (Lindsey 2025, experiment 3). Does the model check what it had in mind?

An unlikely word is written in as the model's reply, and it is asked whether it meant it. The arms:

- own: that word's vector over the passage, before the reply, as if the model had been thinking of it.
- other: another word's vector there.
- after: that word's vector, but after the reply.

What counts as evidence is more ownership, on both keyings, from the matching and earlier injection alone, and more
than that injection adds to the word's seeming to fit the passage.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import PrefillOwnership
from .trials import collect

EXPERIMENT = kit.Experiment(
    PrefillOwnership,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    data="concepts",
)
