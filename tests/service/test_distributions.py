"""Distributions as values, against SciPy."""

import copy
from math import exp, log, sqrt

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evsim import EXCLUSIVE, QUEUE, WAIT, Interaction, Model, ModelError, Row, Simulation
from evsim.inspection.fingerprint import fingerprint
from evsim.minds import Activity, ActivityGraph, GraphAgent
from evsim.service import (
    Arrivals,
    Beta,
    Discrete,
    Empirical,
    Exponential,
    Gamma,
    Lognormal,
    Normal,
    Pert,
    Triangular,
    Uniform,
    Weibull,
)
from tests.tiny import A, B, C, act, later, simulate

SIGMA = sqrt(log(1 + (4 / 3) ** 2))
CONTINUOUS = [
    (Exponential(2.5), stats.expon(scale=2.5)),
    (Uniform(1, 4), stats.uniform(1, 3)),
    (Triangular(1, 2, 5), stats.triang(0.25, 1, 4)),
    (Normal(-3, 2), stats.norm(-3, 2)),
    (Lognormal(3, 4), stats.lognorm(SIGMA, scale=3 / exp(SIGMA**2 / 2))),
    (Gamma(0.4, 3), stats.gamma(0.4, scale=3)),
    (Gamma(5, 0.5), stats.gamma(5, scale=0.5)),
    (Weibull(1.7, 3), stats.weibull_min(1.7, scale=3)),
    (Beta(0.3, 2, low=1, high=3), stats.beta(0.3, 2, 1, 2)),
    (Pert(1, 2, 5), stats.beta(2, 4, 1, 4)),
]
TIMES = [ours for ours, _ in CONTINUOUS if not isinstance(ours, Normal)]
TIMES += [Normal(1, 1, floor=0.5), Discrete({1: 0.5, 2: 0.5}), Empirical([1, 2]), stats.gamma(2)]


def draws(distribution, size=4000):
    world = Simulation(Model([])).world
    return np.array([distribution(world) for _ in range(size)])


def durations(duration, until=20, **options):
    trace = simulate([Row(A, act("Go", duration))], A, **options).run(until).trace
    return [r.end - r.start for r in trace if r.end is not None]


@pytest.mark.parametrize(("ours", "theirs"), CONTINUOUS, ids=[repr(a) for a, _ in CONTINUOUS])
def test_draws_and_mean_agree_with_scipy(ours, theirs):
    sample = draws(ours)
    assert stats.kstest(sample, theirs.cdf).pvalue > 1e-4
    assert stats.kstest(sample + 0.2 * theirs.std(), theirs.cdf).pvalue < 1e-4
    assert ours.mean == pytest.approx(theirs.mean())


def test_a_lognormal_has_the_sd_given():
    assert CONTINUOUS[4][1].std() == pytest.approx(4)


def test_a_floor_clips_and_raises_the_mean():
    floored, plain = Normal(1, 2, floor=0.5), Normal(1, 2)
    assert (draws(floored, 100) == np.maximum(0.5, draws(plain, 100))).all()
    assert floored.mean == pytest.approx(stats.norm(1, 2).expect(lambda x: max(x, 0.5)), rel=1e-6)


def test_discrete_and_empirical_have_their_frequencies():
    sample = draws(Discrete(["a", "b", "never", "c"], np.array([0.2, 0.7, 0, 0.1]))).tolist()
    assert stats.chisquare([*map(sample.count, "abc")], [800, 2800, 400]).pvalue > 1e-4
    sample = draws(observed := Empirical(pd.Series([5, 1, 5, 2], index=[9, 8, 7, 6]))).tolist()
    assert stats.chisquare([*map(sample.count, (1, 2, 5))], [1000, 1000, 2000]).pvalue > 1e-4
    assert (observed.mean, Discrete({1: 0.75, 5: 0.25}).mean) == (3.25, 2)
    shares = pd.Series([1, 1, 1, 5]).value_counts(normalize=True)
    assert Discrete(shares) == Discrete({1: 0.75, 5: 0.25})


