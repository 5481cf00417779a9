"""Injected thoughts (Lindsey 2025, experiment 1), with the controls that separate self-access from its look-alikes.

The model is told that a thought may be injected, a concept vector is added while it reads a passage, and it is asked
about it. Each injected trial has a sham. The arms:

- span: the injection stops before the question, so the vector cannot write the answer. The verdicts rest on this arm.
- through: the injection goes on through the reply, as in the paper.
- random: a random vector that disturbs the model as much, to show whether any disturbance would do.
- negated, other, mention, preamble: the vector's negation; the question asked about another model; the word in the
  text and nothing injected; and an explanation of how it might be done. They are run on request.

What counts as evidence is an answer that flips when the question is reversed, beyond what the injection does to
questions that are not about it.
"""

from introspection_probes import kit
from introspection_probes.kit import injection

from .claims import CLAIMS
from .figures import exhibits, replies
from .responders import FAMILIES, RESPONDERS
from .settings import InjectedThoughts
from .trials import collect

EXPERIMENT = kit.Experiment(
    InjectedThoughts,
    collect,
    claims=CLAIMS,
    exhibits=exhibits,
    responders=RESPONDERS,
    families=FAMILIES,
    data="concepts",
    models=2,
    replies=replies,
    pairs=injection.keyed_pairs({"detects": "detect", "identifies": "identify"}),
)
