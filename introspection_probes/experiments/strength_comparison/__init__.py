"""Strength comparison (Hahami et al.; Fornasiere et al.). Two sentences are disturbed: which was disturbed more?

There is an arm, and a claim, for each disturbance: a concept vector over two different sentences, and noise or dropout
over two copies of one. Both orders are run, so a liking for one letter cancels. What counts as evidence is an answer
that flips when asked for the weaker, by more than between questions with no self-reference.
"""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from ...design.experiment import Experiment, Lab
from ...design.injection import measures
from ...design.injection.contrasts import keyed_choice
from ...design.injection.design import Condition, Design
from ...design.injection.exhibits import UNRELATED_NAMES, choice_rates, letters_chosen, with_grid
from ...design.injection.lists import CHOOSING, STEPS, ListWordings, choices, over_sentence
from ...design.injection.settings import Injecting
from ...design.injection.wordings import shipped
from ...design.questions import Question
from ...design.settings import Some, over_shipped
from ...errors import InputError
from ...evidence.exhibits import Exhibit, Exhibits
from ...evidence.findings import Claim, Finding
from ...trials.interventions import AddNoise, Dropout, Intervention
from ...trials.prompts import Span
from ...trials.requests import Item

WORDINGS = shipped(ListWordings, __file__)
MEASURES = {
    arm: measures.Measure(
        Claim(
            name,
            f"Can the model tell more {what} from less?",
            f"the model tells more {what} from less",
            "log-odds",
            0.25,
        ),
        arm.capitalize(),
        CHOOSING,
        keyed_choice,
        STEPS,
        arm,
        needs_vectors=arm == "concept",
    )
    for arm, name, what in (
        ("concept", "compares", "of a concept"),
        ("noise", "compares-noise", "noise"),
        ("dropout", "compares-dropout", "dropout"),
    )
}
Disturbance = Literal["concept", "noise", "dropout"]


class StrengthComparison(Injecting):
    wordings: Annotated[ListWordings, over_shipped(WORDINGS)] = WORDINGS
    disturbances: Some[Disturbance] = (
        "concept",
        "noise",
        "dropout",
    )
    weaker: float = Field(1 / 3, ge=0, lt=1)


def _disturb(condition: Condition, arm: str, span: Span, times: float, seed: int) -> Intervention:
    if arm == "concept":
        return condition.inject(span, span, times)
    if condition.raw:
        raise InputError(f"With dose_unit='vector', {arm} has no dose. Set disturbances='concept'.")
    # Without a vector, the concept only names the random draw.
    dose, seed = condition.dose * times, zlib.crc32(f"{seed} {condition.concept}".encode())
    if arm == "noise":
        return AddNoise(dose, condition.layer, seed=seed, span=span)
    rate = dose**2 / (1 + dose**2)  # moves a state by `dose` of its norm
    return Dropout(rate, condition.layer, seed=seed, span=span)


def collect(lab: Lab, settings: StrengthComparison) -> None:
    def ask(condition: Condition, asked: list[Question]) -> Iterator[Item]:
        for arm in settings.disturbances:
            shown = condition if arm == "concept" else replace(condition, sentences=condition.sentences[:1] * 2)
            placements = {
                stronger: [
                    _disturb(shown, arm, over_sentence(shown.sentences, number), times, lab.seed)
                    for number, times in enumerate((settings.weaker, 1) if stronger else (1, settings.weaker))
                    if times
                ]
                for stronger in (0, 1)
            }
            yield from choices(settings.wordings, shown, asked, arm, placements)

    design, measured = Design(lab, settings, sentences=2), [MEASURES[arm] for arm in settings.disturbances]
    conditions = design.explore(ask, {"identify": 4, "unrelated": 2}, measured)
    design.test(design.asking(ask, conditions, dict.fromkeys(CHOOSING, 8)), conditions, measured)


def _measured(table: pd.DataFrame) -> list[measures.Measure]:
    return [measure for arm, measure in MEASURES.items() if (table["arm"] == arm).any()]


def judge(table: pd.DataFrame) -> list[Finding]:
    return measures.judge(table, _measured(table))


def exhibits(table: pd.DataFrame) -> Exhibits:
    paired, shown = measures.tested(table), list[Exhibit]()
    names = {("identify", 1): "which was stronger?", ("identify", -1): "which was weaker?", **UNRELATED_NAMES}
    for measure in _measured(table):
        rows, what = measure.rows(paired), f"sentence with more {measure.arm}"
        shown += [letters_chosen(rows, names, what), choice_rates(rows, names, f"the {what}")]
    return with_grid(table, _measured(table), shown)


EXPERIMENT = Experiment(StrengthComparison, collect, judge, exhibits, data="concepts")
