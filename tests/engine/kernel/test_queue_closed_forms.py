"""QUEUE rows against closed forms. Each interval comes from independent replications."""

from math import exp, factorial, sqrt
from statistics import fmean, stdev

import pytest

from evsim import QUEUE, RESTART, RESUME, Model, Row, Simulation
from evsim.service import Arrivals, Breakdowns, Exponential, Roster
from tests.tiny import A, B, C, act

pytestmark = pytest.mark.slow
RUNS = 20


def row(source, name, duration, after_interrupt=None, **options):
    def leave(source, target, world, progress=None):
        world.remove(source)

    given = {"interruptible": True, "after_interrupt": after_interrupt}
    serve = act(name, duration, effect=leave, abandon=leave, **given)
    return Row(source, serve, C, when_busy=QUEUE, **options)


def replicate(rows, processes, until, warmup=50):
    model = Model(rows, processes=processes)
    runs = (Simulation(model, seed=seed, every=until, warmup=warmup) for seed in range(RUNS))
    return [run.run(until).statistics for run in runs]


def assert_means(runs, expected):
    for name, value in expected.items():
        sample = [run[name] for run in runs]
        error = stdev(sample) / sqrt(RUNS)
        assert error < 0.05 * value, "too noisy to tell a wrong value from the right one"
        assert fmean(sample) == pytest.approx(value, abs=3.5 * error), name


def test_erlang_c():
    servers, load = 3, 2
    queued = load**servers / factorial(servers) / (1 - load / servers)
    delayed = queued / (queued + sum(load**k / factorial(k) for k in range(servers)))
    wait = delayed * load / (servers - load)
    processes = [Arrivals(A, 1), Roster(C, servers)]
    runs = replicate([row(A, "Serve", Exponential(load))], processes, 3000)
    expected = {"Serve.wait.mean": wait, "Serve.queue.mean": wait, "Serve.stay.mean": wait + load}
    assert_means(runs, expected | {"C.utilisation": load / servers})


def test_erlang_a():
    servers, rate, service, patience, until = 3, 2, 1.5, 2, 800
    weights = [1.0]  # Of each number present, from the balance of arrivals and departures.
    for n in range(1, 80):
        leaving = min(n, servers) / service + max(n - servers, 0) / patience
        weights.append(weights[-1] * rate / leaving)
    queue = sum(max(n - servers, 0) * w for n, w in enumerate(weights)) / sum(weights)
    rows = [row(A, "Serve", Exponential(service), patience=Exponential(patience))]
    runs = replicate(rows, [Arrivals(A, rate), Roster(C, servers)], 50 + until)
    expected = {"Serve.queue.mean": queue, "Serve.expired": queue / patience * until}
    assert_means(runs, expected | {"C.utilisation": (rate - queue / patience) * service / servers})


@pytest.mark.parametrize("preempts", [False, True])
def test_priority(preempts):
    """M/G/1, with a fixed service for the less urgent, so that RESUME differs from a new draw."""
    high, low = 0.3, 0.35  # Rates, and loads too.
    urgent_residual, residual = high * 2 / 2, (high * 2 + low) / 2
    wait = residual / ((1 - high) * (1 - high - low))
    if preempts:
        stays = 1 + urgent_residual / (1 - high), 1 / (1 - high) + wait
    else:
        stays = 1 + residual / (1 - high), 1 + wait
    rows = [row(A, "High", Exponential(1), urgency=1, preempts=preempts), row(B, "Low", 1, RESUME)]
    runs = replicate(rows, [Arrivals(A, high), Arrivals(B, low), Roster(C, 1)], 2500)
    assert_means(runs, dict(zip(["High.stay.mean", "Low.stay.mean"], stays, strict=True)))


@pytest.mark.parametrize("clock", ["busy", "calendar"])
def test_breakdowns(clock):
    """M/G/1, in which a service of 1 lasts until it is done, repairs included."""
    rate, failures, repair = 0.4, 0.25, 1.5
    mean = 1 + failures * repair
    square = mean**2 + failures * 2 * repair**2
    stay = mean + rate * square / (2 * (1 - rate * mean))
    if clock == "calendar":  # A repair that began with nobody there is a vacation.
        stay += repair * failures * repair / (1 + failures * repair)
    breakdowns = Breakdowns(C, Exponential(1 / failures), Exponential(repair), clock)
    processes = [Arrivals(A, rate), Roster(C, 1), breakdowns]
    runs = replicate([row(A, "Serve", 1, RESUME)], processes, 3000)
    assert_means(runs, {"Serve.stay.mean": stay})


def test_the_output_of_a_machine_that_restarts():
    failures, repair, until = 0.5, 0.75, 500
    each = (exp(failures) - 1) * (1 / failures + repair)
    job = act("Serve", 1, interruptible=True, after_interrupt=RESTART)
    processes = [Roster(A, 2), Roster(C, 1), Breakdowns(C, Exponential(1 / failures), repair)]
    runs = replicate([Row(A, job, C, when_busy=QUEUE)], processes, 50 + until)
    assert_means(runs, {"Serve.done": until / each})


def test_the_count_under_arrivals_that_vary_is_poisson():
    """With a fixed stay and no queue, those present are the arrivals of the last 3 units."""
    stay = act("Stay", 3, effect=lambda source, target, world: world.remove(source))
    arrivals = Arrivals(A, [(0, 1), (2, 0), (4, 5), (5, 2)], repeat=8)
    model = Model([Row(A, stay)], measures={"n": lambda w: w.count(A)}, processes=[arrivals])
    cycles = 1000
    counts = Simulation(model).run(8 * cycles + 8).series["n"][8:-1]
    for hour, mean in enumerate([6, 5, 4, 2, 1, 5, 7, 9]):
        sample = counts[hour::8]
        assert fmean(sample) == pytest.approx(mean, abs=3.5 * sqrt(mean / cycles))
        assert stdev(sample) ** 2 == pytest.approx(
            mean, abs=4 * sqrt((mean + 2 * mean**2) / cycles)
        )
