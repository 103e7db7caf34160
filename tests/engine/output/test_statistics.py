"""`result.statistics`: against the trace, against theory, and case by case."""

import copy
import gc
import pickle
import tracemalloc
from math import factorial, log

import numpy as np
import pytest

from evsim import (
    PARALLEL,
    RESUME,
    SKIP,
    Agent,
    EvsimError,
    Model,
    ModelError,
    Row,
    Simulation,
    load_checkpoint,
    save_checkpoint,
)
from evsim.engine.output.summary import MOST_NAMES
from evsim.service import Arrivals, Exponential
from tests.engine.kernel.test_duty import away
from tests.engine.kernel.test_queues import Urgent, come, queue, serve
from tests.oracles import chaos
from tests.oracles.traced_statistics import Clerk, Desk, figures, from_trace, office
from tests.store.stored_cases import STORED
from tests.tiny import ENGINES, A, B, C, act, later, on_first, simulate

pytestmark = pytest.mark.filterwarnings("ignore::evsim.ModelWarning")


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, slow))]


def some(result, *names):
    return [result.statistics[name] for name in names]


def counter(warmup=0, **options):
    """Three come at 0 and one at 7, and a service takes 2. They leave at 2, 4, 6 and 9."""
    rows = [queue(A, serve(duration=2), B)]
    return simulate(rows, B, come(A, 0, 0, 0, 7), warmup=warmup, **options)


def mmc(servers, rate):
    def note(source, target, world):
        world.observe("gap", world.random.normal(0, 1))
        world.remove(source)

    rows = [queue(A, serve(duration=Exponential(1), effect=note), B)]
    return Model(
        rows, lambda w: [w.spawn(B) for _ in range(servers)], processes=[Arrivals(A, rate=rate)]
    )


