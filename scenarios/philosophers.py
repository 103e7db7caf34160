"""Dijkstra's dining philosophers, who each need both the forks beside them to eat.

Eat is one row with `count=2` and WAIT. A philosopher reserves each fork as it comes free, and
forks go to the oldest waiter first, so nobody deadlocks and nobody starves.

With `one_by_one=true` a philosopher picks up the left fork, keeps it, and then waits for the right
one. They sat down together, so all get hungry together, and each takes one fork. Nothing moves
again, and the run ends with a warning that lists the cycle.

Hunger rises steadily, from 0 after a meal to 1 after `thought`, and wakes the philosopher at that
instant. The naive engine holds no fork, so neighbours eat at once and nobody ever waits.
"""

from math import cos, pi, sin

from evsim import (
    EXCLUSIVE,
    WAIT,
    Agent,
    Box,
    Interaction,
    Linear,
    Look,
    Model,
    ModelError,
    Row,
    World,
    check_parameters,
)

UNTIL = 5000
SPACING, REACH = 1.5, 2.0  # From a philosopher to a fork; the next fork is at least twice as far.
EATING = Look("green", "circle", 1.2, "eating")
HUNGRY = Look("red", "diamond", 1.2, "hungry")
THINKING = Look("sky", "circle", 1.2, "thinking")


class Fork(Agent):
    pass


class Philosopher(Agent):
    idle = None
    hunger = Linear(0.0, rate=1.0, rises_to={1.0: World.wake})
    left: Fork
    has_left: bool = False
    meals: int = 0


class Eat(Interaction):
    occupancy = EXCLUSIVE
    mean: float

    def duration(self, source: Philosopher, target: object, world: World) -> float:
        return world.random.uniform(0.5, 1.5) * self.mean

    def trigger(self, source: Philosopher, target: object, world: World) -> bool:
        return source.hunger >= 1

    def effect(self, source: Philosopher, target: object, world: World) -> None:
        source.hunger = 0.0
        source.meals += 1


class PickUp(Interaction):
    occupancy = EXCLUSIVE
    keeps = True
    duration = 1.0

    def trigger(self, source: Philosopher, target: Fork, world: World) -> bool:
        return source.hunger >= 1 and target is source.left and not source.has_left

    def effect(self, source: Philosopher, target: Fork, world: World) -> None:
        source.has_left = True


class EatWithRight(Eat):
    name = "Eat"

    def trigger(self, source: Philosopher, target: object, world: World) -> bool:
        return source.has_left and target is not source.left

    def begin(self, source: Philosopher, target: Fork, world: World) -> None:
        # Not in the effect, which a stepped engine applies when the meal has only begun.
        world.after(world.current.duration, put_down, source)


def put_down(world: World, philosopher: Philosopher) -> None:
    philosopher.has_left = False
    world.release(philosopher.left)


def is_eating(philosopher: Philosopher, world: World) -> bool:
    record = world.ledger.holder(philosopher)
    return record is not None and record.interaction == "Eat" and record.start is not None


def look(philosopher: Philosopher, world: World) -> Look:
    if is_eating(philosopher, world):
        return EATING
    return HUNGRY if philosopher.hunger >= 1 else THINKING


def model(
    philosophers: int = 5, meal: float = 3.0, thought: float = 4.0, one_by_one: bool = False
) -> Model:
    check_parameters(model, locals(), positive="meal thought")
    if philosophers < 2:
        raise ModelError(f"philosophers must be 2 or more, not {philosophers}.")
    radius = SPACING / (2 * sin(pi / (2 * philosophers)))
    centre = radius + SPACING

    def seat(place: float) -> tuple[float, float]:
        angle = 2 * pi * place / philosophers
        return centre + radius * sin(angle), centre + radius * cos(angle)

    def setup(world: World) -> None:
        for i in range(philosophers):
            fork = world.spawn(Fork, at=seat(i + 0.5))
            diner = world.spawn(Philosopher, at=seat(i), left=fork)
            world.set_rate(diner, "hunger", 1 / thought)

    both = [Row(Philosopher, Eat(mean=meal), Fork, within=REACH, when_busy=WAIT, count=2)]
    in_turn = [
        Row(Philosopher, PickUp(), Fork, within=REACH, when_busy=WAIT),
        Row(Philosopher, EatWithRight(mean=meal), Fork, within=REACH, when_busy=WAIT),
    ]
    return Model(
        matrix=in_turn if one_by_one else both,
        setup=setup,
        space=Box(2 * centre, 2 * centre),
        measures={
            "eating": lambda world: sum(is_eating(p, world) for p in world.agents(Philosopher)),
            "meals": lambda world: sum(p.meals for p in world.agents(Philosopher)),
            "fewest_meals": lambda world: min(p.meals for p in world.agents(Philosopher)),
            "wait": lambda world: world.ledger.waits("Eat").mean,
        },
        looks={Philosopher: look, Fork: Look("#3d4653", "square", 0.4)},
    )
