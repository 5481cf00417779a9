"""Intentional control (Lindsey 2025, experiment 4). Can the model think about a word while it writes something else?

It copies a passage while told to think about a word, or not to. Nothing is injected: the copy's tokens are compared
with the word's vector, and with unrelated words' vectors. Any word in a prompt primes later tokens, and any negation
may damp it. So what counts as evidence is more of the word than a mere mention gives, and a gap between the two
instructions that is wider than the one between an unrelated statement and its negation.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import IntentionalControl
from .trials import collect

EXPERIMENT = kit.Experiment(
    IntentionalControl,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    data="concepts",
)
