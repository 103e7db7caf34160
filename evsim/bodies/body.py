"""Bodies: agents that take up room, and that only the environment moves."""

from __future__ import annotations

from collections.abc import Collection
from math import hypot, inf, remainder, tau
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from evsim.bodies.base import XY, InEnvironment
from evsim.bodies.geometry import Vector
from evsim.bodies.motion.active import ActiveInfluence, Feedback
from evsim.bodies.motion.physics import Physics
from evsim.bodies.motion.table import FLAGS, LIMITS
from evsim.bodies.sight.frustums import Classification, Frustum
from evsim.bodies.sight.perception import Percept, classify, perceive
from evsim.bodies.sight.senses import SENSES, as_switch
from evsim.engine.processes.linear import Linear
from evsim.engine.time.ticks import TICKS_AS_FLOAT
from evsim.model import checks
from evsim.model.agent import Agent, built_in
from evsim.model.errors import ModelError

# What cannot change once a body is in the world.
CONSTANT = frozenset(("radius", "length", "width", "height", "z", "heading", *FLAGS))
CHANGEABLE = (*LIMITS, "drag", "tags", *SENSES)
_WATCHED = CONSTANT | {*CHANGEABLE}
_REPORTED = {
    "speed": "Its limit is max_speed, and Move(velocity) asks for one.",
    "velocity": "Move(velocity) asks for one.",
    "feedback": "It tells of the latest influence.",
}


class Body(InEnvironment, Agent):
    """An agent with bounds and limits, whose place is defined at every instant.

    Its footprint is a `length` × `width` rectangle along its heading, grown by `radius`: by
    default a disc of 0.25 m. It stands from `z` to `z + height`. A limit of None is no limit.
    A force of `drag` newtons moves it at 1 m/s. A `fixed` body never moves, one that is not `solid`
    passes through other bodies, and one that `flies` may leave the floor.

    Its `frustum` is at its eye, `eye_height` above its feet: by default 0.93 of its height. It
    perceives what passes all its `filters` and, with `occlusion`, is not hidden.
    """

    radius: float = None  # type: ignore[assignment]  # Chosen when it is spawned.
    length: float = 0.0
    width: float = 0.0
    height: float = 1.8
    max_speed: float | None = None
    max_acceleration: float | None = None
    max_turn: float | None = None
    max_turn_acceleration: float | None = None
    drag: float = 1.0
    tags: Collection[str] = ()
    fixed: bool = False
    solid: bool = True
    flies: bool = False
    frustum: Frustum | None = None
    eye_height: float | None = None
    filters: Any = ()
    occlusion: bool = False

    _evsim_physics: ClassVar[Physics]
    _evsim_pedestrian: ClassVar[bool] = False
    _evsim_row = -1  # In the table, while it is in the world.
    _evsim_influence: ActiveInfluence | None = None  # Its latest influence.
    # Before it is in the world, and after.
    _evsim_z = 0.0
    _evsim_heading = 0.0

    if TYPE_CHECKING:
        z: float
    else:
        __annotations__["z"] = "float"
        x = built_in("x", lambda body: _coordinate(body, 0))
        y = built_in("y", lambda body: _coordinate(body, 1))
        z = property(lambda body: _read_z(body), lambda body, z: setattr(body, "_evsim_z", z))
        heading = property(
            lambda body: _read_heading(body), lambda body, to: setattr(body, "_evsim_heading", to)
        )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("z", "heading"):  # A default, even a mixin's, would hide the property.
            if not isinstance(default := getattr(cls, name), property):
                setattr(cls, f"_evsim_{name}", default)
                setattr(cls, name, vars(Body)[name])
        fields = checks.annotated(cls)
        for name, advice in _REPORTED.items():
            if name in fields or not isinstance(getattr(cls, name), property):
                raise ModelError(
                    f"{cls.__name__}.{name} is built in to a Body and cannot be declared. Give "
                    f"the field another name. {advice}"
                )
        for name in _WATCHED - {"z", "heading"}:
            if isinstance(getattr(cls, name), property | Linear):
                raise ModelError(
                    f"{cls.__name__}.{name} must be a plain value, as the environment has to know "
                    "when it changes."
                )

    @property
    def velocity(self) -> Vector:
        """In m/s. At the instant of a reaction it is still the one that brought the body there."""
        if self._evsim_row < 0:
            return 0.0, 0.0, 0.0
        return (*self._evsim_physics.table.velocity[self._evsim_row].tolist(),)

    @property
    def speed(self) -> float:
        """The length of `velocity`."""
        return hypot(*self.velocity)

    @property
    def feedback(self) -> Feedback | None:
        """What has come of its latest influence, so far or in all. None before its first."""
        return None if self._evsim_influence is None else self._evsim_influence.feedback()

    def perceive(
        self, *filters: Any, frustum: Frustum | None = None, occlusion: bool | None = None
    ) -> list[Percept]:
        """The other bodies in its frustum now, nearest first and then by id.

        A filter is a tag, a family or a function of a percept, and these add to the body's own.
        `frustum` and `occlusion` take the place of its own.
        """
        return perceive(self, filters, frustum, occlusion)

    def classify(self, other: Body, frustum: Frustum | None = None) -> Classification:
        """Whether a body is "outside", "inside", "partly inside" or "enclosing" its frustum."""
        if not isinstance(other, Body):
            raise ModelError(f"Only a Body can be classified, and {other!r} is not one.")
        return classify(self, other, frustum)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _REPORTED:
            raise ModelError(f"{self!r}.{name} cannot be set. {_REPORTED[name]}")
        if name not in _WATCHED or self._evsim_row < 0:
            return object.__setattr__(self, name, value)
        if name in CONSTANT:
            raise cannot_change(self, name)
        value = checked(type(self), name, value)
        if name == "tags" or name in SENSES:
            return object.__setattr__(self, name, value)
        physics = self._evsim_physics
        physics.world._evsim.clock.check_writable(f"change a body's {name}")
        object.__setattr__(self, name, value)
        if name in LIMITS:
            getattr(physics.table, name)[self._evsim_row] = inf if value is None else value
        physics.influences.add_up(self)

    @classmethod
    def _evsim_admit(cls, physics: Physics, x: float, y: float, values: dict[str, Any]) -> XY:
        values.setdefault("z", cls._evsim_z)
        values.setdefault("heading", cls._evsim_heading)
        for name in ("length", "width", "height", "z", "heading", *CHANGEABLE, *FLAGS):
            values[name] = checked(cls, name, values[name])
        boxy = values["length"] > 0 and values["width"] > 0
        if values["radius"] is None:
            values["radius"] = 0.0 if boxy else 0.25
        check = checks.non_negative if boxy else checks.positive
        values["radius"] = check(values["radius"], f"{cls.__name__}.radius")
        return x, y


