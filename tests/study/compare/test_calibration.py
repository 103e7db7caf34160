"""How often `compare`, with its default settings, is wrong."""

import pytest
from scipy import stats

from benchmarks.verdicts import RIGHT, WRONG

TRIALS = 100
pytestmark = pytest.mark.slow


def name_of(case):
    return case.name


@pytest.mark.parametrize("case", [case for case in WRONG if case.measures == 1], ids=name_of)
def test_a_wrong_verdict_is_rare(case):
    assert case.share(TRIALS) <= case.bound


@pytest.mark.parametrize("case", RIGHT[1::4], ids=name_of)
def test_a_real_change_is_found(case):
    assert case.share(TRIALS // 2) * (TRIALS // 2) >= stats.binom.ppf(0.01, TRIALS // 2, case.bound)
