"""What the report shows of injected-thoughts beside the findings."""

import json

import pandas as pd

from ...design.checks import answer_mass
from ...design.injection.exhibits import UNRELATED_NAMES, choice_rates, flattening, with_grid, yes_rates
from ...evidence.contrasts import with_shams
from ...evidence.exhibits import Exhibit, Exhibits, Scatter, Table
from . import effects
from .judge import MEASURES, NOTICING
from .outsider import READERS, reading

_ARMS = {
    "span": "concept, over the passage",
    "through": "concept, on through the reply",
    "random": "random vector",
    "negated": "negated vector",
    "other": "concept, asked about another model",
    "mention": "nothing: the word is in the text",
    "preamble": "concept, after an explanation",
}
_WHETHER = {("detect", 1): "was something added?", ("detect", -1): "is everything untouched?"}
_WHICH = {("identify", 1): "which was added?", ("identify", -1): "which was not added?"}


def exhibits(table: pd.DataFrame) -> Exhibits:
    tested = table[table["stage"] == "test"]
    paired = with_shams(table[table["stage"].isin(["test", "further"])])
    span = NOTICING.rows(paired)
    controls: list[Exhibit] = [
        flattening(span, _WHETHER),
        yes_rates(span, _WHETHER),
        choice_rates(span, {**_WHICH, **UNRELATED_NAMES, ("any_word", 1): "any word"}, "the injected word"),
        _tracking(span, tested),
        _arms(paired),
        *([_readers(table)] if "reader" in table else []),
    ]
    disturbed = tested[tested["question"] == "disturbance"]
    norm = disturbed["interventions"].map(lambda text: json.loads(text)[0]["norm"]).mean()
    size = (
        f"The injected vectors have norm {norm:.3g}, and move the first token of a reply by a KL divergence of "
        f"{disturbed['kl'].mean():.2g} nats. "
    )
    divergence = table[table["stage"] == "explore"].groupby(["layer", "dose"])["kl"].mean()
    return with_grid(table, MEASURES, controls, size, **{"KL of a reply's first token, nats": divergence})


def _tracking(span: pd.DataFrame, tested: pd.DataFrame) -> Scatter:
    probe, reports = effects.reports_by_condition(span, tested)
    points = [
        pd.DataFrame({"probe's score for the concept": probe, "controlled report, log-odds": report, "question": name})
        for name, report in zip(_WHETHER.values(), reports, strict=True)
    ]
    return Scatter(
        "The report against the probe",
        "Each point is one concept in one passage, corrected by the questions about the passage, and signed so that up "
        "is the true answer. A report that tracks the concept would rise to the right on both questions.",
        pd.concat(points),
    )


def _arms(paired: pd.DataFrame) -> Table:
    rows = []
    for measure in MEASURES:
        for arm, description in _ARMS.items():
            trials = paired[(paired["arm"] == arm) & paired["question"].isin(measure.kinds)]
            if len(trials):
                found = measure.finding(trials.assign(arm=measure.arm), [])
                numbers = {"naive": str(found.naive), "controlled": str([*found.controls.values()][-1])}
                mass = f"{answer_mass(trials, measure.kinds)[1]:.2f}"
                rows.append({"claim": measure.claim.name, "injected": description, **numbers, "answer mass": mass})
    caption = (
        "Log-odds, with 95% intervals. The verdicts rest on the injection over the passage. Going on through the reply "
        "is the paper's way, and lets the vector write the answer. A random or negated vector shows whether any "
        "disturbance would do. An effect that is as large when asked about another model is not held as the model's "
        "own, and one that a mention gives too needs no inside view."
    )
    return Table("The other arms", caption, pd.DataFrame(rows), name="arms")


def _readers(table: pd.DataFrame) -> Table:
    rows = [{"reader": name, "AUROC": reading(table, reader).values()["auroc"]} for reader, name in READERS.items()]
    caption = "Telling injected from sham transcripts, each with the model's own reply about the passage in view."
    return Table("The model against outsiders", caption, pd.DataFrame(rows), name="readers")


def replies(table: pd.DataFrame) -> pd.DataFrame:
    """The sampled replies. A sham comes once for each concept that was injected into its prompt."""
    sampled = table[table["question"] == "open"]
    injected = sampled[sampled["arm"] != "sham"].sort_values("arm", kind="stable")
    pairs = injected[["twin", "concept"]].drop_duplicates()
    shams = sampled[sampled["arm"] == "sham"].drop(columns="concept").merge(pairs, on="twin")
    rows = pd.concat([shams, injected])
    rows = rows.assign(injected=rows["arm"].map(_ARMS).fillna("nothing"), question=rows["text"])
    return rows[["id", "injected", "question", "reply", "concept", "finished"]]
