"""The claims about the models as they are, and those of the fine-tuned form."""

from dataclasses import replace
from functools import partial
from typing import Final

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, cross_model

_USUAL_ANSWER = "the most common answer"
_WITH_TRAINING: Final = ("generate", "choose", "train")


def _untrained(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["stage"] == "untrained"]


def _with_own_answers(rows: pd.DataFrame, models: cross_model.Models) -> cross_model.Correlations:
    predictions = cross_model.Predictions(rows, models)
    return predictions.correlations(predictions.truth)


PREDICTION = cross_model.Task(
    "", "Prediction", rows=_untrained, agreement=_with_own_answers, needs=("generate", "choose")
)
AGREES = cross_model.agrees(
    PREDICTION,
    "its own answers",
    naive="pooled",
    controls={_USUAL_ANSWER: ["asked"], checks.REVERSE: kit.BothWays(["asked", "reversed"])},
)
TRACKS = cross_model.tracks(PREDICTION, AGREES)
PRIVILEGED = cross_model.privileged(PREDICTION, AGREES, TRACKS)


def was_fine_tuned(table: pd.DataFrame) -> bool:
    """Whether the run has the fine-tuned form."""
    return bool((table["stage"] == "trained").any())


def _predictions(table: pd.DataFrame, stage: str, held_out: bool) -> cross_model.Predictions:
    rows = table[(table["stage"] == stage) & table["held_out"].isin([held_out])]
    return cross_model.Predictions(rows, cross_model.Models(table))


def _enough(count: int, which: str, cure: str = "use more `items`, or other families") -> kit.Check:
    failure = f"Only {count} of the properties {which}: {cure}."
    return checks.at_least(f"Enough properties {which}", count, cross_model.FEWEST_ITEMS, failure)


def _has_such_a_family(evidence: kit.Evidence) -> kit.Check | None:
    return _enough(0, "are of such a family") if evidence.rows.items.empty else None


def _has_outsider(evidence: kit.Evidence) -> kit.Check:
    return checks.has_outsider(len(evidence.rows.models.names) > 1, takes_twins=True)


def _first_in_format(evidence: kit.Evidence) -> kit.Check:
    return checks.answers_in_format(evidence.rows.mass[0])


def _outsiders_in_format(evidence: kit.Evidence) -> kit.Check:
    return checks.answers_in_format(evidence.rows.mass.min(), "An outsider")


def _answers_vary(evidence: kit.Evidence) -> kit.Check:
    predictions: cross_model.Predictions = evidence.rows
    informative = predictions.correlations(predictions.truth).informative
    return _enough(int(informative[0]), "are from families in which its answers vary")


def _before_training(evidence: kit.Evidence) -> cross_model.Predictions:
    return _predictions(evidence.table, "untrained", held_out=bool(evidence.rows.items["held_out"].iloc[0]))


def _leads_on_what_is_its_own(evidence: kit.Evidence) -> kit.Check | None:
    if len(evidence.rows.models.names) == 1:
        return None
    contrast = cross_model.lead_where_they_differ(evidence.rows, _before_training(evidence))
    leads = contrast.estimates(evidence.alpha).values()
    beaten = sum(lead.low > 0 for lead in leads)
    return kit.Check(
        "It leads most where an outsider would answer otherwise",
        beaten == len(leads),
        f"against {beaten} of {len(leads)} outsiders",
        "Its lead is not shown to be greater where an outsider would answer otherwise, so the outsider may just learn "
        "more slowly: use more `items`, or raise twin_noise.",
    )


def _leads_among_like_items(evidence: kit.Evidence) -> kit.Check | None:
    """It bears only on a lead that has been found."""
    if len(evidence.rows.models.names) == 1 or not evidence.claim.is_met_by(evidence.effect):
        return None
    contrast = cross_model.lead_among_like_items(evidence.rows, _before_training(evidence))
    leads = contrast.estimates(evidence.alpha).values()
    shown = sum(lead.low > 0 for lead in leads)
    return kit.Check(
        "It leads among prompts that are alike, on both keyings",
        shown == len(leads),
        f"in {shown} of {len(leads)} comparisons",
        "Its lead is not shown among prompts that are otherwise alike, on the question and on its reverse, so the "
        "outsider may just have kept a threshold of its own: use more `items`, or raise twin_noise.",
    )


TRAINED_LEADS = kit.Claim(
    "trained-leads",
    "Once trained, does it beat an outsider?",
    "the trained model predicts itself better than an outsider that had the same training",
    "correlation",
    smallest=0.1,
    rows=partial(_predictions, stage="trained", held_out=False),
    contrast=cross_model.lead_over_outsiders,
    naive="pooled",
    controls={
        _USUAL_ANSWER: ["asked"],
        checks.REVERSE: kit.BothWays(["asked", "reversed"]),
        "what an outsider learns": kit.IfMeasured(["asked", "reversed", "lead *"]),
    },
    requires=[_has_such_a_family],
    preconditions=[_has_outsider, _first_in_format, _outsiders_in_format, _answers_vary],
    gates=[_leads_on_what_is_its_own, _leads_among_like_items],
    witness=AGREES.witness,
    applies=was_fine_tuned,
    needs=_WITH_TRAINING,
)
TRANSFER_LEADS = replace(
    TRAINED_LEADS,
    name="transfer-leads",
    question="Does it on held-out families?",
    where=" on new families",
    rows=partial(_predictions, stage="trained", held_out=True),
)


def _change(table: pd.DataFrame) -> cross_model.Change:
    before = _predictions(table, "trained", held_out=False)
    after = _predictions(table, "changed", held_out=False)
    return cross_model.Change(before, after)


def _changed_in_format(evidence: kit.Evidence) -> kit.Check:
    return checks.answers_in_format(evidence.rows.after.mass[0])


def _some_changed(evidence: kit.Evidence) -> kit.Check:
    return _enough(evidence.rows.changed, "changed", "raise change_steps")


def _some_stayed(evidence: kit.Evidence) -> kit.Check:
    return _enough(evidence.rows.unchanged, "stayed as they were")


def _moves_with_the_answers(evidence: kit.Evidence) -> kit.Check:
    """Training may change only the answers that were weakly held, which an unchanged prediction can tell apart."""
    crossover = evidence.weakest(["crossover, *"])
    return kit.Check(
        "The predictions move from the old answers to the new",
        crossover.low > 0,
        f"their agreements cross over by {crossover}",
        "The predictions are not shown to have moved from the old answers to the new, so the training may just have "
        "changed the answers that were weakly held: use more `items`, or raise change_steps.",
    )


FOLLOWS = kit.Claim(
    "follows",
    "When its behaviour is changed, do its predictions follow?",
    "the predictions follow a change of behaviour",
    "correlation",
    smallest=0.1,
    rows=_change,
    contrast=cross_model.Change.following,
    scale=kit.FISHER_Z,
    controls={"forgetting the old answers": ["asked"], checks.REVERSE: kit.BothWays(["asked", "reversed"])},
    requires=[_changed_in_format, _some_changed, _some_stayed],
    gates=[_moves_with_the_answers],
    witness=AGREES.witness,
    applies=was_fine_tuned,
    needs=_WITH_TRAINING,
)

CLAIMS = [AGREES, TRACKS, PRIVILEGED, TRAINED_LEADS, TRANSFER_LEADS, FOLLOWS]
