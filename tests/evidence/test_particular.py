"""Tracking among like items: it is there for what is particular to an item, and not for a shared thing, reshaped."""

import numpy as np
import pytest
from scipy.stats import rankdata

from introspection_probes.evidence.agreement import Correlations, over_cells
from introspection_probes.evidence.particular import ranks

ITEMS = 512
KINDS = np.arange(ITEMS) % 16
SHAPES = {
    "a curve": lambda shared: shared**3,
    "a lean by kind": lambda shared: shared + np.sin(KINDS),
    "a gain by kind": lambda shared: shared * np.exp(np.sin(KINDS)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reports_its_own", [False, True])
def test_only_what_is_particular_to_an_item_is_left(shape, reports_its_own):
    rng = np.random.default_rng(0)
    shared = rng.standard_normal(ITEMS)
    known = np.array([shared, SHAPES[shape](shared)])
    behaviour = known + 0.4 * rng.standard_normal(known.shape)
    reports = (behaviour if reports_its_own else known) + 0.2 * rng.standard_normal(known.shape)
    agreement = Correlations(reports[:, None], behaviour, KINDS, kinds=KINDS)
    assert agreement.matrices(agreement.cells).tracking[0, 1] > 0.4
    left = agreement.particular(np.ones(2, bool), agreement.cells)[0, 1]
    assert left > 0.5 if reports_its_own else left < 0.15


def test_ties_share_their_rank():
    values = np.random.default_rng(0).integers(5, size=(3, 20)).astype(float)
    np.testing.assert_allclose(ranks(values), rankdata(values, axis=1))


@pytest.mark.parametrize("wordings_an_item", [1, 8])
def test_the_noise_of_a_cell_counts_once(wordings_an_item):
    rng = np.random.default_rng(0)
    asked = (np.arange(8)[:, None] + np.arange(24)) % 8 < wordings_an_item
    agreement = Correlations(np.where(asked, 0.0, np.nan)[None], np.zeros((1, 24)), np.arange(24))
    noise = rng.standard_normal((100, *asked.shape))
    estimates = over_cells(agreement, lambda kept: dict(enumerate(noise[:, kept].mean(axis=1)))).estimates()
    error = np.mean([each.error for each in estimates.values()])
    assert 0.9 < error * np.sqrt(asked.sum()) < 1.25