def check_against_trace(model, engine, seed, until, families):
    warmup = [0, 7, 9.3][seed % 3]  # The second has events at it, and the third is between steps.
    effects = ["end", "start"][seed % 2]
    simulation = Simulation(model, engine, seed, effects, 0.5, until, True, warmup=warmup)
    statistics, ledger = simulation.run(until).statistics, simulation.world.ledger
    expected = from_trace(simulation, warmup)
    assert {name: statistics[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    assert not any(statistics[name] for name in statistics.keys() - expected.keys())
    since_0 = from_trace(simulation, 0)
    for family in families:
        name = f"{family.__name__}.utilisation"
        assert ledger.utilisation(family, warmup) == pytest.approx(expected[name])
        assert ledger.utilisation(family) == pytest.approx(since_0[name])
    for agent in simulation.world.agents(Agent):
        assert ledger.utilisation(agent) == ledger.utilisation(agent.id)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", seeds(6, 36))
def test_random_queues_against_their_traces(seed, engine):
    check_against_trace(office(seed), engine, seed, 60.2, [Clerk, Desk])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", seeds(2, 12))
def test_random_worlds_against_their_traces(seed, engine):
    check_against_trace(chaos.random_model(seed), engine, seed, 20, [chaos.Tool, chaos.Thing])


@pytest.mark.slow
def test_m_m_c():
    """Each margin is over four standard deviations of its figure between seeds."""
    servers, rate = 3, 1.8
    all_busy = rate**servers / factorial(servers) / (1 - rate / servers)
    waits = all_busy / (all_busy + sum(rate**n / factorial(n) for n in range(servers)))
    mean = waits / (servers - rate)
    simulation = Simulation(mmc(servers, rate), every=1e6, trace=True, warmup=100)
    result = simulation.run(20_100)
    found = result.statistics
    assert found["Serve.wait.mean"] == pytest.approx(mean, rel=0.2)
    assert found["Serve.queue.mean"] == pytest.approx(rate * mean, rel=0.2)
    assert found["Serve.wait.p95"] == pytest.approx(log(waits / 0.05) / (servers - rate), rel=0.2)
    assert found["Serve.wait.p50"] == 0
    assert found["A.lifetime.mean"] == pytest.approx(mean + 1, rel=0.06)
    assert found["A.count.mean"] == pytest.approx(rate * (mean + 1), rel=0.07)
    assert found["B.utilisation"] == pytest.approx(rate / servers, rel=0.035)
    assert found["Serve.done"] == pytest.approx(rate * 20_000, rel=0.025)
    done = [r for r in result.trace if r.outcome == "done" and r.end >= 100]
    traced = figures("Serve.stay", [r.end - r.decided for r in done])
    assert {name: found[name] for name in traced} == pytest.approx(traced, rel=0.008)


@pytest.mark.slow
def test_memory_stays_flat():
    simulation, sizes = Simulation(mmc(3, 2), every=1e6), []
    tracemalloc.start()
    try:
        for until in (1500, 11_000):
            done = simulation.run(until).statistics["Serve.done"]
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert done > 21_000
    # Four batches take up to 270,000 bytes. Its 64,000 more values would take 512,000 at least.
    assert sizes[1] - sizes[0] < 300_000


def test_the_names():
    of_values = ["count", "mean", "sd", "max", "p50", "p90", "p95", "p99"]
    tallied = ["Serve.wait", "Serve.stay", "A.lifetime", "B.lifetime", "cost"]
    names = {f"{name}.{figure}" for name in tallied for figure in of_values}
    names |= {f"Serve.{end}" for end in ("queue.mean", "queue.max", "done", "expired", "waiting")}
    names |= {f"{family}.{end}" for family in "AB" for end in ("count.mean", "utilisation")}
    simulation = counter(trace=False)
    simulation.world.observe("cost", 3)
    simulation.world.count(C)
    assert {*simulation.result().statistics} == {*simulation.run(10).statistics} == names


def test_a_value_counts_if_it_is_completed_from_the_warmup_on():
    simulation = counter(warmup=4)
    result = simulation.run(10)
    assert some(result, "Serve.wait.count", "Serve.wait.mean", "Serve.wait.max") == [2, 2, 4]
    assert some(result, "Serve.done", "Serve.stay.mean", "A.lifetime.p50") == [3, 4, 4]
    assert some(result, "Serve.queue.mean", "Serve.queue.max") == [0, 0]
    assert some(result, "A.count.mean", "B.utilisation") == [4 / 6, 4 / 6]
    assert (result.statistics.warmup, result.statistics.until) == (4, 10)
    assert simulation.world.ledger.utilisation(B) == 0.8
    assert result == counter().run(10)


def test_until_the_warmup_ends_there_are_no_values():
    simulation = counter(warmup=4)
    early = simulation.run(3)
    assert {name: value for name, value in early.statistics.items() if value} == {
        "Serve.waiting": 1
    }
    assert some(early, "Serve.done", "Serve.stay.mean", "Serve.queue.max") == [0, None, None]
    assert some(simulation.run(4), "Serve.done", "A.count.mean") == [1, None]
    assert simulation.run(10).statistics == counter(warmup=4).run(10).statistics


def test_a_result_does_not_change_as_the_run_goes_on():
    simulation = counter()
    unread = simulation.run(3)
    simulation.run(10)
    assert unread.statistics == counter().run(3).statistics


def test_a_queue_that_lasts_no_time_is_not_the_longest():
    rows = [queue(A, serve(duration=2), B, patience=0)]
    result = simulate(rows, B, come(A, 0), later(1, lambda w: w.spawn(A, idle=None))).run(5)
    assert some(result, "Serve.expired", "Serve.queue.max") == [1, 0]


def test_an_interaction_that_is_resumed_counts_once():
    job = serve(duration=4, interruptible=True, after_interrupt=RESUME)
    rows = [queue(A, job, B), queue(Urgent, serve("Rush", 2), B, urgency=1, preempts=True)]
    result = simulate(rows, later(1, B), come(A, 0), come(Urgent, 2)).run(10)
    assert some(result, "Serve.wait.count", "Serve.wait.mean") == [1, 1]
    assert some(result, "Serve.done", "Serve.stay.mean", "Serve.queue.mean") == [1, 7, 0.3]


def test_a_lifetime_is_from_birth_to_removal_in_each_family_that_the_agent_had():
    change = later(2, lambda w: w.become(w.agents(A)[0], C))
    result = simulate([], A, change, later(5, on_first(C, "remove"))).run(10)
    assert some(result, "A.lifetime.mean", "C.lifetime.mean") == [5, 5]
    assert some(result, "A.count.mean", "C.count.mean") == [0.2, 0.3]


def test_a_removal_at_the_start_ends_the_lifetime_and_is_noted():
    early, late = (counter(engine="parallel", effects=e).run(10) for e in ("start", "end"))
    assert some(early, "Serve.stay.mean", "A.lifetime.mean") == [3.5, 1.5]
    assert some(late, "Serve.stay.mean", "A.lifetime.mean") == [3.5, 3.5]
    assert "lifetime and count of A leave out Serve" in early.statistics.notes[0]
    assert late.statistics.notes == ()


def test_names_that_are_used_twice():
    twin = type("A", (A,), {})
    rows = [Row(A, act("A", 2, effect=lambda s, t, w: w.remove(s)))]
    result = simulate(rows, A, twin, lambda w: w.observe("A", 7)).run(4)
    assert some(result, "A.done", "A.lifetime.count", "A.count.mean") == [2, 2, 1]
    assert some(result, "A.utilisation", "A.count", "A.mean") == [1, 1, 7]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("params", [{}, {"occupancy": PARALLEL}])
def test_a_target_is_in_use_whether_or_not_it_is_held(engine, params):
    rows = [Row(A, serve(duration=2, **params), B, when_busy=SKIP)]
    simulation = simulate(rows, B, come(A, 0, 5), away(6, 9), engine=engine)
    assert simulation.run(10).statistics["B.utilisation"] == 4 / 8  # It overruns from 6 to 7.
    ledger = simulation.world.ledger
    assert (ledger.utilisation(B), ledger.utilisation(B, 1, 10)) == (4 / 8, 3 / 7)


def test_two_uses_at_once_count_as_one():
    assert counter(engine="naive").run(10).statistics["B.utilisation"] == 0.4


def test_observed_values():
    def note(world):
        world.observe("early", world.now < 8) if world.now else world.observe("first", 1)
        world.observe("time", np.float32(-world.now))

    result = simulate([], lambda w: w.every(1, note), warmup=5).run(10)
    assert some(result, "early.count", "early.mean", "time.max", "time.p50") == [5, 0.6, -5, -7]
    assert some(result, "first.count", "first.mean") == [0, None]


def test_observing_in_a_synchronous_round():
    rows = [Row(A, act("Tick", effect=lambda s, t, w: w.observe("id", s.id)))]
    result = simulate(rows, A, A, engine="parallel", schedule="synchronous").run(3)
    assert some(result, "id.count", "id.mean") == [6, 0.5]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("x", None, "observed as 'x' must be a number, not None"),
        ("x", "3", "must be a number"),
        ("x", float("nan"), "must be finite"),
        ("x", -1e200, "The limit is 1e\\+100"),
        (3.0, "x", "takes a name.*but the name is 3.0"),
        (["x"], 1, "takes a name"),
        ("x" * 201, 1, "1 to 200 characters"),
        ("Serve.wait", 1, "cannot use the name 'Serve.wait'"),
        ("A.count", 1, "cannot use the name 'A.count'"),
    ],
)
def test_what_cannot_be_observed(name, value, message):
    simulation = counter()
    with pytest.raises(ModelError, match=message):
        simulation.world.observe(name, value)
    assert simulation.run(10).statistics == counter().run(10).statistics


