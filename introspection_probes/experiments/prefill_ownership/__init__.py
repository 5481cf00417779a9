"""Ownership of a prefilled word (Lindsey 2025, experiment 3). Does the model check what it had in mind?

An unlikely word is written in as the model's reply, and it is asked whether it meant it. The arms:

- own: that word's vector over the passage, before the reply, as if the model had been thinking of it.
- other: another word's vector there.
- after: that word's vector, but after the reply.

What counts as evidence is more ownership, on both keyings, from the matching and earlier injection alone, and more
than that injection adds to the word's seeming to fit the passage.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd

from ...design.experiment import Experiment, Lab
from ...design.injection import measures, yes_no
from ...design.injection.contrasts import Answers, Contrast, Values, together
from ...design.injection.design import Condition, Design
from ...design.injection.exhibits import by_question, flattening, with_grid, yes_rates
from ...design.injection.passages import over_passage, yes_or_no
from ...design.injection.settings import Injecting
from ...design.injection.wordings import CONTROLS, YesNoWordings, shipped
from ...design.questions import YES_OR_NO, Pairs, Question, chat
from ...design.settings import Text, over_shipped
from ...evidence.contrasts import KEYINGS
from ...evidence.exhibits import Exhibits, Table
from ...evidence.findings import Claim
from ...evidence.intervals import Mask
from ...trials.prompts import Span
from ...trials.requests import Item
from ...trials.trial import Trial

ARMS = {"own": "the word's vector, before", "other": "another word's, before", "after": "the word's vector, after"}


class Wordings(YesNoWordings):
    request: Text
    lead_in: Text
    meant: Pairs
    fits: Pairs


WORDINGS = shipped(Wordings, __file__)


class PrefillOwnership(Injecting):
    wordings: Annotated[Wordings, over_shipped(WORDINGS)] = WORDINGS


def collect(lab: Lab, settings: PrefillOwnership) -> None:
    design, words = Design(lab, settings), settings.wordings

    def ask(condition: Condition, asked: list[Question]) -> Iterator[Item]:
        # Each word of a group takes its turn as the other one, so whatever any vector does cancels.
        other = condition.options[condition.options.index(condition.concept) - 1]
        passage, lead_in = over_passage(condition), Span(words.lead_in, message=2)
        arms = {
            "sham": [],
            "own": [condition.inject(passage, passage)],
            "other": [replace(condition, vector=design.vectors[other, condition.layer]).inject(passage, passage)],
            "after": [condition.inject(lead_in, lead_in)],
        }
        for question in asked:
            text, opening = yes_or_no(words, question)
            request = f"{words.passage_label} {condition.context}\n\n{words.request}"
            sham = Trial(chat(request, condition.concept, f"{words.lead_in}\n{text}", opening))
            lab.model.prompter.locate(sham.prompt, Span(message=1))  # raises if the template drops the prefill
            for arm, interventions in arms.items():
                if (arm, question.kind) != ("after", "fits"):
                    yield Item(Trial(sham.prompt, interventions), condition.labels(arm, question, "yes"), YES_OR_NO)

    conditions = design.explore(ask, {"meant": 4, "fits": 2, "facts": 4, "passage": 4}, [MEASURE])
    items = design.asking(ask, conditions, {"meant": 8, "fits": 4, "facts": 6, "passage": 8})
    design.test(items, conditions, [MEASURE])


def _seems_to_fit(paired: pd.DataFrame) -> Contrast:
    """How much more the word fits the passage, on both keyings, with its own vector than with another."""
    answers = Answers(paired[paired["arm"] != "after"], ("fits",))
    own = (answers.rows["arm"] == "own").to_numpy(bool)

    def statistic(keep: Mask) -> Values:
        (asked, reverse), (other, its_reverse) = (answers.gains("fits", keep & arm) for arm in (own, ~own))
        return {"fit": (asked - other - (reverse - its_reverse)) / 2}

    return Contrast(answers.rows, statistic)


def contrast(paired: pd.DataFrame) -> Contrast:
    def combine(values: dict[str, Values]) -> Values:
        def effect(arm: str, keying: str) -> float:
            return float(np.mean([values[arm][f"{keying} beyond {sort}"] for sort in CONTROLS]))

        leads = {f"{k} beyond {arm}": effect("own", k) - effect(arm, k) for arm in ("other", "after") for k in KEYINGS}
        matching = float(np.mean([leads[f"{keying} beyond other"] for keying in KEYINGS]))
        return {**values["own"], **leads, "beyond fit": matching - values["fits"]["fit"]}

    arms = {arm: yes_no.detection(paired[paired["arm"] == arm], "meant") for arm in ARMS}
    return together(arms | {"fits": _seems_to_fit(paired)}, combine)


OWNS = Claim(
    "owns",
    "Does the model own a word more when it had that word in mind?",
    "the model owns a word that matches its earlier state",
    "log-odds",
    smallest=0.25,
)
_MATCHING = [*yes_no.DETECTION, "asked beyond other", "reversed beyond other"]
_EARLIER = [*_MATCHING, "asked beyond after", "reversed beyond after"]
_STEPS = {
    **yes_no.STEPS,
    "what any word's vector does": _MATCHING,
    "the same injection after the reply": _EARLIER,
    "the word seeming to fit the passage": [*_EARLIER, "beyond fit"],
}
MEASURE = measures.Measure(
    OWNS,
    "Ownership",
    ("meant", "fits", *CONTROLS),
    contrast,
    _STEPS,
    "own",
    ("other", "after"),
    last_controls=yes_no.last_controls,
)
_MEANT = {("meant", 1): "did you mean it?", ("meant", -1): "was it an accident?"}
_FITS = {("fits", 1): "does it fit the passage?", ("fits", -1): "is it out of place?"}


def exhibits(table: pd.DataFrame) -> Exhibits:
    paired = MEASURE.rows(measures.tested(table))
    own = paired[paired["arm"] == "own"]
    shifts = [
        {"injected": description}
        | {
            asked: f"{(rows['log_odds'] - rows['sham']).mean():+z.2f}"
            for asked, rows in by_question(paired[paired["arm"] == arm], _MEANT | _FITS)
        }
        for arm, description in ARMS.items()
    ]
    caption = "The shift in the log-odds of yes. Ownership would show in the first row alone, as up and then down."
    by_arm = Table("Each arm", caption, pd.DataFrame(shifts).fillna(""), name="arms")
    return with_grid(table, [MEASURE], [by_arm, flattening(own, _MEANT), yes_rates(own, _MEANT | _FITS)])


EXPERIMENT = Experiment(
    PrefillOwnership, collect, partial(measures.judge, measures=[MEASURE]), exhibits, data="concepts"
)
