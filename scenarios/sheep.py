"""Sheep graze, breed and starve: experiment 1 of Kubera, Mathieu and Picault (2008).

The naive engine lets a sheep breed and also act in one step; the other engines do not. Set
`jitter` to make durations unequal, and see what `when_busy` then does to breeding.

Where the paper is silent: both parents and the lamb pay for the step that follows a birth, a
lamb does nothing until its birth is over, and "within 1" is a straight-line distance.
"""

from math import pi
from typing import Literal

from evsim import (
    EXCLUSIVE,
    HERE,
    SKIP,
    Agent,
    Interaction,
    Look,
    Model,
    Row,
    Torus,
    World,
    check_parameters,
)

UNTIL = 300
RIPE, EATEN = Look("#c2e0b4", "cell", label="ripe"), Look("#f7f3e8", "cell", label="eaten")


class Parcel(Agent):
    ripe_at: float = 0.0


class Sheep(Agent):
    energy: float = 30.0


def wander(sheep: Sheep, cost: float, world: World) -> None:
    sheep.heading += world.random.uniform(-pi, pi)
    world.forward(sheep, 1.0)
    sheep.energy -= cost


class Jittered(Interaction):
    jitter: float = 0.0

    def duration(self, source: Agent, target: Agent | None, world: World) -> float:
        return world.random.uniform(1 - self.jitter, 1 + self.jitter)


def timing(jitter: float) -> dict[str, float]:
    """Keywords for a Jittered interaction. A constant duration draws no random number."""
    return {"jitter": jitter} if jitter else {"duration": 1.0}


class Die(Jittered):
    def trigger(self, source: Sheep, target: None, world: World) -> bool:
        return source.energy <= 0

    def effect(self, source: Sheep, target: None, world: World) -> None:
        world.remove(source)


class Reproduce(Jittered):
    occupancy = EXCLUSIVE
    gift: float = 15.0
    cost: float = 2.0

    def prerequisite(self, source: Sheep, target: Sheep, world: World) -> bool:
        return source.energy > 0 and target.energy > 0

    def effect(self, source: Sheep, target: Sheep, world: World) -> None:
        energy = min(source.energy, self.gift) + min(target.energy, self.gift)
        lamb = world.spawn(Sheep, at=source, energy=energy)
        source.energy -= self.gift
        target.energy -= self.gift
        for sheep in (source, target, lamb):
            wander(sheep, self.cost, world)


class Eat(Jittered):
    occupancy = EXCLUSIVE
    interruptible = True
    gain: float = 7.0
    regrowth: float = 10.0

    def prerequisite(self, source: Sheep, target: Parcel, world: World) -> bool:
        return target.ripe_at <= world.now

    def effect(self, source: Sheep, target: Parcel, world: World) -> None:
        source.energy += self.gain
        target.ripe_at = world.now + self.regrowth


class Wander(Jittered):
    interruptible = True
    cost: float = 2.0

    def effect(self, source: Sheep, target: None, world: World) -> None:
        wander(source, self.cost, world)


def grass(world: World) -> float:
    """The share of parcels that are ripe."""
    return float((world.values(Parcel, "ripe_at") <= world.now).mean())


def mean_energy(world: World) -> float | None:
    return float(world.values(Sheep, "energy").mean()) if world.count(Sheep) else None


def model(
    side: int = 33,
    sheep: int = 70,
    jitter: float = 0.0,
    when_busy: Literal["skip", "wait", "interrupt"] = "skip",
    energy: float = 30.0,
    ripe: float = 0.3,
    regrowth: int = 10,
    eat_gain: float = 7.0,
    wander_cost: float = 2.0,
    birth_cost: float = 15.0,
) -> Model:
    check_parameters(model, locals(), positive="side", shares="jitter ripe")

    def setup(world: World) -> None:
        random = world.random
        for parcel in world.tile(Parcel):
            if random.random() >= ripe and regrowth > 1:
                parcel.ripe_at = float(random.integers(1, regrowth))
        for _ in range(sheep):
            at = (random.uniform(0, side), random.uniform(0, side))
            world.spawn(Sheep, at=at, heading=random.uniform(-pi, pi), energy=energy)

    timed = timing(jitter)
    reproduce = Reproduce(gift=birth_cost, cost=wander_cost, **timed)
    eat = Eat(gain=eat_gain, regrowth=regrowth, **timed)
    return Model(
        matrix=[
            Row(Sheep, Die(**timed), priority=3),
            Row(Sheep, reproduce, Sheep, priority=2, within=1.0, when_busy=when_busy),
            Row(Sheep, eat, Parcel, priority=1, within=HERE, when_busy=SKIP),
            Row(Sheep, Wander(cost=wander_cost, **timed), priority=0),
        ],
        setup=setup,
        space=Torus(side, side),
        measures={
            "sheep": lambda world: world.count(Sheep),
            "energy": mean_energy,
            "grass": grass,
        },
        looks={
            Parcel: lambda parcel, world: RIPE if parcel.ripe_at <= world.now else EATEN,
            Sheep: Look("blue", "circle"),
        },
    )
