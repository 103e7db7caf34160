"""A timer whose function compiles runs in the core, and nobody can tell."""

import copy
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from evsim import Model, ModelError, Simulation
from evsim.compiled.host import time_spent
from evsim.service import Arrivals
from tests.tiny import A, B, both_ways

pytestmark = pytest.mark.slow
DIAL = SimpleNamespace(step=1)


@pytest.fixture(autouse=True)
def eager_timers(monkeypatch):
    monkeypatch.setattr("evsim.compiled.host.timer_code.OFTEN", 3)
    monkeypatch.setattr(DIAL, "step", 1)


def simulation(setup, engine="event", processes=(), **options):
    measures = {"n": lambda world: [agent.n for agent in world.agents(A)]}
    return Simulation(Model([], setup, measures=measures, processes=processes), engine, **options)


def in_core(simulation):
    return len([*simulation._evsim.kernel.timers.listed()])


def arrive(world, family, number):
    agent = world.spawn(family, n=number)
    world.observe("number", number)
    world.after(world.random.exponential(2.0), leave, agent)
    world.after(world.random.exponential(0.4), arrive, family, number + 1)


def leave(world, agent):
    world.remove(agent)
    world.observe("gone", agent.n + world.random.random())


def start_arrivals(world):
    world.after(0, arrive, A, 0)


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_a_chain_of_timers(eager_collector, engine):
    build = partial(simulation, start_arrivals, engine, warmup=4)
    expected = both_ways(build, 40)
    (fast := build(compiled=True)).run(20)
    (plain := build()).run(20)
    assert in_core(fast) > 1 and not fast._evsim.kernel.clock.queue
    assert copy.deepcopy(fast).run(40) == expected
    fast.run(25), plain.run(25)
    assert fast.world.env.peek() == plain.world.env.peek()
    assert fast.run(40) == expected


def count(world, agent):
    agent.n += DIAL.step * world.random.integers(1, 9)


def test_a_repeating_timer_can_be_cancelled_and_follows_a_constant_that_changes():
    def story(compiled):
        DIAL.step = 1
        run = simulation(lambda world: None, compiled=compiled)
        first, _ = (run.world.every(0.5, count, run.world.spawn(A)) for _ in range(2))
        run.run(5)
        assert not compiled or in_core(run) == 2
        first.cancel()
        run.run(8)
        DIAL.step = 100
        return run.run(12)

    assert story(compiled=True) == story(compiled=False)


def at_noon(world, agent):
    agent.n += 1
    world.at(world.now + 0.3, at_noon, agent)


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_one_that_sets_itself_from_now_keeps_its_rate(engine):
    build = partial(simulation, lambda world: world.after(0, at_noon, world.spawn(A)), engine)
    assert both_ways(build, 30).series["n"][-1][0] > 95


def countdown(world, left):
    world.after(1 if left else -1, countdown, left - 1)


def gap(world):
    return 1.0 if world.now < 8 else -1.0


@pytest.mark.parametrize(
    "options",
    [
        {"setup": lambda world: world.after(0, countdown, 9)},
        {"setup": None, "processes": [Arrivals(B, gap=gap)]},
    ],
)
def test_errors_are_those_of_python(options):
    told = []
    for compiled in (False, True):
        with pytest.raises(ModelError) as caught:
            (run := simulation(**options, compiled=compiled)).run(20)
        words = " ".join([str(caught.value), *getattr(caught.value, "__notes__", ())])
        told.append((words.replace("-1.0", "-1"), run.run(20)))
    assert told[0] == told[1] and run._evsim.kernel.timers.code.calls


def test_one_that_does_not_compile_runs_in_python_and_is_named(monkeypatch):
    log = {}

    def note(world):
        log[world.now] = sum(range(20_000))

    model = Model([], lambda world: world.every(1, note))
    with warnings.catch_warnings(action="error"):
        Simulation(model, compiled=True).run(9)
    monkeypatch.setattr(time_spent, "WORTH_SAYING", 0)
    with pytest.warns(RuntimeWarning, match="% in the timer note: Cannot compile .*line"):
        Simulation(model, compiled=True).run(500)
    assert len(log) == 500


class Lamp(A):
    def brightness(self):
        return 1


def shine(world, lamp):
    lamp.n += lamp.brightness()


TABLE = np.ones((2, 2))


def look_up(world, agent):
    agent.n += int(TABLE.T[0, 1])


def test_trying_to_compile_one_changes_nothing():
    def setup(world):
        lamp = world.spawn(Lamp)
        lamp.brightness = lambda: 5
        world.every(1, shine, lamp)
        world.every(1, look_up, world.spawn(A))

    assert both_ways(partial(simulation, setup), 10).series["n"][-1] == [50, 10]


def breed(world):
    world.observe("draw", world.random.random())
    world.after(0.1, leave, world.spawn(A))


def test_cancelled_repeating_timers_leave_no_memory_behind():
    def start_one(world):
        timer = world.every(1, breed)
        world.after(3.5, lambda world: timer.cancel())

    build = partial(simulation, lambda world: world.every(1, start_one))
    both_ways(build, 30)
    blocks = (run := build(compiled=True))._evsim.kernel.runtime.memory._blocks
    run.run(30)
    before = len(blocks)
    run.run(230)
    assert in_core(run) and len(blocks) < before + 20


def test_a_closure_for_each_timer_is_not_a_compilation_for_each(monkeypatch):
    monkeypatch.setattr("evsim.compiled.host.timer_code.MOST_CLOSURES", 2)

    def setup(world):
        for number in range(6):
            world.every(1, lambda world, number=number: world.observe("number", number))

    both_ways(partial(simulation, setup), 9)
    (run := simulation(setup, compiled=True)).run(9)
    assert in_core(run) == len(run._evsim.kernel.timers.code.calls) == 2
