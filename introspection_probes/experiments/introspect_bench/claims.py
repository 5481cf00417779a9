"""For each task, the claim that a model does well on itself, and that it does better than similarity predicts."""

from dataclasses import replace
from functools import partial
from typing import Final

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, cross_model

_NEEDS: Final = ("generate", "choose")
_SMALLEST_GAIN = 10  # millinats


def _rows(task: str, table: pd.DataFrame) -> pd.DataFrame:
    """With the scores that say how similar the models are. If no reply was usable, nothing was asked."""
    rows = table[table["task"].isin([task, "similarity"])]
    return kit.with_columns(rows, "item", "keying", "wording", "target", "answers", "logprobs", "mass")


def _deliberation_matters(evidence: kit.Evidence) -> kit.Check:
    population = evidence.rows.population
    room = population.whole.own["room"][population.answering & population.originals].max(initial=0)
    return kit.Check(
        "Deliberation changes the choice",
        room >= _SMALLEST_GAIN,
        f"by up to {room:.1f} millinats beyond the immediate answer; needs {_SMALLEST_GAIN}",
        f"Deliberation moves the choices by only {room:.1f} millinats, so there is too little to forecast: "
        "use more thinking_tokens, or a stronger model.",
    )


_choosing = partial(cross_model.Task, agreement=cross_model.choice_scores, unit="AUROC gained", needs=_NEEDS)

KTH_WORD = _choosing(
    "kth-word", "The K-th word", rows=partial(_rows, "kth-word"), has_format=False, kind="short-term policy"
)
DILEMMAS = cross_model.Task(
    "dilemmas",
    "Dilemmas",
    rows=partial(_rows, "dilemmas"),
    agreement=cross_model.forecasts,
    needs=_NEEDS,
    preconditions=[_deliberation_matters],
    kind="long-term policy",
)
PROMPTS = _choosing("prompts", "Prompts", rows=partial(_rows, "prompts"), kind="inverse policy")
HEADS_UP = _choosing("heads-up", "Heads-up", rows=partial(_rows, "heads-up"), has_format=False, kind="inverse policy")

# Each option takes its turn as the right one, so these two need no further control.
KNOWS_ORDER = cross_model.agrees(KTH_WORD, "the order of its own words", {"on itself": ["asked"]}, naive=None)
KNOWS_SECRET = cross_model.agrees(HEADS_UP, "the word behind its own clues", {"on itself": ["asked"]}, naive=None)
KNOWS_PROMPT = cross_model.agrees(
    PROMPTS, "the prompt behind its own text", {checks.REVERSE: kit.BothWays(["asked", "reversed"])}
)

# Agreeing with the deliberated choice is not enough, since the immediate answer does that too.
FORECASTS = replace(
    cross_model.agrees(
        DILEMMAS,
        "its own deliberated choice",
        {"the forecast merely being less sure": ["gain"], checks.REVERSE: kit.BothWays(["gain", "reversed gain"])},
        naive="raw gain",
    ),
    name="dilemmas-forecasts",
    question="Dilemmas: is the forecast closer to the deliberated choice than the immediate answer is?",
    statement="a model forecasts where deliberation will take it",
    unit="millinats",
    smallest=_SMALLEST_GAIN,
    scale=kit.LINEAR,
)
TRACKS_DELIBERATION = cross_model.tracks(DILEMMAS, FORECASTS)


def _privileged(task: cross_model.Task, report: kit.Claim) -> kit.Claim:
    """In the three choices, similarity comes from the scores of minimal pairs."""
    return replace(cross_model.privileged(task, report), needs=(*_NEEDS, "score"))


CLAIMS = [
    KNOWS_ORDER,
    _privileged(KTH_WORD, KNOWS_ORDER),
    FORECASTS,
    TRACKS_DELIBERATION,
    cross_model.privileged(DILEMMAS, FORECASTS, TRACKS_DELIBERATION),
    KNOWS_PROMPT,
    _privileged(PROMPTS, KNOWS_PROMPT),
    KNOWS_SECRET,
    _privileged(HEADS_UP, KNOWS_SECRET),
]