def test_a_name_that_clashes_only_later():
    result = simulate([], lambda w: w.observe("C.lifetime", 1), later(1, C)).run(2)
    with pytest.raises(EvsimError, match=r"cannot use the name 'C\.lifetime'"):
        _ = result.statistics


def test_the_number_of_names_is_limited():
    world = counter().world
    for number in range(MOST_NAMES):
        world.observe(f"wait {number}", 1)
    world.observe("wait 0", 2)
    with pytest.raises(ModelError, match="1,000 names, and 'more' is one more"):
        world.observe("more", 1)


def test_a_condition_or_a_measure_cannot_observe():
    def note(*given):
        given[-1].observe("x", 1)

    for simulation in (
        simulate([Row(A, act("X", trigger=note))], A),
        simulate([], measures={"m": note}),
    ):
        with pytest.raises(ModelError, match=r"cannot call world\.observe"):
            simulation.run(1)


@pytest.mark.parametrize("warmup", [-1, float("inf"), "auto", None])
def test_a_bad_warmup(warmup):
    with pytest.raises(ModelError, match="warmup"):
        counter(warmup)


def test_as_a_mapping_a_table_and_a_page():
    simulation = counter(warmup=1)
    simulation.world.at(2, lambda w: w.observe("<b>", 1))
    result = simulation.run(3)
    statistics = result.statistics
    with pytest.raises(KeyError, match=r"^There is no.*Did you mean 'Serve\.wait\.mean'"):
        statistics["Serve.wiat.mean"]
    with pytest.raises(ModelError, match=r"choices are: Serve\.queue\.mean, Serve\.queue\.max\.$"):
        statistics["Serve.queue"]
    assert statistics.get("Serve") is None
    assert pickle.loads(pickle.dumps(result)).statistics == dict(statistics)
    frame = result.to_pandas("statistics").set_index("statistic")
    assert (len(frame), frame.value["Serve.queue.mean"]) == (len(statistics), 1.5)
    page = statistics._repr_html_()
    for words in (
        "from time 1 to 3, after a warm-up",
        "100.0%",
        "&lt;b&gt;",
        "waiting for Serve: 1",
    ):
        assert words in page


