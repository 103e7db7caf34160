"""Loads turn up in a yard, and each needs two carriers to take it to the depot.

An interaction has one source, so the load is the source and its carriers are the targets, as
Mathieu and Picault's IODA paper suggests. The paper gives only that idea; the rest is ours.

Carriers walk to the oldest load, so that they never stand one by each for ever. They are always
on the move, and hardly ever free at the same instant, so a load with enough of them in reach
reserves each as its step ends. With `when_busy=skip` it cannot, and the event engine delivers
next to nothing. The naive engine lets a carrier take several loads at once, and walk on meanwhile.
The single engine lets a carrier who walks to a load hold it, so that it can seldom leave.
"""

from math import pi
from typing import Literal

from evsim import (
    EXCLUSIVE,
    Agent,
    Best,
    Box,
    Interaction,
    Look,
    Model,
    ModelError,
    Row,
    World,
    check_parameters,
)
from evsim.library import Approach, Wander

UNTIL = 1000
LYING, CARRIED = Look("orange", "square", 0.9, "lying"), Look("red", "square", 0.9, "carried")


class Depot(Agent):
    delivered: int = 0
    delay: float = 0.0  # Summed over the loads, from turning up to arriving.


class Load(Agent):
    idle = 0.5
    depot: Depot
    since: float = 0.0
    lifted: bool = False
    arrives: float = 0.0


class Carrier(Agent):
    def advance(self, distance: float, world: World) -> None:
        world.forward(self, distance)


def pace(source: Carrier, target: Load | None, world: World) -> float:
    return world.random.uniform(0.5, 1.0)


def age(source: Carrier, target: Load, world: World) -> float:
    return world.now - target.since


class Fetch(Approach):
    gap = 0.8

    def trigger(self, source: Carrier, target: Load, world: World) -> bool:
        return not target.lifted


class BeCarried(Interaction):
    occupancy = EXCLUSIVE
    speed: float = 1.0

    def duration(self, source: Load, target: tuple[Carrier, ...], world: World) -> float:
        return world.distance(source, source.depot) / self.speed

    def begin(self, source: Load, target: tuple[Carrier, ...], world: World) -> None:
        source.lifted, source.arrives = True, world.now + world.current.duration

    def effect(self, source: Load, target: tuple[Carrier, ...], world: World) -> None:
        depot = source.depot
        for carrier in target:
            world.move(carrier, depot.x + carrier.x - source.x, depot.y + carrier.y - source.y)
        world.move(source, depot.x, depot.y)
        depot.delivered += 1
        depot.delay += source.arrives - source.since
        world.remove(source)


def delay(world: World) -> float | None:
    (depot,) = world.agents(Depot)
    return depot.delay / depot.delivered if depot.delivered else None


def model(
    carriers: int = 10,
    crew: int = 2,
    rate: float = 0.1,
    speed: float = 1.0,
    side: float = 24.0,
    when_busy: Literal["skip", "wait"] = "wait",
) -> Model:
    check_parameters(model, locals(), positive="rate speed side")
    if crew < 2:
        raise ModelError(f"crew must be 2 or more, not {crew}.")

    def somewhere(world: World) -> tuple[float, float]:
        return world.random.uniform(0, side), world.random.uniform(0, side)

    def turn_up(world: World, depot: Depot) -> None:
        world.spawn(Load, at=somewhere(world), depot=depot, since=world.now)
        world.after(world.random.exponential(1 / rate), turn_up, depot)

    def setup(world: World) -> None:
        depot = world.spawn(Depot, at=(side / 2, side / 2))
        for _ in range(carriers):
            world.spawn(Carrier, at=somewhere(world), heading=world.random.uniform(-pi, pi))
        turn_up(world, depot)

    return Model(
        matrix=[
            Row(Load, BeCarried(speed=speed), Carrier, within=1.5, when_busy=when_busy, count=crew),
            Row(Carrier, Fetch(duration=pace), Load, priority=1, choose=Best(age)),
            Row(Carrier, Wander(duration=pace, turn=1.0)),
        ],
        setup=setup,
        space=Box(side, side),
        measures={
            "lying": lambda world: sum(not load.lifted for load in world.agents(Load)),
            "delivered": lambda world: world.agents(Depot)[0].delivered,
            "delay": delay,
        },
        looks={
            Depot: Look("#3d4653", "star", 2.0),
            Load: lambda load, world: CARRIED if load.lifted else LYING,
            Carrier: Look("blue", "arrow", 0.8),
        },
    )
