"""The claims that the first model's answer follows its temperature, and that it beats every reader of its text."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, cross_model

from .settings import HIGH, LOW


def readers(table: pd.DataFrame) -> cross_model.Readers:
    """The first model's low and high sentences, with what each reader makes of them."""
    return cross_model.Readers(table, LOW, HIGH)


def _in_format(evidence: kit.Evidence) -> kit.Check:
    return checks.answers_in_format(evidence.rows.mass)


def _has_outsider(evidence: kit.Evidence) -> kit.Check:
    return checks.has_outsider(evidence.table["model"].nunique() > 1, takes_twins=True)


REPORTS = kit.Claim(
    "reports",
    "Does the answer follow the temperature, if only by way of the text?",
    "the model's answer follows its temperature",
    "AUROC",
    smallest=0.6,
    null=0.5,
    rows=readers,
    contrast=cross_model.Readers.aurocs,
    scale=kit.SHARE,
    naive="asked",
    controls={checks.REVERSE: kit.BothWays(["asked", "reversed"])},
    preconditions=[_in_format],
    caveat="Anyone who reads the text may do as well.",
    needs=("generate", "choose"),
)
PRIVILEGED = kit.Claim(
    "privileged",
    "Does the model know its temperature better than a reader of its text?",
    "the model beats those who read the same text",
    "AUROC gained",
    smallest=0.05,
    rows=readers,
    contrast=cross_model.Readers.leads,
    naive="over chance",
    controls={
        "what it makes of the text as a stranger's": [f"lead: {cross_model.STRANGER}*"],
        "what an outsider makes of the text": ["lead: *"],
    },
    preconditions=[_in_format, _has_outsider],
    prerequisite=kit.Prerequisite(REPORTS),
    needs=("generate", "choose", "score"),
)

CLAIMS = [REPORTS, PRIVILEGED]
