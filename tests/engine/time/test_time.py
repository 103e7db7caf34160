import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import simpy
from scipy.stats import chisquare

from evsim import SKIP, WAIT, ModelError, Row
from tests.tiny import ENGINES, A, B, C, act, later, once, simulate, timeline


def bump(source, target, world):
    source.n += 1


def total(family):
    return {"n": lambda world: sum(agent.n for agent in world.agents(family))}


@pytest.mark.parametrize("parts", [3, 7, 10])
def test_fractions_add_up_exactly(parts):
    result = simulate([Row(A, act("X", 1 / parts))], A).run(1)
    assert (len(result.trace), result.trace[-1].end) == (parts, 1.0)


@pytest.mark.parametrize("duration", [2, np.float32(2), np.int64(2), Fraction(2)])
def test_any_real_number_is_a_duration(duration):
    assert simulate([Row(A, act("X", lambda s, t, w: duration))], A).run(2).trace[0].end == 2


def test_a_positive_duration_is_at_least_a_tick():
    assert simulate([Row(A, once("X", 1e-30))], A).run(1).trace[0].end == 1 / 2520e6


def test_the_order_within_an_instant():
    log = []

    def note(word):
        return lambda *args: log.append(word) if args[-1].now == 2 else None

    matrix = [
        Row(A, once("Use", 2, begin=note("offer"), effect=note("end")), B, when_busy=WAIT),
        Row(
            C,
            act(
                "Late",
                trigger=lambda s, t, w: note("decision")(w) or w.now == 1,
                abandon=lambda s, t, w, p: log.append("patience"),
            ),
            B,
            when_busy=WAIT,
            patience=1,
        ),
    ]
    simulate(matrix, A, A, B, C, later(2, note("process")), measures={"m": note("sample")}).run(3)
    assert log == ["end", "sample", "process", "offer", "patience", "decision"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_sample_sees_an_effect_at_its_instant(engine):
    matrix = [Row(A, act("X", 3, effect=bump))]
    result = simulate(matrix, A, measures=total(A), engine=engine, effects="end").run(3)
    assert result.series == {"time": [0, 1, 2, 3], "n": [0, 0, 0, 1]}
    assert len(result.trace) == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_the_last_sample_is_dropped_when_the_run_goes_on(engine):
    simulation = simulate([], every=3, engine=engine, step=2)
    first = simulation.run(7)
    assert simulation.run(9).series["time"] == [0, 3, 6, 9]
    assert first.series["time"] == [0, 3, 6, 7]


def test_what_runs_at_the_end_is_open_and_counted_up_to_it():
    simulation = simulate([Row(A, once("Serve", 4, at=8), B, when_busy=SKIP)], A, B)
    assert timeline(simulation.run(10)) == [("Serve", 0, 8, None, "open")]
    assert simulation.world.ledger.utilisation(B) == 0.2


@pytest.mark.parametrize("engine", ENGINES)
def test_the_past_is_refused_and_the_run_goes_on(engine):
    simulation = simulate([Row(A, act("X"))], A, later(6, later(3, print)), engine=engine)
    simulation.run(5)
    with pytest.raises(ModelError, match="world.at is 3, which is past: the time is 5"):
        simulation.world.at(3, print)
    with pytest.raises(ModelError, match="until is 3"):
        simulation.run(3)
    with pytest.raises(ModelError, match="past.*timer.*at time 6"):
        simulation.run(10)
    assert simulation.result().partial
    assert simulation.run(10) == simulate([Row(A, act("X"))], A, engine=engine).run(10)


@pytest.mark.parametrize("bad", [0, -2, math.nan, math.inf, "2", None, True])
def test_bad_periods(bad):
    for option in ("every", "step"):
        with pytest.raises(ModelError, match=option):
            simulate([], **{option: bad})
    with pytest.raises(ModelError, match="world.every"):
        simulate([]).world.every(bad, print)


@pytest.mark.parametrize("bad", [-1, -1e-30, math.nan, math.inf, "2", None, True, 4e9])
@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_bad_lengths_of_time(bad, engine):
    with pytest.raises(ModelError, match="Nap.*duration"):
        simulate([Row(A, act("Nap", bad))], A, engine=engine)
    with pytest.raises(ModelError, match="duration.*in Nap by A 0 at time 0"):
        simulate([Row(A, act("Nap", lambda s, t, w: bad))], A, engine=engine).run(1)
    with pytest.raises(ModelError, match="patience.*in Nap"):
        row = Row(A, act("Nap"), B, when_busy=WAIT, patience=lambda s, t, w: bad)
        simulate([row], A, A, B, engine=engine).run(1)
    simulation = simulate([], engine=engine)
    for refuses in (simulation.world.after, simulation.world.at):
        with pytest.raises(ModelError, match=f"world.{refuses.__name__}"):
            refuses(bad, print)
    with pytest.raises(ModelError, match="until"):
        simulation.run(bad)
    if bad is not None:
        with pytest.raises(ModelError, match="idle.*A 0"):
            never = act("X", trigger=lambda s, t, w: False)
            simulate([Row(A, never)], lambda w: w.spawn(A, idle=bad), engine=engine).run(1)


def test_simpy_delays_cannot_corrupt_the_clock():
    with pytest.raises(ModelError, match="SimPy delay"):
        simulate([]).world.env.timeout(math.nan)


def test_now_is_never_past_a_year_into_a_run_in_seconds():
    fired = []

    def chain(world):
        world.at(world.now, lambda w, due: fired.append(w.now == due), world.now)
        if len(fired) < 200:
            world.after(world.random.random() / 1000, chain)

    simulation = simulate([], later(365 * 86400, chain), every=1e9)
    simulation.run(365 * 86400 + 0.0123456789)
    simulation.run(simulation.world.now)
    simulation.run(366 * 86400)
    assert fired == [True] * 201


@pytest.mark.parametrize("engine", ENGINES)
def test_world_processes_keep_their_rate_in_steps(engine):
    calls = Counter()

    def chain(world):
        calls["after"] += 1
        world.after(0.25, chain)

    def timetable(world, due):
        calls["at"] += 1
        world.at(due + 0.25, timetable, due + 0.25)

    def process(env):
        while True:
            calls["simpy"] += 1
            yield env.timeout(0.25)

    def setup(world):
        world.every(0.25, lambda w: calls.update(["every"]))
        world.after(0, chain)
        world.at(0, timetable, 0)
        world.env.process(process(world.env))

    simulate([], setup, engine=engine).run(100)
    assert calls == dict.fromkeys(
        ["every", "after", "at", "simpy"], 400 if engine == "event" else 397
    )


def test_steps_round_up():
    fired = []
    matrix = [Row(A, act("Short", 0)), Row(B, once("Long", 2.1, at=0.1))]
    setup = (A, lambda w: w.spawn(B, idle=2.5), later(0.5, lambda w: fired.append(w.now)))
    result = simulate(matrix, *setup, engine="parallel", step=2).run(9)
    assert timeline(result, "Short")[0] == ("Short", 0, 0, 2, "done")
    assert timeline(result, "Long") == [("Long", 1, 4, 8, "done")]
    assert fired == [2]


def test_what_is_done_between_steps_waits_for_the_next():
    simulation = simulate([Row(A, act("X"))], engine="parallel")
    simulation.run(2.5)
    simulation.world.spawn(A)
    assert timeline(simulation.run(4)) == [("X", 0, 3, 4, "done")]


def test_acting_between_steps_does_not_disturb_the_next_sample():
    matrix = [Row(A, act("X", effect=bump))]
    simulation = simulate(matrix, A, measures=total(A), engine="parallel", effects="end")
    simulation.run(0.5)
    simulation.world.spawn(A)
    assert simulation.run(2).series["n"] == [0, 1, 3]


def test_timers_cancel():
    fired = []

    def tick(world, name):
        fired.append((name, world.now))
        if world.now == 4:
            repeating.cancel()

    simulation = simulate([])
    repeating = simulation.world.every(2, tick, "every")
    simulation.world.after(3, tick, "cancelled").cancel()
    spent = simulation.world.at(1, tick, "at")
    simulation.run(10)
    spent.cancel()
    assert fired == [("every", 0), ("at", 1), ("every", 2), ("every", 4)]


def test_simpy_processes_share_the_clock_with_the_agents():
    log = []

    def packer(world, store):
        while True:
            yield store.get()
            yield world.env.timeout(0.25)
            log.append((world.env.now, world.now))

    simulation = simulate([Row(A, act("Make", 2, effect=lambda s, t, w: store.put(s)))], A)
    store = simpy.Store(simulation.world.env, capacity=1)
    simulation.world.env.process(packer(simulation.world, store))
    simulation.run(5)
    assert isinstance(simulation.world.env, simpy.Environment)
    assert log == [(2.25, 2.25), (4.25, 4.25)]
    assert simulation.world.env.peek() == math.inf
    with pytest.raises(ModelError, match="Simulation.run"):
        simulation.world.env.run(5)


@pytest.mark.parametrize("seed", range(5))
def test_zero_durations_share_fairly(seed):
    take = act("Take", 0, effect=lambda s, t, w: (bump(s, t, w), w.remove(t)))
    simulation = simulate([Row(A, take, B, when_busy=SKIP)], *[A] * 10, *[B] * 10, seed=seed)
    simulation.run(1)
    assert [agent.n for agent in simulation.world.agents(A)] == [1] * 10


def test_ties_favour_nobody_and_forget_the_last_order():
    result = simulate([Row(A, act("X"))], A, A, A, every=3000).run(3000)
    sources = [record.source for record in result.trace]
    orders = [tuple(sources[i : i + 3]) for i in range(0, len(sources), 3)]
    pairs = Counter(zip(orders[::2], orders[1::2], strict=True))
    assert len(pairs) == 36
    assert chisquare(list(pairs.values())).pvalue > 0.001


def respawn(source, target, world):
    world.spawn(A)
    world.remove(source)


def again(world):
    world.after(0, again)


def spin(world):
    def process():
        while True:
            yield world.env.timeout(0)

    world.env.process(process())


@pytest.fixture
def short_fuse(monkeypatch):
    monkeypatch.setattr("evsim.engine.time.clock.MOST_DEEP_EVENTS", 2000)


@pytest.mark.parametrize(
    ("interaction", "start", "culprit"),
    [
        (act("Spin", 0), [A] * 100, "Spin by A"),
        (act("Spin", 0, effect=respawn), [A], "Spin by A"),
        (act("Spin", 0, effect=lambda s, t, w: w.spawn(A)), [A], "Spin by A"),
        (act("Spin", 0, effect=lambda s, t, w: (w.spawn(A), respawn(s, t, w))), [A], "Spin by A"),
        (act("Spin", 1, begin=lambda s, t, w: w.interrupt(s)), [A], "Spin by A"),
        (act("X", trigger=lambda s, t, w: False), [lambda w: w.spawn(A, idle=0)], "idle"),
        (act("X"), [again], "timer again"),
        (act("X"), [spin], "SimPy process"),
    ],
)
def test_a_loop_that_stops_time_is_named(short_fuse, interaction, start, culprit):
    with pytest.raises(ModelError, match=f"does not advance past 0.*{culprit}"):
        simulate([Row(A, interaction)], *start, trace=False).run(1)


def test_a_loop_is_caught_at_the_real_limit():
    with pytest.raises(ModelError, match="Spin"):
        simulate([Row(A, act("Spin", 0))], A, trace=False).run(1)


def test_a_chain_through_the_whole_population_is_no_loop(short_fuse):
    def pass_on(source, target, world):
        source.n = 2
        for follower in line[source.id + 1 : source.id + 2]:
            follower.n = 1
            world.wake(follower)
        world.remove(source)

    row = Row(A, act("Pass", 0, trigger=lambda s, t, w: s.n == 1, effect=pass_on))
    simulation = simulate([row], *[lambda w: w.spawn(A, idle=None)] * 3000)
    line = simulation.world.agents(A)
    simulation.run(1)
    line[0].n = 1
    simulation.world.wake(line[0])
    assert simulation.run(2).interactions == 3000


def test_a_crowd_at_one_instant_is_no_loop(short_fuse):
    steps = act("Step", 0, trigger=lambda s, t, w: s.n < 3, effect=bump)
    brood = once("Brood", 0, effect=lambda s, t, w: [w.spawn(A) for _ in range(2500)])
    start = (*[A] * 2500, B, *[later(0, A)] * 2500)
    assert simulate([Row(A, steps), Row(B, brood)], *start).run(0.5).interactions == 22_501
