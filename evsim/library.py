"""Generic interactions. They name no family, and act through the primitives that they list.

A family takes part by having those primitives, which are methods and fields:

    advance(distance, world)   Go that far along the heading.
    is_hungry(world)           Whether it wants to eat.
    digest(food, world)        Take in what `be_eaten` returned.
    is_edible(world)           Whether it can be eaten now.
    be_eaten(world)            Die, shrink or start to regrow, and return the food, a number.
    is_dying(world)            Whether its time has come.
    is_fertile(world)          Whether it can breed now.
    give_birth(mate, world)    Spawn the young. `mate` is None in a row with no target.
    stock, capacity            Floats: how much it holds, and the most that it can.

`is_edible` and `is_fertile` are prerequisites, so they must be pure. Each interaction lasts 1
unless it is given a `duration`, takes one target at most, and compiles.
"""

from math import inf, pi
from typing import Any

from evsim.engine.world import World
from evsim.model import checks
from evsim.model.interaction import EXCLUSIVE, PARALLEL, Interaction

__all__ = ["Approach", "Die", "Drop", "Eat", "Flee", "Reproduce", "Take", "Wander"]


class Wander(Interaction):
    """Turn by up to `turn` radians either way, and advance by `step`."""

    duration: Any = 1.0
    source_needs = ("advance",)
    step: float = 1.0
    turn: float = pi

    def effect(self, source: Any, target: Any, world: World) -> None:
        source.heading += world.random.uniform(-self.turn, self.turn)
        source.advance(self.step, world)


class Approach(Interaction):
    """Face the target and advance by `step`, but come no closer than `gap`: stay there."""

    duration: Any = 1.0
    occupancy = PARALLEL
    source_needs = ("advance",)
    _evsim_target_bounds = (1, 1)
    step: float = 1.0
    gap: float = 0.0

    def effect(self, source: Any, target: Any, world: World) -> None:
        way = world.distance(source, target) - self.gap
        if way > 0:
            source.heading = world.bearing(source, target)
            source.advance(min(self.step, way), world)


class Flee(Interaction):
    """Turn away from the target, or any way if it is on the same spot, and advance by `step`."""

    duration: Any = 1.0
    occupancy = PARALLEL
    source_needs = ("advance",)
    _evsim_target_bounds = (1, 1)
    step: float = 1.0

    def effect(self, source: Any, target: Any, world: World) -> None:
        if world.distance(source, target) > 0:
            source.heading = world.bearing(target, source)
        else:
            source.heading = world.random.uniform(-pi, pi)
        source.advance(self.step, world)


class Eat(Interaction):
    """A hungry source digests what an edible target yields."""

    duration: Any = 1.0
    occupancy = EXCLUSIVE
    source_needs = ("is_hungry", "digest")
    target_needs = ("is_edible", "be_eaten")
    _evsim_target_bounds = (1, 1)

    def trigger(self, source: Any, target: Any, world: World) -> bool:
        return bool(source.is_hungry(world))

    def prerequisite(self, source: Any, target: Any, world: World) -> bool:
        return bool(target.is_edible(world))

    def effect(self, source: Any, target: Any, world: World) -> None:
        source.digest(target.be_eaten(world), world)


class Die(Interaction):
    """Remove a source that is dying. As an `Update`, it does not wait for it to be free."""

    duration: Any = 1.0
    source_needs = ("is_dying",)

    def trigger(self, source: Any, target: Any, world: World) -> bool:
        return bool(source.is_dying(world))

    def effect(self, source: Any, target: Any, world: World) -> None:
        world.remove(source)


class Reproduce(Interaction):
    """A fertile source gives birth: with a fertile mate, or alone in a row with no target."""

    duration: Any = 1.0
    occupancy = EXCLUSIVE
    source_needs = ("is_fertile", "give_birth")
    target_needs = ("is_fertile",)
    _evsim_target_bounds = (0, 1)

    def prerequisite(self, source: Any, target: Any, world: World) -> bool:
        return bool(source.is_fertile(world) and (target is None or target.is_fertile(world)))

    def effect(self, source: Any, target: Any, world: World) -> None:
        source.give_birth(target, world)


class _Transfer(Interaction):
    duration: Any = 1.0
    occupancy = EXCLUSIVE
    _evsim_target_bounds = (1, 1)
    amount: float = inf

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        if self.amount != inf:  # Below zero it would run backwards, past stock and capacity.
            checks.non_negative(self.amount, f"{self.name}.amount")


class Take(_Transfer):
    """Move up to `amount` of the target's stock to the source, as far as it has room."""

    source_needs = ("stock", "capacity")
    target_needs = ("stock",)

    def prerequisite(self, source: Any, target: Any, world: World) -> bool:
        return _can_pass(target, source)

    def effect(self, source: Any, target: Any, world: World) -> None:
        _pass(target, source, self.amount)


class Drop(_Transfer):
    """Move up to `amount` of the source's stock to the target, as far as it has room."""

    source_needs = ("stock",)
    target_needs = ("stock", "capacity")

    def prerequisite(self, source: Any, target: Any, world: World) -> bool:
        return _can_pass(source, target)

    def effect(self, source: Any, target: Any, world: World) -> None:
        _pass(source, target, self.amount)


def _can_pass(giver: Any, taker: Any) -> bool:
    return bool(giver.stock > 0 and taker.stock < taker.capacity)


def _pass(giver: Any, taker: Any, most: float) -> None:
    room = taker.capacity - taker.stock
    amount = min(most, giver.stock, room)
    giver.stock -= amount
    # Adding the room could fall short by a rounding, and the taker would come back for that.
    taker.stock = taker.capacity if amount == room else taker.stock + amount
