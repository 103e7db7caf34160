"""Sheep flee a wolf: experiment 2 of Kubera, Mathieu and Picault (2008).

Any number of sheep can flee one wolf, so an empty halo forms round it. The `single` engine holds
every target, so at most one sheep flees in a step and the halo never forms.

`halo` is the share of the sheep within 5 of the wolf, over the share of the area that this disc
covers: 1 if sheep ignore the wolf, and 0 if none is near. The paper shows only a picture; the
measure is ours. Fleeing cannot be interrupted.
"""

from math import pi
from typing import Literal

from evsim import PARALLEL, Agent, Look, Model, ModelError, Row, World, check_parameters
from evsim.scenarios import sheep as pasture
from evsim.scenarios.sheep import Jittered, Sheep, timing

UNTIL = 300
HALO = 5.0


class Wolf(Agent):
    pass


class Prowl(Jittered):
    def effect(self, source: Wolf, target: None, world: World) -> None:
        source.heading += world.random.uniform(-pi, pi)
        world.forward(source, 1.0)


class Flee(Jittered):
    occupancy = PARALLEL
    cost: float = 2.0

    def effect(self, source: Sheep, target: Wolf, world: World) -> None:
        source.heading = world.bearing(target, source)
        world.forward(source, 1.0)
        source.energy -= self.cost


def model(
    side: int = 33,
    sheep: int = 70,
    jitter: float = 0.0,
    when_busy: Literal["skip", "wait", "interrupt"] = "skip",
    fear: float = 10.0,
    energy: float = 30.0,
    ripe: float = 0.3,
    regrowth: int = 10,
    eat_gain: float = 7.0,
    wander_cost: float = 2.0,
    birth_cost: float = 15.0,
) -> Model:
    check_parameters(model, locals())
    if side < 2 * HALO:
        raise ModelError(f"side must be at least {2 * HALO:g}, or the halo would overlap itself.")
    flock = pasture.model(
        side, sheep, jitter, when_busy, energy, ripe, regrowth, eat_gain, wander_cost, birth_cost
    )

    def setup(world: World) -> None:
        flock.setup(world)
        world.spawn(Wolf, at=(world.random.uniform(0, side), world.random.uniform(0, side)))

    def halo(world: World) -> float:
        (wolf,) = world.agents(Wolf)
        share = len(world.near(wolf, Sheep, HALO)) / world.count(Sheep)
        return share / (pi * HALO * HALO / (side * side))

    return Model(
        matrix=[
            *flock.matrix,
            Row(Sheep, Flee(cost=wander_cost, **timing(jitter)), Wolf, priority=2.5, within=fear),
            Row(Wolf, Prowl(**timing(jitter))),
        ],
        setup=setup,
        space=flock.space,
        measures={"sheep": flock.measures["sheep"], "halo": halo},
        looks={**flock.looks, Wolf: Look("black", "arrow", size=2.0)},
    )
