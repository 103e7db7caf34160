"""A tiling takes less memory than other agents, and must behave as they do."""

from functools import partial

import pytest

from evsim import EXCLUSIVE, HERE, WAIT, Agent, Interaction, Model, Row, Simulation, Torus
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
