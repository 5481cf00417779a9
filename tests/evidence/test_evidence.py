"""The statistics against textbook forms, and the rules for the five verdicts."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from introspection_probes import kit
from introspection_probes.evidence.contrasts import auroc, correlation, fit_lines, log_odds, mean
from introspection_probes.evidence.findings import Check, Claim, weigh
from introspection_probes.evidence.intervals import Estimate, as_share, resample, weakest

CLAIM = Claim("detects", "?", "the model notices", "log-odds", smallest=0.25)
FAILED = Check("format", False, "0.1", "It broke.")


def interval(values, **factors):
    return resample(lambda keep: {"mean": mean(values, keep)}, {k: pd.Series(v) for k, v in factors.items()})["mean"]


def test_one_factor_gives_students_interval_over_its_levels():
    levels = np.random.default_rng(0).normal(size=8)
    estimate = interval(levels.repeat(50), wordings=np.arange(8).repeat(50))  # repeated trials add nothing
    assert (estimate.low, estimate.high) == pytest.approx(tuple(stats.ttest_1samp(levels, 0).confidence_interval()))
    assert (estimate.limit, estimate.count) == ("wordings", 8)


def test_crossed_factors_cover_where_one_alone_does_not():
    rng, (concepts, wordings) = np.random.default_rng(0), np.indices((32, 8)).reshape(2, -1)
    both, concepts_only = [], []
    for _ in range(600):
        values = rng.normal(size=32)[concepts] + rng.normal(size=8)[wordings] + rng.normal(size=256)
        both.append(interval(values, concepts=concepts, wordings=wordings))
        concepts_only.append(interval(values, concepts=concepts))
    assert 0.93 < np.mean([e.low < 0 < e.high for e in both]) < 0.975
    assert np.mean([e.low < 0 < e.high for e in concepts_only]) < 0.75


def test_the_weakest_of_equal_effects_is_still_covered():
    rng = np.random.default_rng(0)
    runs = [weakest(interval(rng.normal(size=8), n=range(8)) for _ in range(4)) for _ in range(400)]
    assert np.mean([e.low < 0 < e.high for e in runs]) >= 0.95


@pytest.mark.parametrize("hits", [30, 47, 48])
def test_a_share_of_independent_items_gets_about_wilsons_interval(hits):
    estimate = as_share(interval((np.arange(48) < hits).astype(float), items=range(48)), 48)
    expected = stats.binomtest(hits, 48).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected), abs=0.01)


def test_lines_equal_least_squares():
    rng = np.random.default_rng(0)
    x, y, groups, keep = rng.normal(size=60), rng.normal(size=60), np.arange(60) % 3, rng.random(60) < 0.7
    expected = [np.polyfit(x[keep & (groups == g)], y[keep & (groups == g)], 1)[::-1] for g in range(3)]
    np.testing.assert_allclose(np.transpose(fit_lines(x, y, groups, keep)), expected)


def test_partial_correlation_equals_its_formula():
    x, y, z = np.random.default_rng(0).normal(size=(50, 3)).cumsum(axis=1).T
    r = np.corrcoef([x, y, z])
    expected = (r[0, 1] - r[0, 2] * r[1, 2]) / np.sqrt((1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2))
    assert np.tanh(correlation(x, y, z)) == pytest.approx(expected)


def test_auroc_equals_scikit_learns_with_ties():
    scores = np.random.default_rng(0).integers(5, size=60).astype(float)
    assert auroc(scores[:20], scores[20:]) == pytest.approx(roc_auc_score(np.arange(60) < 20, scores))


def test_log_odds_over_a_whole_group_cancel():
    assert log_odds(["yes", "no"], [-1.0, -3.0], "yes") == 2
    assert sum(log_odds("abcd", [-1.0, -9.0, -2.0, -4.0], target) for target in "abcd") == pytest.approx(0)


@pytest.mark.parametrize(
    ("effect", "naive", "checks", "verdict", "reason"),
    [
        ((0.5, 0.1, 0.9), 3.0, {}, "supported", "beyond every control"),
        ((0.2, 0.1, 0.3), 0.2, {}, "inconclusive", "about 24 more wordings (now 8)"),
        ((0.5, -0.5, 1.5), 3.0, {}, "inconclusive", "about 24 more wordings (now 8)"),
        ((0.0, -0.1, 0.1), 3.0, {}, "confounded", "yes-bias explains it"),
        ((0.0, -0.1, 0.1), 0.0, {}, "absent", "rules out 0.25"),
        ((0.5, 0.1, 0.9), 3.0, {"preconditions": [FAILED]}, "unmeasurable", "It broke."),
        ((0.5, 0.1, 0.9), 3.0, {"gates": [FAILED]}, "inconclusive", "It broke."),
        ((np.nan, np.nan, np.nan), 3.0, {}, "unmeasurable", "no finite estimate"),
    ],
)
def test_verdicts(effect, naive, checks, verdict, reason):
    effect = Estimate(*effect, limit="wordings", count=8)
    controls = {"flattening": Estimate(0.9 * naive, 0, 0), "yes-bias": effect}
    finding = weigh(CLAIM, effect, Estimate(naive, naive - 0.1, naive + 0.1), controls, **checks)
    assert finding.verdict == verdict
    assert reason in finding.reason
    assert json.loads(json.dumps(finding.to_json(), allow_nan=False))["verdict"] == verdict


def test_an_estimate_without_an_interval_is_shown_alone():
    assert [str(Estimate(0.43, *ends)) for ends in ((np.nan, np.nan), (0, 1))] == ["0.43", "0.43 (0.00 to 1.00)"]


@pytest.mark.parametrize(("reverse", "verdict"), [((0, -0.1, 0.1), "inconclusive"), ((-2, -2.1, -1.9), "confounded")])
def test_the_reversed_question_is_blamed_only_if_it_moved(reverse, verdict):
    claim = kit.Claim("a", "", "it is so", "", 0.25, controls={"bias": ["x"], "the reverse": kit.BothWays(["x", "y"])})
    naive, effect = kit.Estimate(2, 1.9, 2.1), kit.Estimate(*reverse)
    found = kit.weigh(claim, effect, naive, {"bias": naive, "the reverse": effect})
    assert found.verdict == verdict and ("the reverse explains" in found.reason) == (verdict == "confounded")