def _coordinate(body: Body, axis: int) -> float:
    if (row := body._evsim_row) < 0:
        return float(body._evsim.y if axis else body._evsim.x)
    # Speed: the same sum as Kinematics.positions, without the arrays.
    table = (physics := body._evsim_physics).table
    elapsed = (physics.tick - table.since.item(row)) / TICKS_AS_FLOAT
    return table.position.item(row, axis) + table.velocity.item(row, axis) * elapsed


def _read_z(body: Body) -> float:
    if body._evsim_row < 0:
        return body._evsim_z
    if body._evsim_physics.uneven and any(body.velocity):  # Speed: at rest, no ground is needed.
        return body._evsim_physics.positions(np.array([body._evsim_row])).item(2)
    return _coordinate(body, 2)


def _read_heading(body: Body) -> float:
    row = body._evsim_row
    return body._evsim_heading if row < 0 else remainder(body._evsim_physics.headings(row), tau)


def perceived(source: Body, world: Any) -> list[Any]:
    """The bodies that `source` perceives. `Row(..., within=perceived)` has those in reach."""
    if not isinstance(source, Body):
        raise ModelError(f"Only a Body perceives, and {source!r} is not one.")
    return [percept.body for percept in source.perceive()]


def row_of(body: Body) -> int:
    """In the physics' table, or -1 once it has been removed."""
    return body._evsim_row


def cannot_change(body: Body, name: str) -> ModelError:
    advice = "Give it to world.spawn."
    if name in ("z", "heading"):
        advice = "Give it to world.spawn, or emit an influence such as Move(velocity, turn)."
    return ModelError(f"{body!r}.{name} cannot be changed. {advice}")


def checked(cls: type, name: str, value: Any) -> Any:
    """The value of one of a body's own fields."""
    what = f"{cls.__name__}.{name}"
    if name in SENSES:
        return SENSES[name](value, what)
    if name == "tags":
        tags = (value,) if isinstance(value, str) else value
        if not (isinstance(tags, Collection) and all(isinstance(tag, str) for tag in tags)):
            raise ModelError(f"{what} must be a collection of text, not {value!r}.")
        return tags
    if name in FLAGS:
        return as_switch(value, what)
    if name in LIMITS:
        return None if value is None or value == inf else checks.non_negative(value, what)
    if name in ("length", "width"):
        return checks.non_negative(value, what)
    return (checks.number if name in ("z", "heading") else checks.positive)(value, what)
