"""Intervals cover a known mean, whichever factor its error comes from, and count the noise of single trials once."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from introspection_probes import kit

SIZES = {"concepts": 16, "passages": 8, "wordings": 8}
ROWS = pd.DataFrame(product(*map(range, SIZES.values())), columns=list(SIZES))
# The standard deviation of the effect among the levels of some factors. Single trials have 1.
SPREADS = {
    "trials alone": {},
    "a little of each factor": {("concepts",): 0.1, ("passages",): 0.07, ("wordings",): 0.07},
    "wordings as much as trials": {("wordings",): 0.09},
    "wordings above all": {("wordings",): 1.0},
    "every factor": {("concepts",): 1.0, ("passages",): 1.0, ("wordings",): 1.0},
    "pairs of factors": {("concepts", "passages"): 1.0, ("passages", "wordings"): 1.0},
}


def estimates(spreads, runs):
    draws = np.random.default_rng(0)
    levels = {factors: ROWS.groupby(list(factors)).ngroup().to_numpy() for factors in spreads}
    for _ in range(runs):
        values = draws.standard_normal(len(ROWS))
        for factors, spread in spreads.items():
            values += spread * draws.standard_normal(len(ROWS))[levels[factors]]
        yield kit.resample(kit.means(values, {"mean": True}), dict(ROWS.items()))["mean"]


def test_the_noise_of_single_trials_counts_about_once():
    errors = [each.error for each in estimates({}, 50)]
    assert 1 < np.mean(errors) * np.sqrt(len(ROWS)) < 1.3  # the sum of the three variances would give 1.73


@pytest.mark.slow
@pytest.mark.parametrize("name", SPREADS)
def test_coverage(name):
    found = list(estimates(SPREADS[name], 4000))
    covered = np.mean([each.low < 0 < each.high for each in found])
    ratio = np.mean([each.error for each in found]) / np.std([each.value for each in found])
    print(f"| {name} | {covered:.1%} | {ratio:.2f} |")
    assert covered >= 0.94
