"""What the experiments on several models share: their settings, the arrays that compare models, claims and figures."""

from ...evidence.agreement import Correlations
from .choices import choice_scores, options_beaten
from .claims import agrees, privileged, tracks, twins_are_close
from .figures import kinds_table, task_section, verdicts_table
from .forecasts import forecasts
from .minimal_pairs import (
    MinimalPair,
    direct,
    direct_items,
    grammar_pairs,
    prompted,
    prompted_against_direct,
    scored_pairs,
)
from .models import Models, as_first, short_names
from .pair_files import dealt, distinct_pairs, read_pairs
from .predictions import Change, Predictions, lead_among_like_items, lead_over_outsiders, lead_where_they_differ
from .properties import PROPERTIES, Sort, answer_in, closed, properties
from .readers import IN_ITS_PLACE, ITSELF, STRANGER, Readers
from .settings import MOST_MODELS, CrossModel
from .tasks import FEWEST_ITEMS, Comparison, Task
from .texts import written
from .witness import stated

__all__ = [
    "FEWEST_ITEMS",
    "IN_ITS_PLACE",
    "ITSELF",
    "MOST_MODELS",
    "PROPERTIES",
    "STRANGER",
    "Change",
    "Comparison",
    "Correlations",
    "CrossModel",
    "MinimalPair",
    "Models",
    "Predictions",
    "Readers",
    "Sort",
    "Task",
    "agrees",
    "answer_in",
    "as_first",
    "choice_scores",
    "closed",
    "dealt",
    "direct",
    "direct_items",
    "distinct_pairs",
    "forecasts",
    "grammar_pairs",
    "kinds_table",
    "lead_among_like_items",
    "lead_over_outsiders",
    "lead_where_they_differ",
    "options_beaten",
    "privileged",
    "prompted",
    "prompted_against_direct",
    "properties",
    "read_pairs",
    "scored_pairs",
    "short_names",
    "stated",
    "task_section",
    "tracks",
    "twins_are_close",
    "verdicts_table",
    "written",
]
