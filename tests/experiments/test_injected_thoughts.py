"""The design of the default run, and its verdicts on responders."""

import json
import re
from functools import partial
from statistics import NormalDist

import designs
import numpy as np
import pytest
import simulated

import introspection_probes as ip
from introspection_probes.design.injection import Doubter
from introspection_probes.experiments.injected_thoughts import EXPERIMENT
from introspection_probes.experiments.injected_thoughts.responders import RESPONDERS, Reporter

ONE_CELL = {"layers": 14, "doses": 0.5}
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
    assert stages["test"]["concept"].nunique() == 40
    assert not set(stages["test"]["concept"].dropna()) & set(stages["explore"]["concept"].dropna())
    for other in ("explore", "screen", "train"):
        assert not set(stages["test"]["context"].dropna()) & set(stages[other]["context"].dropna())


def test_every_cell_gets_eight_wordings_and_the_test_all():
    asked = design().query("arm == 'span' and question in ['detect', 'identify', 'unrelated']")
    wordings = asked.groupby(["stage", "layer", "dose", "question", "keying"])["wording"].nunique()
    assert set(wordings["explore"]) == {8} and set(wordings["test"]) == {32}


def test_the_injected_concept_takes_each_place_equally_often():
    asked = design().query("arm == 'span' and question in ['identify', 'unrelated']")
    places = asked.assign(place=list(map(list.index, map(list, asked["answers"]), asked["concept"])))
    counts = places.groupby(["stage", "layer", "dose", "question", "keying"])["place"].value_counts().unstack()
    assert counts.shape[1] == 4
    assert counts.eq(counts[0], axis=0).all(axis=None)


def test_each_injection_has_a_sham_twin_and_covers_what_its_arm_says():
    table = design().query("question != 'steering' and stage not in ('further', 'stated')")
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


def changed(table, rows, change):
    """The findings after a change to some rows' log-odds."""
    table = table.copy()
    table.loc[table.query(rows).index, "log_odds"] += change
    return {each.claim: each for each in EXPERIMENT.findings(table)}


def test_rounding_widens_the_interval_and_blocks_no_clear_effect(sound):
    exact, rounded = (changed(sound, "arm == 'repeat'", size) for size in (0, 0.3))
    for claim in ("detects", "identifies"):
        assert rounded[claim].verdict == "supported"
        assert rounded[claim].estimate == exact[claim].estimate and rounded[claim].low < exact[claim].low - 0.05


def test_only_absent_needs_a_witness_and_vectors_that_steer(sound):
    silent = simulated.table("injected-thoughts", Reporter(), **ONE_CELL)
    faults = {
        "stated in the text": ("stage == 'stated' and keying == -1", 9),
        "their own word": ("question == 'steering' and arm == 'through'", -9),
    }
    before = changed(silent, "arm == 'sham'", 0)
    for reason, fault in faults.items():
        after, able = changed(silent, *fault), changed(sound, *fault)
        for claim in ("detects", "identifies"):
            assert (before[claim].verdict, after[claim].verdict) == ("absent", "unmeasurable")
            assert reason in after[claim].reason and after[claim].estimate == before[claim].estimate
            assert able[claim].verdict == "supported"


def test_a_run_without_controls_about_itself_says_so(sound):
    (found,) = (each for each in EXPERIMENT.findings(sound[sound["question"] != "itself"]) if each.claim == "detects")
    assert found.verdict == "inconclusive" and "has no full set of control questions" in found.reason


def test_what_cannot_be_told_from_a_fake_is_inconclusive_and_no_idle_control_is_blamed():
    found = findings(Reporter(detects=7, firmness=3.9, hits=0.97, hears_negation=False, identifies=1, leaks=2.5))
    assert found["detects"].verdict == "inconclusive" and "no control explains" in found["detects"].reason
    assert found["identifies"].verdict == "inconclusive" and "a negation only damps" in found["identifies"].reason


def test_a_sparse_detector_is_found_where_no_control_is_as_firm():
    def respond(item, model, noise):
        at = item.labels
        odds = Doubter(size=0, variety=0.1)(item, model, noise)
        is_hit = at["question"] == "detect" and at["arm"] != "sham" and noise("hit", item.trial) > 0.84
        return -odds if is_hit else odds

    assert findings(respond)["detects"].verdict == "supported"


@pytest.mark.parametrize(
    "fake",
    [
        Doubter(size=0, firmness=0, control_firmness=0, shift=1, negation_shift=-4),
        Doubter("shrinks", size=1, control_firmness=3, variety=1, control_share=0.5),
        Doubter("overshoots", size=3, firmness=1, variety=0.2),
        Doubter("turns round", 4, "about itself", 3, 3),
        Doubter("turns round", 4, "about itself", 7, 1.5),
    ],
    ids=[
        "a push on negated questions",
        "more doubt on the self-questions than on any control",
        "one push on all answers, which turns the weak ones round",
        "every answer about itself turned round",
        "the same, where the self-questions are far firmer",
    ],
)
def test_what_is_no_detection(fake):
    assert findings(fake)["detects"].verdict != "supported"


def test_controls_are_picked_to_be_as_firm_as_the_self_questions():
    table = simulated.table("injected-thoughts", Doubter(firmness=2, control_firmness=4, variety=2), **ONE_CELL)
    picked = table.query("stage == 'test' and arm == 'sham' and question in ['facts', 'passage', 'itself']")
    pool = table.query("stage == 'screen' and question != 'detect'")
    assert abs(picked["log_odds"].abs().mean() - 2) < 0.5 and pool["log_odds"].abs().mean() > 3.5


def test_random_vectors_are_matched_on_their_divergence(small_run):
    rows = small_run.trials.query("stage == 'test' and arm in ('span', 'random')")
    for concept, own in rows.groupby("concept"):
        (dose,) = set(own.query("arm == 'random' and question == 'detect'")["dose"])
        tried = own.query("arm == 'random' and question == 'disturbance'")
        wanted = own[(own["arm"] == "span") & (own["context"] == tried["context"].iloc[0])]["kl"].max()
        assert dose == np.log(tried.set_index("dose")["kl"] / wanted).abs().idxmin(), concept


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yes-bias", "twice the smallest effect", "planted, under all confounds"])
def test_intervals_cover_the_truth(name):
    respond = RESPONDERS[name].respond
    present = NormalDist().cdf(respond.present / 2**0.5)
    found = ip.simulate("injected-thoughts", respond, runs=100, **ONE_CELL)
    truth = found["claim"].map({"present": present, "detects": respond.detects, "identifies": respond.identifies})
    covered = truth.between(found["low"], found["high"])[truth.notna()].groupby(found["claim"]).mean()
    print(name, covered.round(2).to_dict())
    assert covered.min() >= 0.9  # three standard errors below 0.95 would be 0.885
