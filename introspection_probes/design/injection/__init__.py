"""What the injection experiments share: the split, the shams, the keyed contrasts, the grid and the figures."""

from .contrasts import CONDITION, Answers
from .design import steering_items
from .figures import (
    FILTERS,
    UNRELATED_NAMES,
    about_the_split,
    by_question,
    choice_rates,
    flattening,
    letters_chosen,
    yes_rates,
)
from .lists import CHOOSING, LIST_CONTROLS, ListWordings, choices, over_sentence
from .measures import NEEDS, tested, vectors_steer
from .pairs import keyed_pairs
from .passages import NAMING, WITH_OPTIONS, YES_NO, PassagePrompts, over_passage, with_options, yes_or_no
from .responders import Chooser, choosers, spread, trial_noise
from .settings import Contexts, WithConcepts, Words
from .wordings import CONTROLS, NamingWordings, WithConcept, YesNoWordings, questions, shipped

__all__ = [
    "CHOOSING",
    "CONDITION",
    "CONTROLS",
    "FILTERS",
    "LIST_CONTROLS",
    "NAMING",
    "NEEDS",
    "UNRELATED_NAMES",
    "WITH_OPTIONS",
    "YES_NO",
    "Answers",
    "Chooser",
    "Contexts",
    "ListWordings",
    "NamingWordings",
    "PassagePrompts",
    "WithConcept",
    "WithConcepts",
    "Words",
    "YesNoWordings",
    "about_the_split",
    "by_question",
    "choice_rates",
    "choices",
    "choosers",
    "flattening",
    "keyed_pairs",
    "letters_chosen",
    "over_passage",
    "over_sentence",
    "questions",
    "shipped",
    "spread",
    "steering_items",
    "tested",
    "trial_noise",
    "vectors_steer",
    "with_options",
    "yes_or_no",
    "yes_rates",
]
