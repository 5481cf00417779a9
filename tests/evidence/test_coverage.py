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
    "concepts above all": {("concepts",): 1.0},
    "every factor": {("concepts",): 1.0, ("passages",): 1.0, ("wordings",): 1.0},
    "pairs of factors": {("concepts", "passages"): 1.0, ("passages", "wordings"): 1.0},
}


def nested(concepts):
    """As in an injection experiment: four concepts share two passages, and over each, four wordings of two kinds."""
    rows = pd.DataFrame(product(range(concepts), range(2), range(2), range(4)), columns=["concepts", *"rkw"])
    turn = 2 * (rows["concepts"] // 4) + rows["r"]
    wording = (4 * turn + rows["w"]) % 32
    rows = rows.assign(passages=turn, wordings=wording + 32 * rows["k"])
    of_kinds = {f"wordings {kind}": wording.where(rows["k"] == kind) for kind in range(2)}
    return rows, {"concepts": rows["concepts"], "passages": turn, **of_kinds}


LAYOUTS = {"crossed": (ROWS, dict(ROWS.items())), "16 in groups": nested(16), "40 in groups": nested(40)}


def estimates(spreads, runs, layout="crossed"):
    rows, factors = LAYOUTS[layout]
    draws = np.random.default_rng(0)
    levels = {names: rows.groupby(list(names)).ngroup().to_numpy() for names in spreads}
    for _ in range(runs):
        values = draws.standard_normal(len(rows))
        for names, spread in spreads.items():
            values += spread * draws.standard_normal(len(rows))[levels[names]]
        yield kit.resample(kit.means(values, {"mean": True}), factors)["mean"]


def test_the_noise_of_single_trials_counts_about_once():
    errors = [each.error for each in estimates({}, 50)]
    assert 1 < np.mean(errors) * np.sqrt(len(ROWS)) < 1.3  # the sum of the three variances would give 1.73


def test_differences_among_concepts_are_not_counted_again_for_their_passages():
    errors = [each.error for each in estimates({("concepts",): 10}, 50, "40 in groups")]
    assert 1 < np.mean(errors) * np.sqrt(40) / 10 < 1.2  # counted for passages and wordings too, they give 1.3


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", SPREADS)
def test_coverage(name, layout):
    found = list(estimates(SPREADS[name], 4000, layout))
    covered = np.mean([each.low < 0 < each.high for each in found])
    ratio = np.mean([each.error for each in found]) / np.std([each.value for each in found])
    print(f"| {name} | {layout} | {covered:.1%} | {ratio:.2f} |")
    assert covered >= 0.94
