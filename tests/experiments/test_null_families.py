"""Every claim against its null family. With `-m slow -rP`, it prints the rates that the manual gives."""

import os

import families
import pytest

from introspection_probes.experiments import find, shipped

CASES = [(name, family) for name in shipped() for family in find(name).families]
MEMBERS = int(os.environ.get("MEMBERS", 200))
RUNS = int(os.environ.get("RUNS", 100))


@pytest.mark.parametrize(("name", "family"), CASES)
def test_a_member_is_measured_and_not_supported(name, family):
    found = families.simulated(name, family, 0)
    assert set(found["claim"]) == set(find(name).families[family].claims)
    assert not (found["verdict"] == "supported").any(), families.member(name, family, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "family"), CASES)
def test_the_worst_member(name, family):
    """It is picked on one run of each member, and then measured on other seeds."""
    worst = families.worst_members(name, family, MEMBERS)
    again = {number: families.simulated(name, family, number, RUNS, seed=MEMBERS) for number in set(worst.values())}
    rates = {}
    for claim, number in worst.items():
        rates[claim] = (again[number].set_index("claim").loc[[claim], "verdict"] == "supported").mean()
        print(f"| {name} | {claim} | {family} | {families.member(name, family, number)} | {rates[claim]:.0%} |")
    assert max(rates.values()) <= 0.05
