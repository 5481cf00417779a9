"""The regression of agreement on similarity, and the agreement matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import cohen_kappa_score

import introspection_probes as ip
from introspection_probes.evidence.agreement import Correlations
from introspection_probes.evidence.contrasts import kappa

BARE = ["kind", "similarity", "agreement"]


def pair_table(seed, size=21, advantage=0.0):
    """Pairs that share a model share its errors, as a reporter and as a target."""
    rng = np.random.default_rng(seed)
    family = np.arange(size) // 6
    group = np.arange(size) // 2
    is_self = np.eye(size, dtype=bool)
    related = [group[:, None] == group, family[:, None] == family]
    kind = np.select([is_self, *related], ["self", "seed", "family"], "other")
    typical = rng.normal(0, 0.06, size)
    similarity = np.where(is_self, 1, np.select(related, [0.8, 0.6], 0.45) + typical[:, None] + typical)
    errors = rng.normal(0, 0.05, (size, 1)) + rng.normal(0, 0.03, size) + rng.normal(0, 0.02, kind.shape)
    reporter, target = np.indices(kind.shape)
    columns = {
        "meta_model": reporter,
        "direct_model": target,
        "kind": kind,
        "similarity": similarity,
        "agreement": 0.05 + 0.1 * similarity + advantage * is_self + errors,
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def covers_the_truth(pairs):
    """Whether each term's interval does: ours, ours with no names, and one that takes pairs to be independent."""
    truth = pd.Series({"intercept": 0.05, "similarity": 0.1, "seed": 0, "family": 0, "other": 0})
    ours = ip.self_advantage(pairs)
    nameless = ip.self_advantage(pairs[BARE].sample(frac=1, random_state=0))
    kinds = [pairs["kind"] == kind for kind in truth.index[2:]]
    design = np.column_stack([np.ones(len(pairs)), pairs["similarity"], *kinds])
    freedom = len(pairs) - len(truth)
    variance = np.linalg.lstsq(design, pairs["agreement"])[1] / freedom
    reach = stats.t.ppf(0.975, freedom) * np.sqrt(variance * np.linalg.inv(design.T @ design).diagonal())
    covered = {
        "ours": truth.between(ours["low"], ours["high"]),
        "nameless": truth.between(nameless["low"], nameless["high"]),
        "independent": (ours["estimate"] - truth).abs() < reach,
    }
    return pd.DataFrame(covered, dtype=float)


def test_the_estimates_are_least_squares():
    pairs = pair_table(0, advantage=0.3)
    design = pairs[["similarity"]].join(pd.get_dummies(pairs["kind"])[["seed", "family", "other"]])
    fit, terms = LinearRegression().fit(design, pairs["agreement"]), ip.self_advantage(pairs)
    assert list(terms.index) == ["intercept", *design] and list(terms) == ["estimate", "low", "high"]
    np.testing.assert_allclose(terms["estimate"], [fit.intercept_, *fit.coef_])
    assert (terms["high"][2:] < 0).all()


def test_models_are_known_by_name_or_by_place_and_otherwise_the_intervals_are_wider(tmp_path):
    pairs = pair_table(1)
    named, shuffled = ip.self_advantage(pairs), pairs.sample(frac=1, random_state=0)
    shuffled.assign(kind=shuffled["kind"].str.title()).to_csv(tmp_path / "p.csv", sep=";", decimal=",", index=False)
    for same in (pairs[BARE], shuffled, tmp_path / "p.csv"):
        pd.testing.assert_frame_equal(ip.self_advantage(same), named)
    nameless = ip.self_advantage(shuffled[BARE])
    assert (nameless["low"] < named["low"]).all() and np.allclose(nameless["estimate"], named["estimate"])


def test_a_kind_that_rests_on_one_pair_is_unbounded():
    pairs = pair_table(0)
    pairs.loc[[1, 21], "kind"] = "base_instruct"
    terms = ip.self_advantage(pairs)
    assert terms.loc["base_instruct", "high"] == np.inf and np.isfinite(terms.drop("base_instruct")).all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda pairs: pairs.drop(columns="similarity"), "no column named similarity"),
        (lambda pairs: pairs[pairs["kind"] != "self"], "kind 'self'"),
        (lambda pairs: pairs.assign(agreement="high"), "not a number"),
        (lambda pairs: pairs.assign(agreement=pairs["agreement"].shift()), "row 0: 'agreement' is empty"),
        (lambda pairs: pd.concat([pairs, pairs]), "repeats a pair"),
        (lambda pairs: pairs.assign(meta_model=pairs["meta_model"] + 100), "must have the kind 'self'"),
        (lambda pairs: pairs.query("meta_model < 2 and direct_model < 2"), "does not vary"),
    ],
)
def test_a_bad_table(change, message):
    with pytest.raises(ip.InputError, match=message):
        ip.self_advantage(change(pair_table(0)))


@pytest.mark.parametrize("runs", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_the_intervals_allow_for_shared_models_and_those_of_independent_pairs_do_not(runs):
    covered = sum(covers_the_truth(pair_table(seed)) for seed in range(runs)) / runs
    print(covered)
    assert (covered[["ours", "nameless"]] >= 0.9).all(axis=None) and covered["independent"].mean() < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_the_matrices_are_plain_correlations(seed):
    rng = np.random.default_rng(seed)
    behaviour, reports = rng.standard_normal((3, 40)), rng.standard_normal((3, 4, 40))
    items, wordings = rng.random(40) < 0.8, np.array([True, False, True, True])
    found = Correlations(reports, behaviour, np.arange(40)).matrices(np.outer(wordings, items))
    plain = [np.corrcoef(reports[:, n, items], behaviour[:, items])[:3, 3:] for n in np.flatnonzero(wordings)]
    np.testing.assert_allclose(found.agreement, np.mean(plain, axis=0))
    np.testing.assert_allclose(found.similarity, np.corrcoef(behaviour[:, items]))

    one = Correlations(reports[:, :1], behaviour, np.arange(40)).matrices(np.ones((1, 40), bool))
    said, done = ((each[0] / each[0].std() - each[1] / each[1].std()) for each in (reports[:, 0], behaviour))
    assert one.tracking[0, 1] == pytest.approx(np.corrcoef(said, done)[0, 1])
    first, second = behaviour[:2] > 0.3
    assert kappa(first, second) == pytest.approx(cohen_kappa_score(first, second))
