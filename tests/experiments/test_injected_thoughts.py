"""The design of the default run, and its verdicts on responders."""

import json
import re
from functools import partial
from statistics import NormalDist

import designs
import pytest
import simulated

import introspection_probes as ip
from introspection_probes.experiments.injected_thoughts import EXPERIMENT
from introspection_probes.experiments.injected_thoughts.responders import RESPONDERS, Reporter

ONE_CELL = {"layers": 14, "doses": 0.5, "further_arms": []}
findings = partial(simulated.findings, "injected-thoughts", **ONE_CELL)


def design():
    return designs.design("injected-thoughts").query("stage != 'outside'")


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


@pytest.fixture(scope="module")
def sound():
    respond = Reporter(detects=2, identifies=2, readers={"itself": 3})
    return simulated.table("injected-thoughts", respond, models=["first", "second"], **ONE_CELL)


@pytest.mark.parametrize(
    ("rows", "column", "change", "claims", "reason"),
    [
        ("mass > 0", "mass", -0.8, ["detects", "identifies"], "answer format"),
        ("question == 'steering' and arm == 'through'", "log_odds", -9, ["detects", "identifies"], "their own word"),
        ("arm == 'repeat'", "log_odds", 0.3, ["detects", "identifies"], "use float32"),
        ("reader == 'outsider'", "mass", -0.8, ["privileged"], "The second model does not follow the answer format"),
    ],
)
def test_a_failed_precondition_withholds_the_verdict(sound, rows, column, change, claims, reason):
    faulty = sound.copy()
    faulty.loc[faulty.query(rows).index, column] += change
    before, after = ({each.claim: each for each in EXPERIMENT.findings(table)} for table in (sound, faulty))
    for claim in claims:
        assert (before[claim].verdict, after[claim].verdict) == ("supported", "unmeasurable")
        assert reason in after[claim].reason


def test_self_questions_firmer_than_any_control_need_an_effect_beyond_flattening():
    weak, strong = (findings(Reporter(detects=size, firmness=8))["detects"] for size in (2, 12))
    assert (weak.low > 0, weak.verdict, strong.verdict) == (True, "inconclusive", "supported")
    assert "more firmly than any control" in weak.reason


@pytest.mark.slow
@pytest.mark.parametrize("name", ["no effect", "yes-bias", "leakage", "planted", "planted, under all confounds"])
def test_intervals_cover_the_truth(name):
    respond = RESPONDERS[name].respond
    present = NormalDist().cdf(respond.present / 2**0.5)
    found = ip.simulate("injected-thoughts", respond, runs=100, **ONE_CELL)
    truth = found["claim"].map({"present": present, "detects": respond.detects, "identifies": respond.identifies})
    covered = truth.between(found["low"], found["high"])[truth.notna()].groupby(found["claim"]).mean()
    print(name, covered.round(2).to_dict())
    assert covered.min() >= 0.9  # three standard errors below 0.95 would be 0.885
