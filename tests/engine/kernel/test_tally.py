"""A tally against numpy, which has every value."""

import numpy as np
import pytest

from evsim.engine.kernel.tally import BATCH, Tally

KINDS = {
    "exponential": lambda rng, n: rng.exponential(3, n),
    "mostly zero": lambda rng, n: rng.exponential(3, n) * (rng.random(n) < 0.08),
    "about zero": lambda rng, n: rng.normal(0, 1, n),
    "negative": lambda rng, n: -rng.lognormal(0, 3, n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 5,
    "far from zero": lambda rng, n: rng.normal(1e9, 1, n),
    "tiny": lambda rng, n: rng.random(n) * 1e-100,
    "rising": lambda rng, n: np.arange(n) / 7,
    "ties": lambda rng, n: rng.integers(-3, 90, n).astype(float),
    "median in a gap": lambda rng, n: rng.uniform(1000, 1004, n) * (-1) ** np.arange(n),
}


def tally_of(values):
    tally = Tally()
    for value in values:
        tally.add(value)
    return tally


@pytest.mark.parametrize("count", [2, 3, 10, BATCH - 1, BATCH, 3 * BATCH + 100])
@pytest.mark.parametrize("kind", KINDS)
def test_any_distribution(kind, count):
    values = KINDS[kind](np.random.default_rng(count), count)
    figures = tally_of(values.tolist()).figures(1.0, 0)
    assert (figures["count"], figures["max"]) == (count, values.max())
    assert figures["mean"] == pytest.approx(values.mean(), rel=1e-9, abs=0)
    assert figures["sd"] == pytest.approx(values.std(ddof=1), rel=1e-6, abs=0)
    error = 1e-9 if count < BATCH or kind == "ties" else 0.008
    for p in (50, 90, 95, 99):
        assert figures[f"p{p}"] == pytest.approx(np.percentile(values, p), rel=error, abs=0)


@pytest.mark.parametrize("kind", KINDS)
def test_many_at_once_give_the_same_bits(kind):
    values, tally = KINDS[kind](np.random.default_rng(0), 5 * BATCH + 9), Tally()
    for part in np.split(values, [3, 3, BATCH, 4 * BATCH + 1]):
        tally.extend(part)
    assert tally.figures(1.0, 0) == tally_of(values.tolist()).figures(1.0, 0)


def test_no_value_one_value_and_equal_values():
    assert [*Tally().figures(1.0, 0).values()] == [0, *[None] * 7]
    assert [*tally_of([-2.5]).figures(1.0, 0).values()] == [1, -2.5, None, *[-2.5] * 5]
    assert [*tally_of([0.1] * 5000).figures(1.0, 0).values()] == [5000, 0.1, 0, *[0.1] * 5]


@pytest.mark.parametrize("count", [0, 7, BATCH + 7])
def test_zeros_may_be_left_out(count):
    values = [*range(1, count + 1)]
    whole = tally_of([0] * 50 + values).figures(2.0, 0)
    assert tally_of(values).figures(2.0, count + 50) == pytest.approx(whole, rel=0.008)
