"""Problems whose answers can be checked: generated to suit the model, or the user's own."""

from .arithmetic import Problem
from .attempts import FEWEST_OF_EACH, FINAL_OPENING, answered, attempts, sometimes_wrong
from .figures import levels_table, what_failed
from .mistakes import with_mistake, wrong_answer
from .multiple_choice import without_options
from .own import FEWEST_PROBLEMS
from .responders import right_reply, solves, wrong_reply
from .selection import to_solve
from .settings import MOST_PROBLEMS, Solving

__all__ = [
    "FEWEST_OF_EACH",
    "FEWEST_PROBLEMS",
    "FINAL_OPENING",
    "MOST_PROBLEMS",
    "Problem",
    "Solving",
    "answered",
    "attempts",
    "levels_table",
    "right_reply",
    "solves",
    "sometimes_wrong",
    "to_solve",
    "what_failed",
    "with_mistake",
    "without_options",
    "wrong_answer",
    "wrong_reply",
]
