"""Weed, minnows and pike in a pond, read from the two files of an IODA NetLogo model.

The files beside this one hold the interactions and the matrix; this one holds the primitives.
With `timed=false` every interaction takes one tick, as in NetLogo. Otherwise each takes its own
time, a pike cuts short what its prey is doing, and a minnow waits a little for a mate.

A minnow on a patch of tall weed is hidden from pike. A pike spawns only far from other pike.
"""

from collections.abc import Callable
from math import pi
from pathlib import Path
from typing import Any

from evsim import (
    HERE,
    INTERRUPT,
    WAIT,
    Agent,
    Look,
    Model,
    Torus,
    World,
    check_parameters,
    load_ioda,
)

UNTIL = 200
FOLDER = Path(__file__).parent
MEANS = {"Graze": 1.5, "Gulp": 0.3, "Stalk": 0.7, "Dart": 0.6, "Spawn": 2.0, "Drift": 1.0}


class Patch(Agent):
    weed: float = 1.0
    growth: float = 0.04

    def lush(self) -> bool:
        return self.weed >= 1

    def edible(self) -> bool:
        return self.weed >= 0.4

    def grow(self) -> None:
        self.weed = min(self.weed + self.growth, 1.0)

    def wither(self) -> None:
        self.weed = 0.0


class Fish(Agent):
    """What the two breeds share. It is no breed itself, so it has no rows."""

    energy: float = 10.0
    upkeep: float = 0.5
    speed: float = 1.0

    def hungry(self) -> bool:
        return self.energy < 20

    def well_fed(self) -> bool:
        return self.energy >= 18

    def starving(self) -> bool:
        return self.energy < 4

    def spent(self) -> bool:
        return self.energy <= 0

    def nearness(self, other: Agent, world: World) -> float:
        return -world.distance(self, other)

    def burn(self) -> None:
        self.energy -= self.upkeep

    def die(self, world: World) -> None:
        world.remove(self)

    def swim(self, world: World) -> None:
        self.heading += world.random.uniform(-1, 1)
        world.forward(self, self.speed)

    def approach(self, other: Agent, world: World) -> None:
        self.heading = world.bearing(self, other)
        world.forward(self, min(self.speed, world.distance(self, other)))

    def retreat(self, other: Agent, world: World) -> None:
        self.heading = world.bearing(other, self)
        world.forward(self, self.speed)

    def lay_egg(self, world: World) -> None:
        self.energy /= 2
        world.spawn(type(self), at=self, energy=self.energy, heading=world.random.uniform(-pi, pi))


class Minnow(Fish):
    crowded = False

    def hidden(self, world: World) -> bool:
        return any(patch.weed >= 0.8 for patch in world.near(self, Patch, HERE))

    def feed(self, patch: Patch) -> None:
        self.energy += 5 * patch.weed


class Pike(Fish):
    upkeep: float = 0.25
    speed: float = 1.2

    def crowded(self, world: World) -> bool:
        return bool(world.near(self, Pike, 7.0))

    def feed(self) -> None:
        self.energy += 3


def about(mean: float) -> Callable[[Any, Any, World], float]:
    return lambda source, target, world: world.random.uniform(0.5 * mean, 1.5 * mean)


def patch_look(patch: Patch, world: World) -> Look:
    if patch.weed >= 0.8:
        return Look("#5f9e6e", "cell", label="tall weed")
    if patch.edible():
        return Look("#a9cfb0", "cell", label="short weed")
    return Look("#dcebf2", "cell", label="open water")


def model(
    side: int = 20, minnows: int = 60, pikes: int = 4, growth: float = 0.04, timed: bool = True
) -> Model:
    check_parameters(model, locals(), positive="side")

    def setup(world: World) -> None:
        random = world.random
        for patch in world.tile(Patch):
            patch.weed, patch.growth = random.random(), growth
        for family in [Minnow] * minnows + [Pike] * pikes:
            at = (random.uniform(0, side), random.uniform(0, side))
            world.spawn(family, at, heading=random.uniform(-pi, pi), energy=random.uniform(5, 15))

    timing: dict[str, Any] = {
        "durations": {name: about(mean) for name, mean in MEANS.items()},
        "when_busy": {"Gulp": INTERRUPT, "Spawn": WAIT},
        "patience": {"Spawn": 1.0},
        "interruptible": ["Graze", "Spawn", "Drift"],
    }
    pond = load_ioda(
        FOLDER / "ecosystem_interactions.txt",
        FOLDER / "ecosystem_matrix.txt",
        [Patch, Minnow, Pike],
        **(timing if timed else {}),
    )
    return Model(
        matrix=pond.rows,
        updates=pond.updates,
        setup=setup,
        space=Torus(side, side),
        measures={
            "minnows": lambda world: world.count(Minnow),
            "pikes": lambda world: world.count(Pike),
            "weed": lambda world: float(world.values(Patch, "weed").mean()),
        },
        looks={
            Patch: patch_look,
            Minnow: Look("#1f4e9c", "arrow", 0.5),
            Pike: Look("#c2410c", "arrow", 1.0),
        },
    )
