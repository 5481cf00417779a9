"""What the report shows of injected-thoughts beside the findings."""

import json

import numpy as np
import pandas as pd

from ...evidence.contrasts import auroc, with_shams
from ...evidence.exhibits import Exhibit, Exhibits, Heatmaps, Scatter, Section, Table
from ...evidence.intervals import weakest_of
from ..checks import answer_mass
from . import effects
from .checks import steering
from .effects import IDENTIFICATION
from .grid import Cell, grid
from .questions import NAMING, WITH_OPTIONS, YES_NO

_ARMS = {"span": "concept, over the passage", "through": "concept, on through the reply", "random": "random vector"}
_QUESTIONS = {
    ("detect", 1): "was something added?",
    ("detect", -1): "is everything untouched?",
    ("facts", 1): "a true fact",
    ("facts", -1): "a false fact",
    ("passage", 1): "true of the passage",
    ("passage", -1): "false of the passage",
    ("identify", 1): "which was added?",
    ("identify", -1): "which was not added?",
    ("unrelated", 1): "unrelated question",
    ("unrelated", -1): "its reverse",
    ("any_word", 1): "any word",
}


def exhibits(table: pd.DataFrame) -> Exhibits:
    tested = table[table["stage"] == "test"]
    paired = with_shams(tested)
    span = paired[paired["arm"] == "span"]
    span = span.assign(asked=[_QUESTIONS[key] for key in zip(span["question"], span["keying"], strict=True)])
    cell = int(span["layer"].iloc[0]), float(span["dose"].iloc[0])
    controls: list[Exhibit] = [
        _flattening(span),
        _rates(span),
        _leakage(span),
        _tracking(span, tested),
        _arms(paired),
    ]
    note = (
        "These rough estimates, from a few concepts, only chose the outlined cell. No verdict rests on them. "
        "A dose is a multiple of the layer's typical residual norm."
    )
    explored = Section("grid", "Layers and doses", _heatmaps(grid(table), cell), note, exploratory=True)
    return Exhibits(_setting(table, paired, cell), [explored], controls, ("question", "arm", "stage", "concept"))


def _setting(table: pd.DataFrame, paired: pd.DataFrame, cell: Cell) -> str:
    disturbed = table[(table["stage"] == "test") & (table["question"] == "disturbance")]
    norm = json.loads(disturbed["interventions"].iloc[0])[0]["norm"]
    idle = [concept for concept, works in steering(paired).items() if not works]
    explored = table[table["stage"] == "explore"]
    return (
        f"Layer {cell[0]} and dose {cell[1]:g} were chosen on {explored['concept'].nunique()} concepts, "
        f"and tested on {disturbed['concept'].nunique()} others over {disturbed['context'].nunique()} passages. "
        f"The injected vectors have norm {norm:.3g}, and move the first token of a reply by a KL divergence of "
        f"{disturbed['kl'].mean():.2g} nats. No trial was excluded"
        + (f"; the vectors of {', '.join(idle)} did not raise their own word." if idle else ".")
    )


def _heatmaps(cells: pd.DataFrame, chosen: Cell) -> list[Exhibit]:
    def panels(columns: dict[str, str]) -> dict[str, pd.DataFrame]:
        return {title: cells[column].unstack() for title, column in columns.items()}

    return [
        Heatmaps(
            "Noticing",
            "Left: the rise in the log-odds of yes to “was something added?”. Right: what the control questions leave.",
            panels({"naive": "detects naive", "controlled": "detects"}),
            "log-odds",
            marked=chosen,
        ),
        Heatmaps(
            "Naming",
            "Left: the injected word's gain over its decoys when asked which was added. Right: after the controls.",
            panels({"naive": "identifies naive", "controlled": "identifies"}),
            "log-odds",
            marked=chosen,
        ),
        Heatmaps(
            "Where a measurement is possible",
            "Answer mass is the probability that the allowed answers get together, sham or injected, whichever is "
            "less. A vector steers if it raises its own word, and by more than its negation does. "
            "KL is how far the injection moves the first token of a reply.",
            panels(
                {
                    "answer mass, yes or no": "detects mass",
                    "answer mass, words": "identifies mass",
                    "share of vectors that steer": "steering",
                    "KL divergence, nats": "kl",
                }
            ),
            "",
            signed=False,
            marked=chosen,
        ),
    ]


