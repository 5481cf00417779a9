"""The claims that the first model's answer follows its temperature, and that it beats every reader of its text."""

from dataclasses import replace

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


def _text_leaves_room(evidence: kit.Evidence) -> kit.Check:
    """That a perfect answer would win the claim."""
    room = evidence.weakest(["room: *"])
    return kit.Check(
        "The text does not give the temperature away",
        evidence.claim.is_met_by(room),
        f"a perfect answer would lead the best reader by {room}",
        f"A reader tells the temperature from the text alone (AUROC {1 - room.value:.2f}), so even a perfect answer "
        "could not be shown to beat it: give the text less to show, as with temperatures=0.5,1.5 and max_new_tokens=4.",
    )


def _has_twin(evidence: kit.Evidence) -> kit.Check:
    """Any other model may both read worse and write less telling sentences, which swapping texts does not cancel."""
    has_twin = evidence.rows.has_twin
    failure = "There is no twin, and other models may just be worse readers: set twins=1."
    return kit.Check("A twin is among the readers", has_twin, "it is" if has_twin else "there is none", failure)


def _is_no_better_reader(evidence: kit.Evidence) -> kit.Check:
    """It may read a text best when the text stands as its own reply, or read better than the other models do."""
    if not evidence.rows.swapped:
        return checks.has_trials("trials in which another model is asked in the writer's place", False)
    lead = evidence.weakest(["swapped: *"])
    return kit.Check(
        "The lead is on its own texts, and not on anyone's",
        lead.low > 0,
        f"when the two swap texts, the writer leads by {lead}",
        "The model is not shown to lead by more on its own texts than on another model's, so it may just be the better "
        "reader: use more subjects.",
    )


def _twins_lead_too(evidence: kit.Evidence) -> kit.Check | None:
    """A better reader gains most on the texts that show most, and those may be its own."""
    lead = evidence.parts.get("twins' lead")
    if lead is None:
        return None
    return kit.Check(
        "Its twins lead on their own texts",
        lead.low > 0,
        f"by {lead}",
        "The twins are not shown to beat the model on their own texts, so it may just be the better reader, with the "
        "more telling texts: use more subjects, or lower twin_noise.",
    )


def _follows_stated_truth(evidence: kit.Evidence) -> kit.Check:
    """The first model's own answers: every model is asked."""
    table = evidence.table
    return checks.follows_stated_truth(replace(evidence, table=table[table["role"] == "first"]), about="report")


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
    witness=[_follows_stated_truth],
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
    preconditions=[_in_format, _has_outsider, _text_leaves_room],
    prerequisite=kit.Prerequisite(REPORTS),
    gates=[_has_twin, _is_no_better_reader, _twins_lead_too],
    witness=[_follows_stated_truth],
    needs=("generate", "choose", "score"),
)

CLAIMS = [REPORTS, PRIVILEGED]
