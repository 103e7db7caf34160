import numpy as np
import pytest
from scipy import stats

from evsim.study.statistics import estimate, paired_difference
from evsim.study.words import digits_for, figure, ranges


@pytest.mark.parametrize("comparisons", [1, 12])
def test_without_skew_a_difference_has_students_paired_interval(comparisons):
    before, half = np.random.default_rng(1).normal(size=(2, 10))
    after = before + 3 + np.concatenate([half[:5], -half[:5]])
    found = paired_difference(list(zip(before, after, strict=True)), comparisons)
    expected = stats.ttest_rel(after, before).confidence_interval(1 - 0.05 / comparisons)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_the_side_of_the_long_tail_is_where_halls_statistic_reaches_the_quantile():
    values = np.random.default_rng(2).exponential(size=20)
    found, mirrored = estimate(values), estimate(-values)
    assert found.low == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval().low)
    t = (values.mean() - found.high) / stats.sem(values)
    skew = stats.skew(values, bias=False) / np.sqrt(20)
    hall = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
    assert hall == pytest.approx(stats.t.ppf(0.025, 19))
    assert (mirrored.low, mirrored.high) == pytest.approx((-found.high, -found.low))


@pytest.mark.parametrize("events", [1, 2, 4])
def test_a_few_spikes_among_zeros_reach_as_high_as_the_exact_binomial_interval(events):
    found = estimate([1] * events + [0] * (30 - events))
    assert found.high >= stats.binomtest(events, 30).proportion_ci().high


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_an_interval_has_no_favourite_unit(scale):
    values = np.array([1.0, 2, 3, 10])
    assert estimate(values * scale).high / scale == pytest.approx(estimate(values).high)


def test_pairs_that_change_alike_give_an_interval_only_from_five():
    pairs = [(x / 10, x / 10 + 1) for x in range(5)]
    assert paired_difference(pairs[:4], 1).low is None
    assert paired_difference(pairs, 1).low == paired_difference(pairs, 1).high == pytest.approx(1)


def test_rounding_is_not_a_difference():
    assert paired_difference([(0.1 + 0.2, 0.3)] * 5, 1).high == 0


def test_figures_and_ranges():
    assert figure(3000.21, digits_for(3000.21, 0.21)) == "3,000.21"
    assert figure(3000.21, digits_for(3000.21, 900)) == "3,000"
    assert ranges([6, 0, 1, 2, 8, 9]) == "0 to 2, 6 and 8 to 9"
