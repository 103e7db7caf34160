"""Listeners: functions that are told of changes, and cannot make any."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evsim.bodies.body import Body, Vector
from evsim.engine.read_only import read_only
from evsim.engine.time.ticks import show, to_time
from evsim.model import checks
from evsim.model.errors import ModelError, add_context

if TYPE_CHECKING:
    from evsim.bodies.motion.physics import Physics


@dataclass(frozen=True)
class Change:
    """Something that happened to `agent`, which was then at `position`.

    A body's `kind` is "appeared", "moved" (it has a new `velocity` or rate of turn, or was put
    somewhere else) or "removed". Doors, lights and fields have kinds of their own.
    """

    time: float
    kind: str
    agent: Any
    position: Vector
    velocity: Vector


def physics_of(world: Any) -> Physics:
    if not hasattr(world, "_definition"):
        raise ModelError(f"Expected a world, such as simulation.world, not {world!r}.")
    physics: Physics | None = world._definition.motion
    if physics is None:
        raise ModelError(
            f"The model needs space=Environment(...), not {world._evsim.matrix.model.space!r}."
        )
    return physics


class Stop:
    """Stops a listener. It is an object, so that a checkpoint can hold one that a model keeps."""

    def __init__(self, listeners: dict[Stop, Callable[[Change], object]]) -> None:
        self._listeners = listeners

    def __call__(self) -> None:
        self._listeners.pop(self, None)


def listen(world: Any, listener: Callable[[Change], object]) -> Callable[[], None]:
    """Call `listener(change)` for each change from now on. Gives a function that stops it."""
    checks.function(listener, "change", "A listener")
    listeners = physics_of(world).listeners
    listeners[stop := Stop(listeners)] = listener
    return stop


def tell(physics: Physics, kind: str, agent: Any, at: Vector | None = None) -> None:
    if not physics.listeners:
        return
    world, body = physics.world, isinstance(agent, Body)
    position = at or (agent.x, agent.y, agent.z if body else 0.0)
    velocity = agent.velocity if body else (0.0, 0.0, 0.0)
    change = Change(to_time(physics.tick), kind, agent, position, velocity)
    with read_only(world, "A listener"):
        for listener in [*physics.listeners.values()]:
            try:
                listener(change)
            except Exception as error:
                world._evsim.fail(add_context(error, f"in a listener at time {show(physics.tick)}"))
