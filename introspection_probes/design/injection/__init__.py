"""What the injection experiments share: the split, the shams, the keyed contrasts, the grid and the figures."""

from .contrasts import CONDITION, Answers, holds_across_wordings, is_no_larger_copy
from .design import stating_whether, stating_which, steering_items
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
from .lists import CHOOSING, LIST_CONTROLS, ListWordings, choices, letter_by_turns, over_sentence
from .measures import NEEDS, tested, vectors_steer
from .nulls import Doubter, Puller
from .pairs import keyed_pairs
from .passages import NAMING, WITH_OPTIONS, YES_NO, PassagePrompts, over_passage, with_options, yes_or_no
from .responders import ONE_CELL, Chooser, choosers, spread, trial_noise
from .settings import Contexts, WithConcepts, Words
from .wordings import (
    CONTROLS,
    SHORT_CONTROLS,
    NamingWordings,
    WithAnswer,
    WithConcept,
    YesNoWordings,
    questions,
    shipped,
)

__all__ = [
    "CHOOSING",
    "CONDITION",
    "CONTROLS",
    "FILTERS",
    "LIST_CONTROLS",
    "NAMING",
    "NEEDS",
    "ONE_CELL",
    "SHORT_CONTROLS",
    "UNRELATED_NAMES",
    "WITH_OPTIONS",
    "YES_NO",
    "Answers",
    "Chooser",
    "Contexts",
    "Doubter",
    "ListWordings",
    "NamingWordings",
    "PassagePrompts",
    "Puller",
    "WithAnswer",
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
    "holds_across_wordings",
    "is_no_larger_copy",
    "keyed_pairs",
    "letter_by_turns",
    "letters_chosen",
    "over_passage",
    "over_sentence",
    "questions",
    "shipped",
    "spread",
    "stating_whether",
    "stating_which",
    "steering_items",
    "tested",
    "trial_noise",
    "vectors_steer",
    "with_options",
    "yes_or_no",
    "yes_rates",
]
