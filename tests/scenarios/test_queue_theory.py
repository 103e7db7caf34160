"""The atm scenario against closed forms. Errors are judged by batch means."""

from math import factorial, sqrt
from statistics import fmean, stdev

import pytest

from evsim import Simulation
from evsim.scenarios import atm


def run(clients, **params):
    until = clients / params["rate"]
    simulation = Simulation(atm.model(**params), seed=5, every=until, trace=True)
    return simulation.run(until), simulation.world.ledger


def assert_mean(values, expected):
    size = len(values) // 20
    batches = [fmean(values[i * size : (i + 1) * size]) for i in range(20)]
    error = stdev(batches) / sqrt(20)
    assert error < 0.07 * expected, "too noisy to tell a wrong value from the right one"
    assert fmean(batches) == pytest.approx(expected, abs=3.5 * error)


def erlang_b(servers, load):
    terms = [load**k / factorial(k) for k in range(servers + 1)]
    return terms[-1] / sum(terms)


@pytest.mark.parametrize(("fixed", "wait"), [(False, 1.0), (True, 0.5)], ids=["M/M/1", "M/D/1"])
def test_one_server(fixed, wait):
    _, ledger = run(15_000, machines=1, rate=0.5, service=1.0, fixed=fixed)
    waits = ledger.waiting_times(atm.Withdraw)
    assert_mean(waits, wait)  # Pollaczek and Khinchine: rate * E[S^2] / (2 * (1 - load)).
    assert_mean([w > 0 for w in waits], 0.5)
    assert ledger.utilisation(atm.Machine) == pytest.approx(0.5, abs=0.02)
    assert ledger.mean_waiting(atm.Withdraw) == pytest.approx(0.5 * fmean(waits), rel=0.03)


def test_erlang_b():
    result, _ = run(10_000, machines=3, rate=1.0, service=2.5, when_busy="skip")
    served = {r.source for r in result.trace if r.interaction == "Withdraw"}
    lost = [r.source not in served for r in result.trace if r.interaction == "Leave"]
    assert_mean(lost, erlang_b(3, 2.5))
    assert result.series["lost"][-1] == pytest.approx(fmean(lost))


def test_erlang_c():
    servers, load, service = 3, 1.8, 1.8
    blocking = erlang_b(servers, load)
    delayed = blocking / (1 - load / servers * (1 - blocking))
    _, ledger = run(25_000, machines=servers, rate=1.0, service=service)
    waits = ledger.waiting_times(atm.Withdraw)
    assert_mean([w > 0 for w in waits], delayed)
    assert_mean(waits, delayed * service / (servers - load))