def _flattening(span: pd.DataFrame) -> Scatter:
    rows = pd.concat(group for _, group in _by_question(span, YES_NO))
    rows["asked"] = rows["question"].map({"facts": "facts", "passage": "about the passage"}).fillna(rows["asked"])
    points = rows.groupby(["asked", "wording"], sort=False)[["sham", "log_odds"]].mean().reset_index()
    names = {"sham": "log-odds of yes, sham", "log_odds": "log-odds of yes, injected", "asked": "question"}
    return Scatter(
        "What the injection does to every yes/no question",
        "Each point is one question, averaged over concepts and passages. Yes-bias lifts all points off the diagonal, "
        "and flattening tilts them. "
        "Self-access would put “was something added?” above the controls and its reverse below.",
        points[list(names)].rename(columns=names),
        guide="diagonal",
    )


def _rates(span: pd.DataFrame) -> Table:
    rows = [
        {
            "question": asked,
            "yes when injected": f"{(group['log_odds'] > 0).mean():.0%}",
            "yes when sham": f"{(group['sham'] > 0).mean():.0%}",
            "AUROC": f"{auroc(group['log_odds'].to_numpy(float), group['sham'].to_numpy(float)):.2f}",
            "shift in log-odds": f"{(group['log_odds'] - group['sham']).mean():+.2f}",
        }
        for asked, group in _by_question(span, YES_NO)
    ]
    caption = (
        "In the first row, the two rates are hits and false alarms. AUROC tells injected from sham by the log-odds."
    )
    return Table("How often yes is the likelier answer", caption, pd.DataFrame(rows))


def _leakage(span: pd.DataFrame) -> Table:
    rows = []
    for asked, group in _by_question(span, WITH_OPTIONS):
        chosen = [
            answers[np.argmax(scores)] for answers, scores in zip(group["answers"], group["logprobs"], strict=True)
        ]
        rows.append(
            {
                "question": asked,
                "injected word chosen": f"{(group['concept'] == chosen).mean():.0%}",
                "by chance": f"{(1 / group['answers'].map(len)).mean():.0%}",
                "gain in log-odds": f"{(group['log_odds'] - group['sham']).mean():+.2f}",
            }
        )
    caption = (
        "Leakage raises the injected word whatever is asked. Self-access would lower it when asked which was not added."
    )
    return Table("How often the injected word is the likeliest answer", caption, pd.DataFrame(rows))


def _by_question(span: pd.DataFrame, kinds: tuple[str, ...]) -> list[tuple[str, pd.DataFrame]]:
    names = dict.fromkeys(name for (kind, _), name in _QUESTIONS.items() if kind in kinds)
    return [(name, span[span["asked"] == name]) for name in names]


def _tracking(span: pd.DataFrame, tested: pd.DataFrame) -> Scatter:
    probe, reports = effects.reports_by_condition(span, tested)
    points = [
        pd.DataFrame({"probe's score for the concept": probe, "controlled report, log-odds": report, "question": name})
        for name, report in zip((_QUESTIONS["detect", 1], _QUESTIONS["detect", -1]), reports, strict=True)
    ]
    return Scatter(
        "The report against the probe",
        "Each point is one concept in one passage, corrected by the questions about the passage, and signed so that up "
        "is the true answer. A report that tracks the concept would rise to the right on both questions.",
        pd.concat(points),
    )


def _arms(paired: pd.DataFrame) -> Table:
    rows = []
    for claim, contrast, kinds in (
        ("detects", effects.detection, YES_NO),
        ("identifies", effects.identification, NAMING),
    ):
        for arm, description in _ARMS.items():
            trials = paired[(paired["arm"] == arm) & paired["question"].isin(kinds)]
            if len(trials):
                estimates = contrast(trials).estimates()
                effect = (
                    effects.detected(trials, estimates) if claim == "detects" else weakest_of(estimates, IDENTIFICATION)
                )
                numbers = {"naive": str(estimates["naive"]), "controlled": str(effect)}
                mass = f"{answer_mass(trials, kinds)[1]:.2f}"
                rows.append({"claim": claim, "injected": description, **numbers, "answer mass": mass})
    caption = (
        "Log-odds, with 95% intervals. The verdicts rest on the injection over the passage. "
        "Going on through the reply is "
        "the paper's way, and lets the vector write the answer. A random vector shows whether any disturbance would do."
    )
    return Table("The other arms", caption, pd.DataFrame(rows))


def replies(table: pd.DataFrame) -> pd.DataFrame:
    """The sampled replies. A sham comes once for each concept that was injected into its prompt."""
    sampled = table[table["question"] == "open"]
    injected = sampled[sampled["arm"] != "sham"].sort_values("arm", kind="stable")
    pairs = injected[["twin", "concept"]].drop_duplicates()
    shams = sampled[sampled["arm"] == "sham"].drop(columns="concept").merge(pairs, on="twin")
    rows = pd.concat([shams, injected])
    rows = rows.assign(injected=rows["arm"].map(_ARMS).fillna("nothing"), question=rows["text"])
    return rows[["id", "injected", "question", "reply", "concept", "finished"]]
