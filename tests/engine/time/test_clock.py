"""`world.env` against SimPy's own environment, and timers that a stepped engine fires late."""

import math
import statistics
import sys
from functools import partial

import pytest
import simpy

from evsim import Agent, ModelError, Row, load_checkpoint, save_checkpoint
from tests.tiny import ENGINES, A, act, later, simulate, timeline

WORK = [Row(A, act("Work"))]


@pytest.mark.parametrize("engine", ENGINES)
def test_any_priority_goes_in_simpys_order_between_ends_and_decisions(engine):
    def start(env, note):
        for number, priority in enumerate([4, 2, 0, -2, sys.maxsize, 1, 2, -1, -9, 3, -2]):
            event = env.event()
            event._ok, event._value = True, number
            event.callbacks.append(lambda event: note(event.value))
            env.schedule(event, priority, 1)

    expected, found = [], []
    start(env := simpy.Environment(), expected.append)
    env.run()
    work = act("Work", begin=lambda *_: found.append("b"), effect=lambda *_: found.append("e"))
    simulation = simulate([Row(A, work)], A, engine=engine, effects="end")
    start(simulation.world.env, found.append)
    simulation.run(1.5)
    assert found == ["b", "e", *expected, "b"]
    with pytest.raises(ModelError, match="priority must be a whole number"):
        simulation.world.env.schedule(env.event(), 0.5)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("forever", [math.inf, 1e12, sys.maxsize])
def test_an_endless_timeout_lasts_until_something_else_happens(engine, forever):
    seen = []

    def sleep(env):
        yield env.timeout(forever) | env.timeout(2)
        seen.append(env.now)
        try:
            yield env.timeout(forever)
        except simpy.Interrupt:
            seen.append(env.now)
        yield env.timeout(forever)
        seen.append("never")

    simulation = simulate([], engine=engine)
    sleeper = simulation.world.env.process(sleep(simulation.world.env))
    simulation.world.at(5, lambda world: sleeper.interrupt())
    simulation.run(9)
    assert seen == [2, 5] and sleeper.is_alive


@pytest.mark.parametrize("engine", ENGINES)
def test_peek_gives_the_next_world_process_and_step_loses_nothing(engine):
    simulation = simulate(WORK, A, later(3.5, A), engine=engine)
    simulation.world.at(2.5, print).cancel()
    simulation.run(1.5)
    assert simulation.world.env.peek() == 3.5
    with pytest.raises(ModelError, match="Simulation.run"):
        simulation.world.env.step()
    assert simulation.run(6) == simulate(WORK, A, later(3.5, A), engine=engine).run(6)


class Source(Agent):
    last: float = 0.0
    due: float | None = None


def through_fields(world, source, fn):
    source.last = world.now
    source.due = source.last + 0.3
    world.at(source.due, fn)


EVERY_03 = [
    lambda world, source, fn: world.at(world.now + 0.3, fn),
    lambda world, source, fn: world.at(0.5 + world.now - 0.2, fn),
    lambda world, source, fn: world.at(min(world.now + 0.3, 99), fn),
    lambda world, source, fn: world.at(world.env.now + 0.3, fn),
    lambda world, source, fn: world.after(world.env.now + 0.3 - world.now, fn),
    lambda world, source, fn: world.at(world.now + (world.env.now + 0.3 - world.now), fn),
    lambda world, source, fn: world.at(world.now + 0.3, partial(fn)),
    lambda world, source, fn: world.at(world.spawn(Source, due=world.now + 0.3).due, fn),
    through_fields,
]


def nominal_times(again, **options):
    times = []

    def tick(world):
        times.append(world.env.now)
        again(world, world.agents(Source)[0], tick)

    simulate([], Source, tick, **options).run(6.5)
    return times[:21]


@pytest.mark.parametrize("engine", ["event", "parallel"])
@pytest.mark.parametrize("again", EVERY_03)
def test_a_timer_that_is_set_from_now_keeps_its_rate(engine, again):
    assert nominal_times(again, engine=engine) == pytest.approx([0.3 * n for n in range(21)])


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_a_time_of_day_comes_once_a_day(engine):
    times = []

    def ring(world):
        times.append(world.env.now)
        world.at(world.now + 24 - (world.now - 8.5) % 24, ring)

    simulate([], later(8.5, ring), engine=engine).run(60)
    assert times == [8.5, 32.5, 56.5]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_deadline_has_passed_when_its_timer_fires(engine):
    def expire(world, source):
        if world.now >= source.due:
            world.remove(source)

    def arrive(world):
        source = world.spawn(Source, due=world.now + 2.5)
        world.at(source.due, expire, source)

    simulation = simulate([], lambda w: [w.at(n / 8, arrive) for n in range(16)], engine=engine)
    simulation.run(2.25)
    assert simulation.world.count(Source) == 16
    simulation.run(9)
    assert simulation.world.count(Source) == 0


def test_a_statistic_of_step_times_is_a_plain_number():
    means = []

    def note(world):
        means.append(statistics.mean([world.now, world.now + 1]) + 1)

    simulate([], later(0.5, note), engine="parallel").run(2)
    assert means == [2.5] and type(means[0]) is float


def test_a_simpy_process_keeps_to_its_timetable():
    times = []

    def follow(world):
        for time in (0.5, 2.25, 4.75):
            yield world.env.timeout(time - world.now)
            times.append(world.env.now)

    simulate([], lambda world: world.env.process(follow(world)), engine="parallel").run(9)
    assert times == [0.5, 2.25, 4.75]


def test_a_time_that_was_kept_from_an_earlier_timer_is_a_plain_time(tmp_path):
    def note(world):
        world.spawn(Source, last=world.now)

    def use(world):
        world.at(world.agents(Source)[0].last + 3.1, lambda world: world.spawn(A))

    simulation = simulate(WORK, later(0.5, note), later(2.5, use), engine="parallel")
    simulation.run(2)
    save_checkpoint(simulation, tmp_path / "run.ckpt")
    loaded = load_checkpoint(tmp_path / "run.ckpt")
    assert loaded.run(6) == simulation.run(6)
    assert timeline(loaded.result()) == [("Work", 1, 5, 6, "done")]
