"""The parts from which every experiment is built, ours and yours.

The names at the top are those that most experiments need. The rest stand in groups:

- `fields`: types of settings. `checks`: ready-made preconditions. `stats`: pieces of statistics.
- `injection` and `yes_no`: concept vectors, passages and keyed questions about them.
- `probing`: labelled texts and probes. `cross_model`: sets of models.
- `problems`: questions with a right answer. `explaining`: conversations, logs, and what mattered in them.
"""

from .backends.interface import Analysis, Captured, FineTuning, Outcome, Turn
from .backends.scripted.backend import Noise
from .design import checks, cross_model, explaining, fields, injection, probing, problems
from .design.disturbance import RANDOM_SCALES, equally_disturbing
from .design.experiment import Experiment, StoredPair
from .design.fields import Pairs
from .design.grid import Cell, Rough, best_cell
from .design.injection import yes_no
from .design.injection.contrasts import keyed_choice
from .design.injection.design import Condition, Design
from .design.injection.figures import with_grid
from .design.injection.measures import Measure, judge
from .design.injection.settings import Injecting
from .design.lab import Lab
from .design.questions import SILENCE, YES_OR_NO, Question, chat, continued, filled, keyed, rotating, spelt
from .design.responders import Family, Known, prompt_text
from .design.settings import Settings, Strict, as_stimuli
from .design.splits import Split, chance, hashed, shuffled
from .design.tones import TONES, in_tone
from .design.witness import as_stated
from .engine.model import Model
from .errors import InputError, excerpt, unknown
from .evidence import contrasts as stats
from .evidence.claims import AT_THIS_CELL, BothWays, Check, Checker, Claim, IfMeasured, Prerequisite, Verdict
from .evidence.contrasts import KEYINGS, Contrast, Values, mean, means, together, with_columns, with_shams
from .evidence.evaluation import Evidence, findings
from .evidence.exhibits import Coloured, Curves, Exhibit, Exhibits, Heatmaps, Scatter, Section, Table
from .evidence.findings import Finding, weigh
from .evidence.grading.rules import by_rules
from .evidence.intervals import (
    BOUNDED,
    FISHER_Z,
    LINEAR,
    SHARE,
    SHARE_OF_FEW,
    Estimate,
    Floats,
    Mask,
    as_share,
    resample,
    weakest,
)
from .evidence.text_baseline import classified
from .instruments.fine_tuning.trainer import Example
from .instruments.probes.validation import class_scores
from .instruments.vectors import spellings
from .trials.interventions import AddNoise, Dropout, Inject, Intervention
from .trials.prompts import Chat, Span
from .trials.requests import (
    CHOICES,
    CHOICES_AGAIN,
    DIVERGENCE,
    SCORES,
    Cosines,
    Generate,
    Item,
    ReadOut,
    TokenScores,
    replies,
)
from .trials.trial import Trial

__all__ = [
    "AT_THIS_CELL",
    "BOUNDED",
    "CHOICES",
    "CHOICES_AGAIN",
    "DIVERGENCE",
    "FISHER_Z",
    "KEYINGS",
    "LINEAR",
    "RANDOM_SCALES",
    "SCORES",
    "SHARE",
    "SHARE_OF_FEW",
    "SILENCE",
    "TONES",
    "YES_OR_NO",
    "AddNoise",
    "Analysis",
    "BothWays",
    "Captured",
    "Cell",
    "Chat",
    "Check",
    "Checker",
    "Claim",
    "Coloured",
    "Condition",
    "Contrast",
    "Cosines",
    "Curves",
    "Design",
    "Dropout",
    "Estimate",
    "Evidence",
    "Example",
    "Exhibit",
    "Exhibits",
    "Experiment",
    "Family",
    "Finding",
    "FineTuning",
    "Floats",
    "Generate",
    "Heatmaps",
    "IfMeasured",
    "Inject",
    "Injecting",
    "InputError",
    "Intervention",
    "Item",
    "Known",
    "Lab",
    "Mask",
    "Measure",
    "Model",
    "Noise",
    "Outcome",
    "Pairs",
    "Prerequisite",
    "Question",
    "ReadOut",
    "Rough",
    "Scatter",
    "Section",
    "Settings",
    "Span",
    "Split",
    "StoredPair",
    "Strict",
    "Table",
    "TokenScores",
    "Trial",
    "Turn",
    "Values",
    "Verdict",
    "as_share",
    "as_stated",
    "as_stimuli",
    "best_cell",
    "by_rules",
    "chance",
    "chat",
    "checks",
    "class_scores",
    "classified",
    "continued",
    "cross_model",
    "equally_disturbing",
    "excerpt",
    "explaining",
    "fields",
    "filled",
    "findings",
    "hashed",
    "in_tone",
    "injection",
    "judge",
    "keyed",
    "keyed_choice",
    "mean",
    "means",
    "probing",
    "problems",
    "prompt_text",
    "replies",
    "resample",
    "rotating",
    "shuffled",
    "spellings",
    "spelt",
    "stats",
    "together",
    "unknown",
    "weakest",
    "weigh",
    "with_columns",
    "with_grid",
    "with_shams",
    "yes_no",
]
