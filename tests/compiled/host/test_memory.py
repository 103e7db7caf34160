"""Removed agents are freed, but never while anything can reach them."""

import gc
import weakref
from functools import partial

import pytest

from evsim import WAIT, Agent, Box, Interaction, Model, Row, Simulation
from evsim.compiled import layout
from evsim.compiled.host.memory import view
from evsim.scenarios import hospital, sheep
from tests.compiled.samples import slow_except
from tests.tiny import A, B, act, both_ways, simulate


class Fly(Agent):
    mark: int = 0
    twin: "Fly | None" = None
    notes: list = []


class Keeper(Agent):
    first: Fly | None = None
    reads: int = 0


def look_back(world, fly, seen):
    world.agents(Keeper)[0].reads += fly.mark == seen == fly.id * 7 and not fly.alive


class Hatch(Interaction):
    """Two flies that point at each other are born and removed."""

    duration = 1

    def effect(self, keeper, target, world):
        one = world.spawn(Fly)
        other = world.spawn(Fly, twin=one)
        one.twin = other
        for fly in (one, other):
            fly.mark = fly.id * 7
            world.remove(fly)
        if keeper.first is None:
            keeper.first = one
        if one.id % 1000 == 1:
            world.after(5000, look_back, other, other.mark)


def size_of(simulation):
    return simulation.world._evsim.runtime.memory.size


def test_removed_agents_stay_whole_while_anything_refers_to_them():
    simulation = simulate([Row(Keeper, Hatch())], Keeper, trace=False, every=1e6, compiled=True)
    world = simulation.world
    simulation.run(10)
    held = world.spawn(Fly, mark=-1)
    noted = world.spawn(Fly, mark=-2, twin=held)
    noted.notes.append("kept")
    world.agents(Keeper)[0].first.twin.twin = noted  # Now only a removed agent leads to it.
    world.remove(held), world.remove(noted)
    del noted
    simulation.run(250_000)  # By now the timer has been compiled.
    before = size_of(simulation)
    simulation.run(400_000)
    assert size_of(simulation) == before
    (keeper,) = world.agents(Keeper)
    noted = keeper.first.twin.twin
    assert (keeper.first.mark, keeper.first.twin.mark, noted.mark, noted.notes) == (
        7,
        14,
        -2,
        ["kept"],
    )
    assert noted.twin is held and (held.mark, held.alive) == (-1, False)
    assert keeper.reads == 790


def test_timers_get_the_removed_agents_that_they_were_given():
    measures = {"reads": lambda w: w.agents(Keeper)[0].reads}
    build = partial(
        simulate, [Row(Keeper, Hatch())], Keeper, trace=False, every=1000, measures=measures
    )
    assert both_ways(build, 12_000).series["reads"][-1] == 14


@pytest.mark.parametrize(
    ("model", "until"),
    [
        (sheep.model(), 600),
        (sheep.model(jitter=0.1, when_busy="wait"), 600),
        pytest.param(hospital.model(), 6000, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("effects", slow_except(["start", "end"], "start"))
def test_memory_is_flat_through_births_and_deaths(model, until, effects):
    simulation = Simulation(model, effects=effects, every=until, compiled=True)
    simulation.run(2 * until)
    early = size_of(simulation)
    simulation.run(12 * until)
    assert size_of(simulation) < 1.1 * early


def test_long_patience_leaves_nothing_behind():
    row = Row(A, act("Use"), B, when_busy=WAIT, patience=1e7)
    simulation = simulate([row], A, A, B, trace=False, every=1e6, compiled=True)
    simulation.run(150_000)  # By then the statistics' values take all the room that they will.
    early = size_of(simulation)
    assert simulation.run(500_000).interactions == 500_000
    assert size_of(simulation) == early


def test_agents_and_traces_outlive_their_simulation_which_is_then_freed():
    simulation = Simulation(sheep.model(), trace=True, compiled=True)
    trace, agent = simulation.run(3).trace, simulation.world.agents(sheep.Sheep)[0]
    expected, memory = (trace[:], agent.energy), weakref.ref(simulation.world._evsim.runtime.memory)
    del simulation
    gc.collect()
    Simulation(sheep.model(), seed=9, trace=True, compiled=True).run(3)
    assert (trace[:], agent.energy) == expected
    del trace, agent
    for _ in range(3):
        gc.collect()
    assert memory() is None


class Cell(Agent):
    turns: int = 0


class Turn(Interaction):
    duration = 1

    def effect(self, source, target, world):
        source.turns += 1


def test_queues_that_give_their_room_back_lose_no_event():
    model = Model([Row(Cell, Turn())], lambda world: world.tile(Cell), Box(600, 600))
    simulation = Simulation(model, compiled=True)
    assert simulation.run(3).interactions == 3 * 600**2
    assert set(simulation.world.values(Cell, "turns")) == {3}
    k = simulation.world._evsim.runtime.k
    ends = view(layout.Vector, view(layout.SortedQueue, k.ends).events)
    assert ends.capacity < 600**2
