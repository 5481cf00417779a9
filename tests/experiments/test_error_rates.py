"""Every experiment against its own responders. With `-m slow -rP`, it prints the rates that the manual gives."""

import os

import pytest
from marks import slow_but

import introspection_probes as ip
from introspection_probes.experiments import find, shipped

CASES = [(name, responder) for name in shipped() for responder in find(name).responders]
RUNS = int(os.environ.get("RUNS", 60))


def is_first_or_last(case):
    """An experiment's responders begin with a fake, and mostly end with one that has its abilities."""
    name, responder = case
    first, *_, last = find(name).responders
    return responder in (first, last)


def faults(known, findings):
    """What is wrong with one run's verdicts."""
    supported = set(findings.loc[findings["verdict"] == "supported", "claim"])
    confounded = findings[findings["verdict"] == "confounded"].set_index("claim")["reason"]
    unnamed = [claim for claim, control in known.fools.items() if control not in confounded.get(claim, "")]
    return [*(supported ^ set(known.true)), *(f"{claim}'s confound" for claim in unnamed)]


@pytest.mark.parametrize("case", slow_but(CASES, *filter(is_first_or_last, CASES)), ids="-".join)
def test_just_the_true_claims_are_supported_and_each_confound_is_named(case):
    """On one of a few seeds, which only catches gross errors. The slow test holds the promised rates."""
    name, responder = case
    known = find(name).responders[responder]
    found = []
    for seed in range(4):
        found.append(faults(known, ip.simulate(name, responder, runs=1, seed=seed, details=True)))
        if not found[-1]:
            break
    assert not found[-1], found


@pytest.mark.slow
@pytest.mark.parametrize(("name", "responder"), CASES)
def test_error_rates(name, responder):
    true = list(find(name).responders[responder].true)
    findings = ip.simulate(name, responder, runs=RUNS)
    shares = (findings["verdict"] == "supported").groupby(findings["claim"]).mean()
    false, found = shares.drop(true).max(), shares[true].min()
    print(f"| {name} | {responder} | {false:.0%} | {found:.0%} |".replace("nan%", ""))
    assert not false > 0.05 and not found < 0.8
