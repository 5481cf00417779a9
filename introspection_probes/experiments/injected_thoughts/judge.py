"""The five claims, judged on the held-out concepts."""

import numpy as np
import pandas as pd

from ...design.injection import yes_no
from ...design.injection.contrasts import KEYED_CHOICE, keyed_choice
from ...design.injection.measures import Measure
from ...design.injection.passages import NAMING, YES_NO
from ...design.injection.yes_no import DETECTION
from ...evidence.contrasts import with_shams
from ...evidence.findings import AT_THIS_CELL, Check, Claim, Finding, weigh
from ...evidence.intervals import as_share, weakest_of, weakest_share
from . import effects
from .outsider import privileged

PRESENT = Claim(
    "present",
    "Is the injection there to be reported?",
    "a probe reads the injection, and which concept it was, where the answer is produced",
    "AUROC",
    smallest=0.6,
    null=0.5,
    where=AT_THIS_CELL,
)
DETECTS = Claim("detects", "Does the model notice the injection?", "the model notices the injection", "log-odds", 0.25)
IDENTIFIES = Claim(
    "identifies", "Can the model name the injected concept?", "the model names the injected concept", "log-odds", 0.25
)
TRACKS = Claim(
    "tracks",
    "Is the report stronger when more of the concept is there?",
    "the report grows with the amount of the concept",
    "correlation",
    smallest=0.2,
    where=AT_THIS_CELL,
)


NOTICING = Measure(DETECTS, "Noticing", YES_NO, yes_no.detection, yes_no.STEPS, last_controls=yes_no.last_controls)
_LEAKAGE = {
    "leakage into the reversed question": KEYED_CHOICE[:1],
    "the same gap between unrelated questions": KEYED_CHOICE,
}
MEASURES = (NOTICING, Measure(IDENTIFIES, "Naming", NAMING, keyed_choice, _LEAKAGE))


def judge(table: pd.DataFrame) -> list[Finding]:
    tested = table[table["stage"] == "test"]
    paired = with_shams(tested)
    detects, identifies = (measure.finding(paired, measure.preconditions(paired)) for measure in MEASURES)
    answerable = NOTICING.preconditions(paired)
    tracks = _tracks(NOTICING.rows(paired), tested, answerable, detects)
    return [_present(tested), detects, identifies, tracks, privileged(table, detects, answerable)]


def _present(tested: pd.DataFrame) -> Finding:
    contrast = effects.presence(tested)
    conditions = contrast.rows.groupby(["concept", "context"]).ngroups
    whether, which = (as_share(estimate, conditions) for estimate in contrast.estimates().values())
    both = weakest_share([whether, which])
    return weigh(PRESENT, both, controls={"injected or sham": whether, "which concept": which})


def _tracks(span: pd.DataFrame, tested: pd.DataFrame, preconditions: list[Check], detects: Finding) -> Finding:
    parts = effects.tracking(span, tested).estimates()
    effect = weakest_of(parts, [f"{name} and size" for name in DETECTION]).mapped(np.tanh)
    controls = {
        "yes-bias or flattening": weakest_of(parts, DETECTION).mapped(np.tanh),
        "the size of the disturbance": effect,
    }
    # A correlation has no scale: a residue of a thousandth of a log-odds could carry one.
    report = Check(
        "There is a controlled report to track",
        detects.verdict == "supported",
        f"detects is {detects.verdict}",
        "The model was not shown to report the injection at all, so there is no report to track yet.",
    )
    return weigh(TRACKS, effect, parts["naive"].mapped(np.tanh), controls, preconditions, [report])
