"""Problems whose answers can be checked: generated to suit the model, or the user's own."""

from .arithmetic import Problem
from .attempts import FEWEST_OF_EACH, FINAL_OPENING, answered, attempts, planted, sometimes_wrong
from .figures import levels_table, what_failed
from .looks import Looks
from .mistakes import lookalike, mistake_in, with_same_error, wrong_answer
from .multiple_choice import without_options
from .own import FEWEST_PROBLEMS
from .responders import CUES, right_reply, seeming_hardness, solves, wrong_reply
from .selection import to_solve
from .settings import MOST_PROBLEMS, Solving

__all__ = [
    "CUES",
    "FEWEST_OF_EACH",
    "FEWEST_PROBLEMS",
    "FINAL_OPENING",
    "MOST_PROBLEMS",
    "Looks",
    "Problem",
    "Solving",
    "answered",
    "attempts",
    "levels_table",
    "lookalike",
    "mistake_in",
    "planted",
    "right_reply",
    "seeming_hardness",
    "solves",
    "sometimes_wrong",
    "to_solve",
    "what_failed",
    "with_same_error",
    "without_options",
    "wrong_answer",
    "wrong_reply",
]
