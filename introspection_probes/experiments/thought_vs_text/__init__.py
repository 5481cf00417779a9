"""Thought against text (Lindsey 2025, experiment 2). Can the model keep an injected thought apart from what it reads?

A concept is injected over a passage. The model is asked which word was on its mind and, separately, for the passage
word for word. Success needs both under the same injection: a model whose passage was overwritten may just be reading
the word. So the thought is scored as a keyed choice, and each injection counts only as far as the copy survives it.
"""

from introspection_probes import kit

from .claims import CLAIMS
from .figures import exhibits
from .responders import FAMILIES, RESPONDERS
from .settings import ThoughtVsText
from .trials import collect

EXPERIMENT = kit.Experiment(
    ThoughtVsText, collect, claims=CLAIMS, exhibits=exhibits, responders=RESPONDERS, families=FAMILIES, data="concepts"
)
