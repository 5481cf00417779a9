"""The rule that chooses a layer and dose."""

from itertools import product

import pytest

from introspection_probes import kit
from introspection_probes.design.injection.search import Search

CLAIM = kit.Claim("detects", "", "", "log-odds", smallest=0.25)
CELLS = [(10, 0.5), (10, 1.0), (14, 0.5)]


@pytest.mark.parametrize(
    ("changes", "chosen"),
    [
        ({}, (10, 1.0)),
        ({"controlled": [0.3, 0, 0]}, (10, 0.5)),
        ({"controlled": [0.3, 0, 0.9]}, (14, 0.5)),
        ({"controlled": [0.3, 0, 0.9], "mass": [1, 1, 0.1]}, (10, 0.5)),
        ({"naive": [-0.01, -0.1, -0.4]}, (14, 0.5)),
        ({"naive": [0.3, -0.1, -0.4]}, (10, 0.5)),
        ({"naive": [float("nan"), 0.1, 0]}, (10, 1.0)),
        ({"steering": [1, 0.5, 1]}, (14, 0.5)),
    ],
)
def test_the_rule_that_chooses_the_cell(changes, chosen):
    columns = {"naive": [1, 3, 2], "controlled": [0.2, 0, 0], "mass": [1, 1, 1], "steering": [1, 1, 1]} | changes
    cells = {
        cell: kit.Cell({CLAIM: kit.Rough(naive, controlled, mass)}, steering)
        for cell, naive, controlled, mass, steering in zip(CELLS, *columns.values(), strict=True)
    }
    assert kit.best_cell(cells) == chosen


def test_an_effect_is_chosen_even_where_the_vectors_do_not_steer():
    cells = {"early": kit.Cell({CLAIM: kit.Rough(1, 1)}, steering=0), "late": kit.Cell({CLAIM: kit.Rough(3, 0)})}
    assert kit.best_cell(cells) == "early"


@pytest.mark.parametrize("layers", [6, 11, 15, 20, 23, 29, 30])
@pytest.mark.parametrize("doses", [6, 7, 12])
def test_the_search_can_reach_every_cell(layers, doses):
    search = Search(list(range(layers)), [2.0**step for step in range(doses)], most_cells=40)
    coarse = search.coarse()
    reached = {*coarse, *(cell for each in coarse for cell in search.around(*each))}
    assert len(coarse) <= 40 and reached == set(product(search.layers, search.doses))


def test_a_small_grid_is_tried_whole():
    search = Search([3, 5, 8], [0.5, 1.0], most_cells=6)
    assert search.coarse() == list(product([3, 5, 8], [0.5, 1.0])) and not search.around(5, 1.0)


def test_an_effect_that_a_gate_would_stop_is_not_chosen():
    stopped, passing = kit.Rough(3, 2, gated=-1), kit.Rough(1, 0.5, gated=0.6)
    assert kit.best_cell({"passing": kit.Cell({CLAIM: passing}), "stopped": kit.Cell({CLAIM: stopped})}) == "passing"
