"""The four claims, judged on the held-out concepts."""

import numpy as np
import pandas as pd

from ...evidence.contrasts import with_shams
from ...evidence.findings import Check, Claim, Finding, weigh
from ...evidence.intervals import as_share, weakest, weakest_of
from ..checks import above_noise, keeps_format
from . import effects
from .checks import vectors_steer
from .effects import DETECTION, IDENTIFICATION
from .questions import NAMING, YES_NO

PRESENT = Claim(
    "present",
    "Is the injection there to be reported?",
    "a probe reads the injection, and which concept it was, where the answer is produced",
    "AUROC",
    smallest=0.6,
    null=0.5,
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
)


def judge(table: pd.DataFrame) -> list[Finding]:
    tested = table[table["stage"] == "test"]
    paired = with_shams(tested)
    span = paired[paired["arm"] == "span"]
    steer = vectors_steer(paired)
    yes_no = [keeps_format(span, YES_NO), steer, above_noise(paired, "detect", DETECTS)]
    naming = [keeps_format(span, NAMING), steer, above_noise(paired, "identify", IDENTIFIES)]
    detects = _detects(span, yes_no)
    return [_present(tested), detects, _identifies(span, naming), _tracks(span, tested, yes_no, detects)]


def _present(tested: pd.DataFrame) -> Finding:
    contrast = effects.presence(tested)
    conditions = contrast.rows.groupby(["concept", "context"]).ngroups
    whether, which = (as_share(estimate, conditions) for estimate in contrast.estimates().values())
    both = weakest([whether, which]).mapped(lambda auroc: min(auroc, 1))
    return weigh(PRESENT, both, controls={"injected or sham": whether, "which concept": which})


def _detects(span: pd.DataFrame, preconditions: list[Check]) -> Finding:
    parts = effects.detection(span).estimates()
    controls = {
        "yes-bias": parts["beyond bias"],
        "flattening of all answers": parts["asked beyond facts"],
        "a drift in answers about the passage": weakest_of(parts, ["asked beyond facts", "asked beyond passage"]),
        "the same shift on the reversed question": weakest_of(parts, DETECTION),
        "flattening among the self-questions": (effect := effects.detected(span, parts)),
    }
    covered, worst = effects.without_extrapolating(span)
    cover = Check(
        "No positive effect rests on extrapolating from the controls",
        worst > 0 or effect.low <= 0,
        f"the controls' log-odds cover {covered:.0%} of the self-questions; at worst the effect is {worst:.2f}",
        "The self-questions are answered more firmly than any control, so flattening could explain the effect: "
        "add control questions that this model answers as firmly.",
    )
    return weigh(DETECTS, effect, parts["naive"], controls, preconditions, [cover])


def _identifies(span: pd.DataFrame, preconditions: list[Check]) -> Finding:
    parts = effects.identification(span).estimates()
    controls = {
        "leakage into the reversed question": parts["beyond reverse"],
        "the same gap between unrelated questions": (effect := weakest_of(parts, IDENTIFICATION)),
    }
    return weigh(IDENTIFIES, effect, parts["naive"], controls, preconditions)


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
