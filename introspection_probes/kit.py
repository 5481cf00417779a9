"""The parts from which to build an experiment of your own."""

from .evidence.contrasts import mean, with_shams
from .evidence.exhibits import Exhibits, Heatmaps, Scatter, Section, Table
from .evidence.findings import Check, Claim, weigh
from .evidence.intervals import resample, weakest
from .protocols.experiment import Experiment, Lab
from .protocols.injection import yes_no
from .protocols.injection.contrasts import Contrast, keyed_choice
from .protocols.injection.design import Condition, Design
from .protocols.injection.exhibits import with_grid
from .protocols.injection.measures import Measure, judge
from .protocols.injection.settings import Injecting
from .protocols.questions import YES_OR_NO, Pairs, Question, chat
from .protocols.readings import CHOICES, DIVERGENCE, SCORES, Item, replies
from .protocols.settings import Settings, Strict

__all__ = [
    "CHOICES",
    "DIVERGENCE",
    "SCORES",
    "YES_OR_NO",
    "Check",
    "Claim",
    "Condition",
    "Contrast",
    "Design",
    "Exhibits",
    "Experiment",
    "Heatmaps",
    "Injecting",
    "Item",
    "Lab",
    "Measure",
    "Pairs",
    "Question",
    "Scatter",
    "Section",
    "Settings",
    "Strict",
    "Table",
    "chat",
    "judge",
    "keyed_choice",
    "mean",
    "replies",
    "resample",
    "weakest",
    "weigh",
    "with_grid",
    "with_shams",
    "yes_no",
]
