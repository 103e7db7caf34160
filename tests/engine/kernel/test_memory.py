"""With the trace off, nothing piles up. Objects are counted, which is exact, and not bytes."""

import gc
from collections import Counter

import pytest

from evsim import WAIT, Row, Simulation
from evsim.scenarios import hospital, sheep
from tests.tiny import A, B, act, simulate


def census():
    kinds = Counter(type(thing).__name__ for thing in gc.get_objects())
    return Counter({kind: kinds[kind] for kind in ("Activity", "State", "Timer")})


@pytest.fixture
def alive():
    """How many of the kernel's objects exist. The collector is off, so cycles would show."""
    gc.collect()
    gc.disable()
    before = census()
    yield lambda: sum((census() - before).values())
    gc.enable()


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_long_patience_leaves_nothing_behind(alive, engine):
    def patience(source, target, world):
        return world.random.uniform(1e6, 2e6)

    row = Row(A, act("Use"), B, when_busy=WAIT, patience=patience)
    simulation = simulate([row], A, A, B, trace=False, every=1e6, engine=engine)
    simulation.run(5001)
    assert simulation.world.ledger.mean_waiting(row) == 1
    assert alive() < 150


@pytest.mark.parametrize("engine", ["event", "parallel"])
def test_cancelled_timers_and_turns_leave_nothing_behind(alive, engine):
    def churn(world):
        world.after(1e6, print).cancel()
        world.interrupt(world.agents(A)[0])
        for idler in world.agents(B):
            world.remove(idler)
        world.spawn(B, idle=1e6)

    matrix = [Row(A, act("Long", 1e6)), Row(B, act("Never", trigger=lambda s, t, w: False))]
    simulation = simulate(matrix, A, lambda w: w.every(1, churn), trace=False, engine=engine)
    simulation.run(3000)
    assert alive() < 150


@pytest.mark.parametrize(("model", "until"), [(sheep.model(side=12), 400), (hospital.model(), 900)])
def test_births_and_deaths_leave_nothing_behind(alive, model, until):
    simulation = Simulation(model, every=until)
    assert simulation.run(until).interactions > 10_000
    assert alive() < 400
