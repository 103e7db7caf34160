"""A tiling takes less memory than other agents, and must behave as they do."""

from functools import partial

import pytest

from evsim import EXCLUSIVE, HERE, WAIT, Agent, Interaction, Model, Row, Simulation, Torus, Update
from evsim.scenarios import sheep
from tests.tiny import both_ways

MOVE, REMOVE, ADD, NOTHING = range(4)


class Patch(Agent):
    food: float = 1.0


class Grazer(Agent):
    eaten: float = 0.0


class Graze(Interaction):
    occupancy = EXCLUSIVE
    duration = 1
    change: int = NOTHING

    def effect(self, source, target, world):
        source.eaten += target.food + target.id
        source.heading = 6 * world.random.random()
        world.forward(source, 1.0)
        if world.now > 5 and self.change == MOVE:
            world.move(target, source.x, source.y)
        if world.now > 5 and self.change in (REMOVE, ADD):
            world.spawn(Patch, at=source, food=2.0)
        if world.now > 5 and self.change == REMOVE:
            world.remove(target)


def pasture(change, **more):
    def setup(world):
        world.tile(Patch)
        for i in range(12):
            world.spawn(Grazer, at=(i % 4, i % 3))

    rows = [Row(Grazer, Graze(change=change), Patch, within=HERE, when_busy=WAIT)]
    measures = {"eaten": lambda world: world.values(Grazer, "eaten").sum()}
    return Model(rows, setup, Torus(5, 4), measures, **more)


@pytest.mark.parametrize("change", [MOVE, REMOVE, ADD, NOTHING])
def test_cells_are_found_after_the_tiling_has_changed(change, eager_collector):
    result = both_ways(partial(Simulation, pasture(change), trace=True), 40)
    assert result.interactions > 200


def grow(patch, world):
    patch.food += world.random.random()


def test_cells_of_two_tilings_have_their_own_streams_and_ages(eager_collector):
    model = pasture(REMOVE, updates=[Update(Patch, grow, every=3)])

    def build(**options):
        simulation = Simulation(model, trace=True, **options)
        simulation.world.at(7, lambda world: world.tile(Patch))
        return simulation

    assert both_ways(build, 60).interactions > 300


def test_cells_that_are_only_grazed_take_about_a_hundred_bytes_each():
    model = sheep.model(side=400, sheep=50, regrowth=1)
    simulation = Simulation(model, compiled=True)
    assert simulation.run(5).outcomes["Eat"]["done"] > 50
    assert simulation.world._evsim.runtime.memory.size < 105 * 400**2