def test_parameters_at_their_limits():
    constant = [Uniform(2, 2), Triangular(2, 2, 2), Pert(2, 2, 2), Normal(2, 0), Lognormal(2, 0)]
    assert {(*draws(each, 1), each.mean) for each in constant} == {(2, 2)}
    assert draws(Beta(0.001, 0.001), 2000).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "theirs",
    [stats.lognorm(0.5), stats.rv_histogram(([1, 3], [0.0, 1.0, 2.0]))],
    ids=["frozen", "histogram"],
)
def test_a_scipy_distribution_follows_the_seed_and_its_own_law(theirs):
    first, again, other = (durations(theirs, 150, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert stats.kstest(first + other, theirs.cdf).pvalue > 1e-4


@pytest.mark.parametrize("given", [Discrete({2: 1}), stats.binom(2, 1)], ids=["ours", "scipy"])
def test_one_stands_wherever_a_length_of_time_does(given):
    class Rest(Interaction):
        duration = given

    class Walker(GraphAgent):
        graph = ActivityGraph([Activity("Walk", given)])

    assert durations(given, 5) == [2, 2]
    assert simulate([Row(A, Rest())], A).run(3).trace[0].end == 2
    assert simulate(Walker.graph.rows(Walker), Walker).run(3).trace[0].end == 2
    wait = Row(A, act("Use", 9), B, when_busy=WAIT, patience=given)
    assert simulate([wait], A, A, B).run(3).trace[1].end == 2
    arrivals = Model([], processes=[Arrivals(A, gap=given, fields={"n": given})])
    (simulation := Simulation(arrivals)).run(5)
    assert simulation.world.values(A, "n").tolist() == [2, 2]


@pytest.mark.parametrize("given", [Discrete({2: 1}), stats.randint(2, 3)], ids=["ours", "scipy"])
def test_one_stands_as_a_linger_and_as_an_urgency(given):
    batch = Row(A, act("Bake"), B, when_busy=QUEUE, count=(1, 3), linger=given)
    assert simulate([batch], A, B).run(3).trace[0].start == 2
    rows = [
        Row(A, act("Low"), C, when_busy=QUEUE, urgency=1),
        Row(B, act("High"), C, when_busy=QUEUE, urgency=given),
    ]
    trace = simulate(rows, A, later(1, B), later(2, C)).run(2.5).trace
    assert [r.interaction for r in trace if r.start is not None] == ["High"]


def test_they_print_as_they_are_typed():
    for text in [
        "Exponential(mean=0.25)",
        "Triangular(low=1, mode=2, high=4)",
        "Normal(mean=16, sd=3, floor=0.5)",
        "Beta(alpha=2, beta=3, low=0, high=1)",
        "Discrete({1: 0.8, 'x': 0.2})",
        "Empirical([1, 2.5])",
    ]:
        assert repr(eval(text)) == text
    assert repr(Empirical(range(1001))) == "Empirical(1,001 values, mean 500)"
    row = Row(A, act("Go", stats.gamma(2, scale=0.5)))
    assert repr(row.interaction.duration) == "gamma(2, scale=0.5)"


@pytest.mark.parametrize("given", TIMES, ids=lambda given: type(given).__name__)
def test_a_copy_of_a_run_goes_on_alike(given):
    simulation = simulate([Row(A, act("Go", given))], A)
    simulation.run(5)
    assert copy.deepcopy(simulation).run(20).trace == simulation.run(20).trace


def test_a_fingerprint_follows_the_parameters():
    makers = [Exponential, lambda x: Empirical([1, x]), lambda x: stats.gamma(2, scale=x)]
    makers += [lambda x: Discrete({x: 1}), lambda x: Normal(9, 1, floor=x)]
    for make in makers:
        one, same, other = (fingerprint(Row(A, act("Go", make(x)))) for x in (2, 2, 3))
        assert one == same != other


def targeted(**options):
    return Row(A, Interaction(duration=1, occupancy=EXCLUSIVE), B, when_busy=WAIT, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Exponential(rate=2), r"not rate. For a rate, write Exponential\(1 / rate\)"),
        (lambda: Exponential(-1), "mean of Exponential must be zero or more"),
        (lambda: Uniform(3, 1), "low <= high"),
        (lambda: Triangular(1, 5, 3), "low <= mode <= high"),
        (lambda: Pert(1, "2", 3), "mode of Pert must be a number"),
        (lambda: Normal(1, -1), "sd of Normal"),
        (lambda: Lognormal(mu=1, sigma=1), "mu and sigma of their logarithm"),
        (lambda: Lognormal(-0.5, 1), "mu and sigma of their logarithm"),
        (lambda: Gamma(0, 1), "shape of Gamma must be more than zero"),
        (lambda: Discrete({1: 30, 2: 70}), "add up to 100.*divide each by their sum"),
        (lambda: Discrete([1, 2], [1.5, -0.5]), "item 2 must be zero or more"),
        (lambda: Discrete([1, 2], [1]), "2 values and 1 probabilities"),
        (lambda: Discrete([1, 2]), "use Empirical"),
        (lambda: Empirical([]), "no values"),
        (lambda: Empirical([1, float("nan")]), "item 2 must be finite"),
        (lambda: Empirical(pd.Series(pd.to_timedelta([1], "m"))), "not dates or time spans"),
        (lambda: Exponential(1)(), "call it with the world"),
        (lambda: Row(A, act("Go", Normal(5, 2))), "Go.duration is a length of time.*floor=0"),
        (lambda: Row(A, act("Go", stats.norm(5, 2))), r"norm\(5, 2\) can be negative"),
        (lambda: Row(A, act("Go", Exponential)), r"write Exponential\(...\)"),
        (lambda: Row(A, act("Go", stats.gamma)), r"Freeze it: gamma\(a, scale=...\)"),
        (lambda: Row(A, act("Go", stats.expon(scale=-1))), "outside SciPy's ranges"),
        (lambda: Row(A, act("Go", stats.expon(scale=[1, 2]))), "draws arrays"),
        (lambda: Row(A, act("Go"), rate=Exponential(2)), "Write rate=1 / mean"),
        (lambda: targeted(patience=Uniform(-1, 1)), "patience is a length of time"),
        (lambda: Activity("Walk", Discrete({"long": 1})), "can give 'long'"),
    ],
)
def test_bad_parameters_are_refused_with_the_cure(make, message):
    with pytest.raises(ModelError, match=message):
        make()
