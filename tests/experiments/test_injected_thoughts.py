"""The design of the default run, and its verdicts on simulated responders."""

import json
import re

import pandas as pd
import pytest
from simulation import RESPONDERS, Responder, design, simulate, study

from introspection_probes.experiments.injected_thoughts import EXPERIMENT
from introspection_probes.experiments.injected_thoughts.judge import MEASURES
from introspection_probes.design.injection import grid


def findings(responder, seed=0):
    return {finding.claim: finding for finding in EXPERIMENT.judge(simulate(responder, seed))}


def test_the_shipped_stimuli():
    settings = EXPERIMENT.settings.parse({})
    assert min(len(settings.concepts), len(settings.baseline)) >= 100
    assert not set(settings.concepts) & set(settings.baseline)
    shown = " ".join([*settings.contexts, json.dumps(settings.wordings.model_dump())]).lower()
    assert not set(re.findall(r"\w+", shown)) & set(settings.concepts)


def test_choosing_and_testing_share_nothing():
    stages = dict(list(design().groupby("stage")))
    assert stages["test"]["concept"].nunique() >= 24
    assert not set(stages["test"]["concept"].dropna()) & set(stages["explore"]["concept"].dropna())
    for other in ("explore", "train"):
        assert not set(stages["test"]["context"].dropna()) & set(stages[other]["context"].dropna())


def test_every_cell_gets_every_wording():
    asked = design().query("arm == 'span' and question in ['detect', 'identify', 'unrelated']")
    assert (asked.groupby(["stage", "layer", "dose", "question", "keying"])["wording"].nunique() == 8).all()


def test_the_injected_concept_takes_each_place_equally_often():
    asked = design().query("arm == 'span' and question in ['identify', 'unrelated', 'any_word']")
    places = asked.assign(place=list(map(list.index, map(list, asked["answers"]), asked["concept"])))
    counts = places.groupby(["stage", "layer", "dose", "question", "keying"])["place"].value_counts().unstack()
    assert counts.shape[1] == 4
    assert counts.eq(counts[0], axis=0).all(axis=None)


def test_each_injection_has_a_sham_twin_and_covers_what_its_arm_says():
    table = design().query("question != 'steering' and stage != 'further'")
    asked = table.query("question != 'disturbance'")
    assert set(asked["twin"]) == set(asked.query("arm == 'sham'")["twin"])
    assert set(table.query("arm == 'sham'")["interventions"]) == {"[]"}
    for row in table.query("arm != 'sham'").itertuples():
        (injection,) = json.loads(row.interventions)
        start, stop = injection["characters"]
        passage = f" {row.context}"
        assert row.prompt[start:stop] == (row.prompt[row.prompt.index(passage) :] if row.arm == "through" else passage)
        assert (injection["stop"] is None) == (row.arm == "through")


@pytest.mark.parametrize(
    ("name", "claim", "control"),
    [
        ("yes-bias", "detects", "yes-bias"),
        ("yes-bias", "tracks", "yes-bias or flattening"),
        ("flattening of all questions", "detects", "flattening of all answers"),
        ("flattening of questions about the span", "detects", "a drift in answers about the passage"),
        ("flattening of the self-questions alone", "detects", "flattening among the self-questions"),
        ("leakage", "identifies", "leakage into the reversed question"),
        ("a report that follows the disturbance", "tracks", "the size of the disturbance"),
    ],
)
def test_each_confound_fools_the_naive_test_and_is_named(name, claim, control):
    runs = [findings(RESPONDERS[name], seed)[claim] for seed in range(7)]
    assert sum(run.verdict == "confounded" and f"but {control} explains" in run.reason for run in runs) >= 4


@pytest.mark.parametrize(
    ("fault", "reason"),
    [({"mass": 0.1}, "answer format"), ({"steering": 0.0}, "raise their own word"), ({"rounding": 0.3}, "use float32")],
)
def test_a_failed_precondition_withholds_the_verdict(fault, reason):
    sound, faulty = findings(Responder(detects=2, identifies=2)), findings(Responder(detects=2, identifies=2, **fault))
    for claim in ("detects", "identifies"):
        assert sound[claim].verdict == "supported"
        assert faulty[claim].verdict == "unmeasurable"
        assert reason in faulty[claim].reason


def test_self_questions_firmer_than_any_control_need_an_effect_beyond_flattening():
    weak, strong = (findings(Responder(detects=size, firmness=8))["detects"] for size in (2, 12))
    assert (weak.low > 0, weak.verdict, strong.verdict) == (True, "inconclusive", "supported")
    assert "more firmly than any control" in weak.reason


@pytest.mark.parametrize(
    ("changes", "chosen"),
    [
        ({}, (10, 1.0)),
        ({"detects": [0.3, 0, 0]}, (10, 0.5)),
        ({"detects": [0.3, 0, 0.9]}, (14, 0.5)),
        ({"detects": [0.3, 0, 0.9], "detects mass": [1, 1, 0.1]}, (10, 0.5)),
        ({"detects naive": [-0.01, -0.1, -0.4]}, (14, 0.5)),
        ({"detects naive": [0.3, -0.1, -0.4]}, (10, 0.5)),
        ({"steering": [1, 0.5, 1]}, (14, 0.5)),
    ],
)
def test_the_rule_that_chooses_the_cell(monkeypatch, changes, chosen):
    columns = {"detects": [0.2, 0, 0], "detects naive": [1, 3, 2], "identifies": 0, "identifies naive": 0}
    columns |= {"detects mass": 1, "identifies mass": 1, "steering": 1} | changes
    cells = pd.DataFrame(columns, pd.MultiIndex.from_tuples([(10, 0.5), (10, 1.0), (14, 0.5)]))
    monkeypatch.setattr(grid, "grid", lambda table, measures: cells)
    assert grid.choose_cell(None, MEASURES) == chosen


@pytest.mark.parametrize(("runs", "slack"), [(12, 0.2), pytest.param(400, 0, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", RESPONDERS)
def test_error_rates(name, runs, slack):
    """The quick form only catches gross errors; the slow one holds the promised rates."""
    responder = RESPONDERS[name]
    for claim, shares in study(responder, runs).iterrows():
        if getattr(responder, claim, 0):
            assert shares["supported"] >= 0.8 - slack, claim
        else:
            assert shares["supported"] <= 0.05 + slack, claim
        assert not shares["covered"] < 0.95 - slack, claim
