"""Arrivals, and the tables that they share with rosters."""

from math import inf, sqrt

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evsim import Box, Model, ModelError, Simulation
from evsim.service import Arrivals, Exponential, Uniform
from tests.tiny import ENGINES, A

DAY = [(2, 30.0), (5, 0), (7, 5.0)]


def born(process, until, **options):
    """The time of each birth."""
    result = Simulation(Model([], processes=[process]), trace=True, every=until, **options)
    return result.run(until).to_pandas("transitions")["time"].to_numpy()


def test_a_constant_rate_gives_exponential_gaps():
    gaps = np.diff(born(Arrivals(A, rate=4), 500), prepend=0)
    assert stats.kstest(gaps, stats.expon(scale=0.25).cdf).pvalue > 1e-4


def test_counts_in_each_period_match_the_integral_of_the_rate():
    cycles = 40
    times = born(Arrivals(A, DAY, repeat=10), 10 * cycles)
    counts, _ = np.histogram(times % 10, range(11))
    expected = cycles * np.array([5, 5, 30, 30, 30, 0, 0, 5, 5, 5])
    assert (abs(counts - expected) <= 4 * np.sqrt(expected)).all()


def test_gaps_longer_than_a_cycle_keep_the_rate():
    times = born(Arrivals(A, [(0, 0.02), (1, 0), (2, 0.06), (3, 0)], repeat=4), 100_000)
    counts, _ = np.histogram(times % 4, range(5))
    expected = np.array([500, 0, 1500, 0])
    assert (abs(counts - expected) <= 4 * np.sqrt(expected)).all()


def test_without_repeat_the_rate_is_zero_at_first_and_the_last_one_lasts():
    times = born(Arrivals(A, DAY), 107)
    assert times.min() >= 2
    assert abs((times >= 7).sum() - 500) < 4 * sqrt(500)


@pytest.mark.parametrize("rate", [0, [(0, 0), (5, 0)], 1e-300, [(0, 1e-300), (5, 0)]])
@pytest.mark.parametrize("repeat", [None, 10])
def test_rates_of_nothing_or_next_to_it_give_no_arrival(rate, repeat):
    assert len(born(Arrivals(A, rate, repeat=repeat), 1000)) == 0


@pytest.mark.parametrize("engine", ENGINES[1:])
@pytest.mark.parametrize(
    "process", [Arrivals(A, DAY, repeat=10), Arrivals(A, gap=Uniform(0, 0.3))], ids=["rate", "gap"]
)
def test_a_stepped_engine_has_the_same_arrivals_at_the_next_step(engine, process):
    exact = np.ceil(born(process, 20) / 2) * 2
    assert born(process, 21, engine=engine, step=2).tolist() == exact.tolist()


def test_gaps():
    assert born(Arrivals(A, gap=0.1), 0.35).tolist() == [0.1, 0.2, 0.3]
    three = Arrivals(A, gap=lambda world: 2 if world.count(A) < 3 else inf)
    assert born(three, 100).tolist() == [2, 4, 6]


def test_a_gap_to_a_time_of_day_does_not_drift_with_the_step():
    on_the_tens = Arrivals(A, gap=lambda world: 10 - world.now % 10)
    assert born(on_the_tens, 55, engine="parallel", step=3).tolist() == [12, 21, 30, 42, 51]


@pytest.mark.parametrize("form", [list, np.array, pd.Series, iter])
def test_recorded_times_may_tie_and_serve_any_number_of_runs(form):
    process = Arrivals(A, times=form([0, 1.5, 1.5, 4]))
    assert born(process, 9).tolist() == born(process, 9).tolist() == [0, 1.5, 1.5, 4]


FRAME = pd.DataFrame(DAY, columns=["hour", "rate"])


