"""Scripted responders whose truth is known. With `-m slow -rP`, it prints the rates that the docs give."""

import explaining_responders
import panel_responders
import pytest
import scripted

KNOWN = {
    f"{experiment} | {name}": each
    for experiment, own in (panel_responders.KNOWN | explaining_responders.KNOWN).items()
    for name, each in own.items()
}
RUNS = 60


def error_rates(responder, true):
    """The highest share of runs that support a false claim, and the lowest that support a true one."""
    shares = scripted.rates(responder.judged, RUNS)
    return shares.drop(true.split()).max(), shares[true.split()].min()


@pytest.mark.parametrize("name", KNOWN)
def test_just_the_true_claims_are_supported(name):
    """On one of two seeds: each false claim has up to one chance in forty of passing."""
    responder, true = KNOWN[name]
    supported = (
        {claim for claim, each in responder.judged(seed).items() if each.verdict == "supported"} for seed in (0, 1)
    )
    assert set(true.split()) in supported


@pytest.mark.slow
@pytest.mark.parametrize("name", KNOWN)
def test_error_rates(name):
    false, found = error_rates(*KNOWN[name])
    print(f"| {name} | {false:.0%} | {found:.0%} |".replace("nan%", ""))
    assert not false > 0.05 and not found < 0.8
