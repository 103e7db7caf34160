"""Births are a renewal process and lives are exponential, so a gene is a GI/M/∞ queue."""

from math import exp, sqrt

import numpy as np
import pytest

from evsim import Simulation
from evsim.scenarios import genes

CHANCES = {"active": 0.5, "neutral": 0.1, "inhibited": 0.02}
RIBOSOMES, TRANSLATION, LIFETIME = 3, 2, 5


def gap(chance, translation):
    """The mean time between proteins: a translation, and the tries that fail, one a unit."""
    return translation + (1 - chance) / chance


def moments(chance):
    """The stationary mean and variance at whole times, where a birth at that time is counted."""
    q, survival = 1 - (1 - chance) ** RIBOSOMES, exp(-1 / LIFETIME)
    rate = 1 / gap(q, TRANSLATION)
    mean = rate / (1 - survival)
    # The chance that a protein outlives one gap. Pairs are counted from their younger member.
    outlives = survival**TRANSLATION * q / (1 - (1 - q) * survival)
    pairs = rate / (1 - survival**2) * outlives / (1 - outlives)
    return mean, 2 * pairs + mean - mean**2


def assert_mean(samples, expected, precision):
    batches = np.reshape(samples, (40, -1)).mean(axis=1)
    error = batches.std(ddof=1) / sqrt(len(batches))
    assert error < precision * expected
    assert batches.mean() == pytest.approx(expected, abs=3.5 * error)


@pytest.fixture(scope="module")
def series():
    model = genes.model(RIBOSOMES, translation=TRANSLATION, lifetime=LIFETIME, **CHANCES)
    found = Simulation(model, seed=1).run(20_100).series
    return {name: np.array(values[101:]) for name, values in found.items()}


@pytest.mark.parametrize("state", CHANCES)
def test_the_count_has_the_mean_and_variance_of_its_closed_form(series, state):
    mean, variance = moments(CHANCES[state])
    assert_mean(series[state], mean, precision=0.05)
    assert_mean((series[state] - mean) ** 2, variance, precision=0.07)


def test_a_packed_gene_makes_nothing(series):
    assert not series["packed"].any()


def test_the_time_average_is_the_lifetime_over_the_gap():
    model = genes.model(1, active=0.8, neutral=0.5, inhibited=0.2, translation=0.7, lifetime=9)
    simulation = Simulation(model, every=1000)
    simulation.run(5000)
    expected = sum(9 / gap(chance, 0.7) for chance in (0.8, 0.5, 0.2))
    assert simulation.world.ledger.mean_count(genes.Protein) == pytest.approx(expected, rel=0.04)


def test_the_naive_engine_translates_as_if_each_ribosome_had_its_own_gene():
    made = Simulation(genes.model(), "naive", every=1000).run(2000).interactions
    apart = sum(RIBOSOMES / gap(chance, TRANSLATION) for chance in CHANCES.values())
    assert made / 2000 == pytest.approx(apart, rel=0.04)
