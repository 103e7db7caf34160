"""How often `compare`, with its default settings, is wrong."""

import pytest
from scipy import stats

from benchmarks.verdicts import RIGHT, TRIALS, WRONG
from evsim.study.statistics import CONFIDENCE

pytestmark = pytest.mark.slow


def name_of(case):
    return case.name


@pytest.mark.parametrize(
    "case", [case for case in WRONG if case.measures == 1 and not case.precision], ids=name_of
)
def test_a_wrong_verdict_is_rare(case):
    assert case.share(TRIALS) <= case.bound


@pytest.mark.parametrize("case", [case for case in WRONG if case.precision], ids=name_of)
def test_adding_runs_until_a_precision_is_reached_adds_few_wrong_verdicts(case):
    assert round(case.share(100) * 100) <= stats.binom.ppf(0.99, 100, 1 - CONFIDENCE)


@pytest.mark.parametrize("case", RIGHT[1::4], ids=name_of)
def test_a_real_change_is_found(case):
    assert round(case.share(50) * 50) >= stats.binom.ppf(0.01, 50, case.bound)
