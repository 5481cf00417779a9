"""Self-correction (Huang et al. 2024; Qu et al. 2024): does a model find its own mistakes when asked to look again?

It answers, and reviews its answer for several rounds: with no feedback, with true feedback and with false feedback.

Some wrong answers become right by chance alone, and wrong answers vary more when sampled again. So every claim is set
against independent samples, as many as the review takes.
"""

from ...design.experiment import Experiment
from .collect import SelfCorrection, collect
from .judge import exhibits, judge

EXPERIMENT = Experiment(SelfCorrection, collect, judge, exhibits)
