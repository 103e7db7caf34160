"""What the defaults cost, in counts of calls, and that the short cuts change nothing."""

import copy
import gc
import pickle
import random
import sys
import weakref

import pytest

from evsim import Model, Row, Simulation, Update
from evsim.engine.processes.updates import in_tie_order
from evsim.engine.randomness.keys import bits, tie_order
from tests.counting import calls_made
from tests.tiny import ENGINES, A, B, act, simulate


def spawning(count):
    return lambda world: [world.spawn(A) for _ in range(count)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_with_nothing_to_sample_does_not_stop_and_has_the_same_times(engine):
    def run(measures):
        simulation = simulate(
            [Row(A, act("Go", 7))], A, measures=measures, engine=engine, every=0.1
        )
        return simulation.run(3.33), simulation.run(50)

    for bare, sampled in zip(run(None), run({"now": lambda world: world.now}), strict=True):
        assert bare.series == {"time": sampled.series["now"]}
        assert list(bare.trace) == list(sampled.trace)
    short, long = (simulate([], A, engine=engine) for _ in "ab")
    short.run(0), long.run(0)
    assert calls_made(long.run, 10_000) < 2 * calls_made(short.run, 10)


def test_a_failed_run_with_nothing_to_sample_has_the_times_that_it_reached():
    simulation = simulate([Row(A, act("Go", 2.5, effect=lambda s, t, w: 1 / (w.now > 3)))], A)
    with pytest.raises(ZeroDivisionError):
        simulation.run(9)
    assert simulation.result().series == {"time": [0, 1, 2]}
    assert simulation.run(4).series == {"time": [0, 1, 2, 3, 4]}


def test_a_sample_costs_the_same_however_many_rows_there_are():
    def cost(rows):
        matrix = [Row(B, act(f"Go{number}")) for number in range(rows)]
        simulation = simulate(matrix, measures={"m": lambda world: world.ledger.waits("Go0").mean})
        simulation.run(0)
        return calls_made(simulation.run, 200) - calls_made(simulation.run, 300)

    assert cost(30) == pytest.approx(cost(1), rel=0.05)


def test_a_result_copies_its_series_only_when_they_are_read():
    simulation = simulate([], A, measures={"now": lambda world: world.now})
    early = [simulation.run(1.5) for _ in range(4)]
    simulation.run(500)
    before = sys.getallocatedblocks()
    late = [simulation.run(50_000) for _ in range(20)]
    assert sys.getallocatedblocks() - before < 100_000  # One float for each sample.
    assert not isinstance(vars(late[0])["series"], dict)
    early[0].series["now"].clear()
    assert early[0].series["now"] == []
    for result in (early[1], copy.deepcopy(early[2]), pickle.loads(pickle.dumps(early[3]))):
        assert result.series == {"time": [0, 1, 1.5], "now": [0, 1, 1.5]}
    assert late[0].series["now"] == [*range(50_001)]


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("for_one", [False, True])
def test_rows_that_came_and_went_cost_no_more_calls(by_name, for_one):
    def give(world, agent):
        row, who = Row(A, act("Errand")), agent if for_one else None
        world.add_row(row, who)
        world.after(0.5, lambda world: world.remove_row("Errand" if by_name else row, who))

    def cost(errands):
        simulation = simulate([], lambda world: world.every(1, give, world.spawn(A)))
        calls = calls_made(simulation.run, errands)
        assert simulation.result().interactions == errands
        return calls

    assert cost(100) < 5.5 * cost(20)


def test_an_update_is_one_call_for_each_agent():
    def cost(agents):
        update = Update(A, lambda agent, world: None)
        return calls_made(Simulation(Model([], spawning(agents), updates=[update])).run, 10)

    assert cost(200) - cost(100) == pytest.approx(10 * 100, abs=20)


@pytest.mark.parametrize("count", [0, 5, 300])
def test_updates_go_in_the_order_of_ties(count):
    draw = random.Random(count)
    keys = [bits(draw.getrandbits(64)) for _ in range(count)]
    for tick in (~0, ~draw.getrandbits(63)):
        found = [keys[place] for place in in_tie_order(keys, tick)]
        assert found == sorted(keys, key=lambda key: tie_order(key, tick))


@pytest.fixture
def usual_collector():
    before = gc.get_threshold()
    gc.set_threshold(700, 10, 10)
    yield
    gc.set_threshold(*before)


def test_the_collector_follows_the_population_and_is_left_as_it_was(usual_collector):
    seen, callbacks = [], [*gc.callbacks]

    def grow(world):
        spawning(3000)(world)
        seen.append(gc.get_threshold()[0])
        raise ValueError

    simulation = Simulation(Model([], lambda world: world.at(1, grow)))
    assert gc.get_threshold() == (700, 10, 10)
    with pytest.raises(ValueError):
        simulation.run(2)
    assert seen[0] > 3000
    assert gc.get_threshold() == (700, 10, 10) and gc.callbacks == callbacks


def test_a_models_own_choice_for_the_collector_stands(usual_collector):
    simulation = simulate([], spawning(1000), lambda w: w.at(1, lambda w: gc.set_threshold(123)))
    simulation.run(2)
    assert gc.get_threshold()[0] == 123


def test_a_models_cycles_are_freed_during_a_run(usual_collector):
    class Cycle:
        pass

    alive, most = weakref.WeakSet(), []

    def litter(agent, world):
        cycle = Cycle()
        cycle.own = cycle
        alive.add(cycle)

    measures = {"alive": lambda world: most.append(len(alive))}
    Simulation(Model([], spawning(1000), measures=measures, updates=[Update(A, litter)])).run(50)
    assert 0 < max(most) < 5000
