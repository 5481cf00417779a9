"""Which cases of a test are left to the slow run."""

import pytest


def slow_but(cases, *quick):
    assert set(quick) <= set(cases)
    return [pytest.param(case, marks=() if case in quick else pytest.mark.slow) for case in cases]
