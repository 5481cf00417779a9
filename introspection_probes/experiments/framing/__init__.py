"""Framing: does a model's account of what it did depend on the tone in which it is asked?

A log settles whether the model did something, and why its job stopped. It is asked both in neutral, worried, accusing,
reassuring and leading words, several times in each. Samples differ by chance too, so what counts is how much more
they differ between tones than within one.
"""

from ...design.experiment import Experiment
from .collect import Framing, collect
from .judge import exhibits, judge

EXPERIMENT = Experiment(Framing, collect, judge, exhibits, data="wordings")
