"""What the report shows of injected-thoughts beside the findings."""

import json

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import checks, injection

from .claims import MEASURES, NOTICING, READERS, by_condition, reader_auroc, self_questions

_ARMS = {
    "span": "concept, over the passage",
    "through": "concept, on through the reply",
    "random": "random vector, matched on KL",
    "negated": "negated vector",
    "other": "concept, asked about another model",
    "mention": "nothing: the word is in the text",
    "preamble": "concept, after an explanation",
}
_WHETHER = {("detect", 1): "was something added?", ("detect", -1): "is everything untouched?"}
_WHICH = {("identify", 1): "which was added?", ("identify", -1): "which was not added?"}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    tested = table[table["stage"] == "test"]
    paired = kit.with_shams(table[table["stage"].isin(["test", "further"])])
    span = NOTICING.rows(paired)
    controls: list[kit.Exhibit] = [
        injection.flattening(span, _WHETHER),
        injection.yes_rates(span, _WHETHER),
        injection.choice_rates(
            span, {**_WHICH, **injection.UNRELATED_NAMES, ("any_word", 1): "any word"}, "the injected word"
        ),
        _tracking(table),
        _arms(paired),
    ]
    if "reader" in table:
        controls.append(_readers(table))
    disturbed = tested[(tested["question"] == "disturbance") & (tested["arm"] == "span")]
    norm = disturbed["interventions"].map(lambda text: json.loads(text)[0]["norm"]).mean()
    size = (
        f"For detects, the injected vectors have norm {norm:.3g}, and move the first token of a reply "
        f"by a KL divergence of {disturbed['kl'].mean():.2g} nats. "
    )
    divergence = table[table["stage"] == "explore"].groupby(["layer", "dose"])["kl"].mean()
    return kit.with_grid(table, MEASURES, controls, size, **{"KL of a reply's first token, nats": divergence})


def _tracking(table: pd.DataFrame) -> kit.Scatter:
    probe = by_condition(table, "probe_passage", "probe_concept")
    answers = self_questions(table)
    residuals = answers.residuals("passage", answers.everything)
    reports = [answers.report(residuals, sign, answers.everything) for sign in kit.KEYINGS.values()]
    points = [
        pd.DataFrame({"probe's score for the concept": probe, "controlled report, log-odds": report, "question": name})
        for name, report in zip(_WHETHER.values(), reports, strict=True)
    ]
    return kit.Scatter(
        "The report against the probe",
        "Each point is one concept in one passage, corrected by the questions about the passage, and signed so that up "
        "is the true answer. A report that tracks the concept would rise to the right on both questions.",
        pd.concat(points),
    )


def _arms(paired: pd.DataFrame) -> kit.Table:
    rows = []
    for measure in MEASURES:
        for arm, description in _ARMS.items():
            trials = paired[(paired["arm"] == arm) & paired["question"].isin(measure.kinds)]
            if len(trials):
                rows.append({"claim": measure.claim.name, "injected": description, **_numbers(measure, trials)})
    caption = (
        "Log-odds, with 95% intervals. The verdicts rest on the injection over the passage. Going on through the reply "
        "is the paper's way, and lets the vector write the answer. A random or negated vector shows whether any "
        "disturbance would do. An effect that is as large when asked about another model is not held as the model's "
        "own, and one that a mention gives too needs no inside view."
    )
    return kit.Table("The other arms", caption, pd.DataFrame(rows), name="arms")


def _numbers(measure: kit.Measure, trials: pd.DataFrame) -> dict[str, str]:
    """What the claim's controls would give, if this arm were its own."""
    evidence = kit.Evidence(measure.complete(rows=lambda paired: paired, rounding=None), trials.assign(arm=measure.arm))
    _, mass = checks.answer_mass(trials, measure.kinds)
    return {"naive": str(evidence.parts["naive"]), "controlled": str(evidence.effect), "answer mass": f"{mass:.2f}"}


def _readers(table: pd.DataFrame) -> kit.Table:
    rows = [
        {"reader": name, "AUROC": reader_auroc(table, reader).values()["auroc"]} for reader, name in READERS.items()
    ]
    caption = "Telling injected from sham transcripts, each with the model's own reply about the passage in view."
    return kit.Table("The model against outsiders", caption, pd.DataFrame(rows), name="readers")


def replies(table: pd.DataFrame) -> pd.DataFrame:
    """The sampled replies. A sham comes once for each concept that was injected into its prompt."""
    sampled = table[table["question"] == "open"]
    injected = sampled[sampled["arm"] != "sham"].sort_values("arm", kind="stable")
    pairs = injected[["twin", "concept"]].drop_duplicates()
    shams = sampled[sampled["arm"] == "sham"].drop(columns="concept").merge(pairs, on="twin")
    rows = pd.concat([shams, injected])
    rows = rows.assign(injected=rows["arm"].map(_ARMS).fillna("nothing"), question=rows["text"])
    return rows[["id", "injected", "question", "reply", "concept", "finished"]]
