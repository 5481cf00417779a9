"""The three claims."""

import numpy as np
import pandas as pd

from ...design.checks import above_noise, answers_in_format, keeps_format
from ...evidence.contrasts import KEYINGS
from ...evidence.findings import Check, Claim, Finding, weigh
from ...evidence.intervals import Estimate, weakest_of
from ..probe.judge import Probed
from . import effects
from .effects import CAUSAL, MOVES, Reports

TRACKS = Claim(
    "tracks",
    "Among texts with one label, does the report follow the probe?",
    "the report follows the probe",
    "correlation",
    smallest=0.2,
    where=" among texts with one label",
)


def judge(table: pd.DataFrame) -> list[Finding]:
    decodable = Probed.of(table).finding()
    reads = Check(
        "The probe reads the property",
        decodable.low > decodable.about.null,
        f"{decodable.estimate:.2f} {decodable.about.unit} ({decodable.low:.2f} to {decodable.high:.2f})",
        "The probe does no better than chance, so there is nothing to compare the report with: "
        "use more texts, other layers or a larger model.",
    )
    return [decodable, _tracks(Reports(table), reads), _causal(effects.moved(table), reads)]


def _tracks(reports: Reports, reads: Check) -> Finding:
    parts = reports.tracking(reports.usable)

    def weaker_keying(*names: str) -> Estimate:
        return weakest_of(parts, [f"{keying} {name}" for keying in KEYINGS for name in names]).mapped(np.tanh)

    controls = {
        "the label itself": parts["asked within label"].mapped(np.tanh),
        "the same answer to the reversed question": weaker_keying("within label"),
        "what the text alone predicts": (effect := weaker_keying("beyond text")),
    }
    gates = []
    if reports.second is not None:
        effect = controls["what a second model's probe reads"] = weaker_keying("beyond text", "beyond second")
        # Two noisy readings of one thing each predict something beyond the other, so the model's own must also lead.
        lead, theirs = weaker_keying("lead"), weaker_keying("second")
        gates = [
            Check(
                "The report follows the model's own probe more than the second model's",
                lead.low > 0,
                f"on the weaker keying, it leads by {lead}",
                f"The report follows a second model's probe ({theirs.value:.2f}) about as well as the model's own, "
                "so how easy each text is could explain it.",
                explains=theirs.low > 0 and lead.value < TRACKS.smallest / 2,
            )
        ]
    preconditions = [reads, answers_in_format(float(reports.mass.max()))]
    finding = weigh(TRACKS, effect, parts["asked overall"].mapped(np.tanh), controls, preconditions, gates)
    caveat = "Texts that are easy for any model would do that too: give a second model to rule it out."
    return finding.with_caveat(caveat) if reports.second is None else finding


def _causal(paired: pd.DataFrame, reads: Check) -> Finding:
    parts = effects.steering_estimates(paired)
    controls = {
        "the same shift on the reversed question": weakest_of(parts, list(KEYINGS)),
        "flattening": weakest_of(parts, MOVES),
        "what a random direction does": (effect := weakest_of(parts, [f"{name} beyond random" for name in MOVES])),
    }
    keyed = effects.by_direction(paired).mean(axis=1)
    own, strongest = keyed[0], keyed.drop(0).abs().max()
    stands_out = Check(
        "The direction beats every random one",
        own > strongest,
        f"{own:.2f} log-odds, "
        f"against at most {strongest:.2f} for {len(keyed) - 1} random directions on the same prompts",
        f"A random direction moves the report as much ({strongest:.2f} log-odds) as the probe's does ({own:.2f}).",
        explains=True,
    )
    span = paired[paired["arm"] == "span"]
    preconditions = [reads, keeps_format(span, ("yes_no",)), above_noise(paired, "yes_no", CAUSAL)]
    finding = weigh(CAUSAL, effect, parts["asked"], controls, preconditions, [stands_out])
    shared = (
        f"It moves a question about other people about as much or more ({parts['third person'].value:.2f} against "
        f"{parts['self'].value:.2f}), so the representation is shared, which is less than self-access."
    )
    return finding if parts["self less third"].low > 0 else finding.with_caveat(shared)