@pytest.mark.parametrize(
    "table",
    [
        dict(DAY),
        np.array(DAY),
        FRAME,
        FRAME.itertuples(index=False),
        FRAME.to_dict("records"),
        FRAME.set_index("hour"),
        FRAME.set_index("hour")["rate"],
        zip(FRAME["hour"], FRAME["rate"], strict=True),
    ],
    ids=lambda table: type(table).__name__,
)
def test_every_form_of_a_table_reads_alike(table):
    assert Arrivals(A, table).rate == Arrivals(A, DAY).rate


def test_a_rate_may_be_any_kind_of_number():
    assert Arrivals(A, np.float32(2)).rate == Arrivals(A, np.array(2)).rate == Arrivals(A, 2).rate


def test_fields_are_made_for_each_newcomer_after_setup():
    processes = [
        Arrivals(A, times=[0, 1], fields=lambda world: {"n": world.count(A), "at": (1, 2)}),
        Arrivals(A, times=[2, 3], fields={"n": []}),
    ]
    simulation = Simulation(Model([], lambda w: w.spawn(A), Box(5, 5), processes=processes))
    simulation.run(4)
    _, first, second, third, fourth = simulation.world.agents(A)
    assert (first.n, second.n, second.y) == (1, 2, 2)
    assert third.n == [] and third.n is not fourth.n


def test_an_error_names_the_process_and_the_run_goes_on():
    process = Arrivals(A, gap=1, fields=lambda world: None if world.now == 2 else {})
    simulation = Simulation(Model([], processes=[process]))
    with pytest.raises(ModelError, match=r"must return a dict.*in Arrivals\(A\) at time 2"):
        simulation.run(5)
    simulation.run(5)
    assert simulation.world.count(A) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of rate="),
        ({"rate": 1, "gap": 1}, "exactly one of rate="),
        ({"rate": -1}, "the rate must be zero or more"),
        ({"rate": [(0, 1), (4, -1)]}, "the rate from time 4 must be zero or more"),
        ({"rate": [(8, 1), (2, 1)]}, "time 2 comes after 8.*sort them"),
        ({"rate": [(8, 1), (8, 2)]}, "give each time once"),
        ({"rate": [(8, 1), (26, 2)], "repeat": 24}, "Write it as 2"),
        ({"rate": [(0, 1)], "repeat": 0}, "repeat must be more than zero"),
        ({"rate": [(0, 1)], "repeat": True}, "repeat must be a number"),
        ({"rate": []}, "empty"),
        ({"rate": [1, 2]}, r"zip\(times, rates\)"),
        ({"rate": FRAME["rate"]}, r"zip\(times, rates\)"),
        ({"rate": [(0, 8, 1)]}, "must be a pair"),
        ({"rate": {"hour": [0, 8], "rate": [1, 2]}}, r"zip\(times, rates\)"),
        ({"rate": Exponential(1)}, "write gap="),
        ({"rate": lambda world: 1}, "write gap="),
        ({"gap": 0}, "gap must be more than zero"),
        ({"gap": Exponential(0)}, "always 0"),
        ({"gap": lambda: 1}, r"must take \(world\)"),
        ({"gap": 1, "repeat": 24}, "repeat goes only with"),
        ({"times": [1, 3, 2]}, r"times\[2\] is 2.*sorted\(times\)"),
        ({"times": [-1]}, r"times\[0\] must be zero or more"),
        ({"times": 5}, "must be a list"),
        ({"times": FRAME}, "one column"),
        ({"times": np.array(["2020-01-01"], "datetime64[ns]")}, "not dates"),
        ({"rate": 1, "fields": ["n"]}, "fields must be a function"),
    ],
)
def test_bad_input_is_refused_with_the_cure(options, message):
    with pytest.raises(ModelError, match=rf"Arrivals\(A\).*{message}"):
        Arrivals(A, **options)


def test_a_process_in_the_wrong_place_is_refused():
    process = Arrivals(A, rate=1)
    for arguments in ([[process]], [[], [process]], [[], process]):
        with pytest.raises(ModelError, match=r"in processes=\["):
            Model(*arguments)
    with pytest.raises(ModelError, match="Start a timer or a SimPy process in setup"):
        Model([], processes=[print])
