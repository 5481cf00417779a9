"""The route from a claim and a table to a finding, against `resample` and `weigh` used by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import introspection_probes as ip
from introspection_probes import kit

TABLE = pd.DataFrame(np.random.default_rng(0).normal([3, 2, 1], 1, (30, 3)), columns=["naive", "a one", "a two"])
FAILS = kit.Check("It fails", False, "", "It failed.")


def means(table):
    return kit.Contrast(table, lambda keep: table[keep].mean().to_dict(), {"items": table.index.to_series()}, 30)


CLAIM = kit.Claim("it", "?", "it holds", "units", 0.25, contrast=means, controls={"one": ["a one"], "both": ["a *"]})


def finding(alpha=0.05, **changes):
    (found,) = kit.findings([replace(CLAIM, **changes)], TABLE, alpha)
    return found


@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_it_equals_the_finding_made_by_hand(alpha):
    parts = kit.resample(means(TABLE).statistic, {"items": TABLE.index.to_series()}, alpha)
    controls = {"one": parts["a one"], "both": kit.weakest([parts["a one"], parts["a two"]])}
    assert finding(alpha).to_json() == kit.weigh(CLAIM, controls["both"], parts["naive"], controls).to_json()


def test_a_lower_error_level_widens_both_ends():
    usual, strict = finding(), finding(0.001)
    assert strict.low < usual.low < usual.high < strict.high


def test_what_each_kind_of_check_withholds():
    required, needed, gated = (
        finding(**{field: [lambda evidence: FAILS]}) for field in ("requires", "preconditions", "gates")
    )
    assert (required.verdict, needed.verdict, gated.verdict) == ("unmeasurable", "unmeasurable", "inconclusive")
    assert np.isnan(required.estimate) and needed.estimate == gated.estimate == finding().estimate
    assert finding(gates=[lambda evidence: None]).verdict == "supported"


def test_a_refuted_prerequisite_confounds_the_claim():
    refuted = replace(CLAIM, name="first", smallest=9)
    assert finding(prerequisite=kit.Prerequisite(CLAIM)).verdict == "supported"
    assert "first is absent" in finding(prerequisite=kit.Prerequisite(refuted)).reason
    assert finding(prerequisite=kit.Prerequisite(refuted)).verdict == "confounded"
    assert finding(prerequisite=kit.Prerequisite(refuted, explains=False)).verdict == "inconclusive"


def test_only_a_control_that_says_so_may_be_missing():
    assert list(finding(controls={"one": ["a one"], "more": kit.IfMeasured(["b"])}).controls) == ["one"]
    with pytest.raises(ip.InputError, match="names the part 'b', but its contrast gives"):
        finding(controls={"one": ["a one"], "more": ["b"]})
    with pytest.raises(ip.InputError, match="at least one control"):
        finding(controls={})


def test_claims_share_their_contrast():
    calls = []

    def counted(table):
        calls.append(1)
        return means(table)

    claims = [
        replace(CLAIM, name=name, contrast=counted, applies=lambda table, name=name: name != "c") for name in "abc"
    ]
    assert [each.claim for each in kit.findings(claims, TABLE)] == ["a", "b"] and len(calls) == 1