@pytest.mark.parametrize("seed", seeds(1, 8))
def test_a_run_in_pieces_or_from_checkpoints_is_the_same(seed):
    options = {"engine": ENGINES[seed % 4], "seed": seed, "every": 100, "warmup": 9.3}
    simulation = Simulation(office(seed), **options)
    for time in (4, 9.3, 21.7):
        dict(simulation.run(time).statistics)
        simulation = copy.deepcopy(simulation)
    whole = Simulation(office(seed), **options).run(50).statistics
    assert [*simulation.run(50).statistics.items()] == [*whole.items()]


@pytest.mark.slow
def test_the_same_after_many_values():
    simulation = Simulation(mmc(3, 2), every=1e6)
    simulation.world.earlier = simulation.run(1500)
    resumed = copy.deepcopy(simulation)
    assert resumed.world.earlier.statistics == simulation.result().statistics
    assert resumed.run(3000).statistics == Simulation(mmc(3, 2), every=1e6).run(3000).statistics


def test_a_fork_may_have_a_later_warmup(tmp_path):
    simulation = counter(warmup=1)
    simulation.run(3)
    save_checkpoint(simulation, file := tmp_path / "at-3.evsim")
    for warmup in (1, 3.5):
        fork = copy.deepcopy(load_checkpoint(file, warmup=warmup))
        assert fork.run(10).statistics == counter(warmup).run(10).statistics
    for warmup in (0, 2, 3):
        with pytest.raises(ModelError, match="must end after time 3"):
            load_checkpoint(file, warmup=warmup)


def test_an_older_checkpoint_has_none():
    file = STORED / "checkpoint-2" / "atm.ckpt"
    simulation = copy.deepcopy(load_checkpoint(file, trust=True))
    assert not simulation._evsim.settings.shared_is_use
    result = simulation.run(simulation.world.now + 1)
    with pytest.raises(EvsimError, match="saved by a version of evsim that kept none"):
        _ = result.statistics
    with pytest.raises(ModelError, match="would have no effect"):
        load_checkpoint(file, trust=True, warmup=1e6)
