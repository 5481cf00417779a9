"""The rule that chooses a layer and dose."""

import pytest

from introspection_probes import kit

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
