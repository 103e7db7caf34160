"""Bodies: agents that take up room, and that only the environment moves."""

from __future__ import annotations

from collections.abc import Collection
from math import hypot, inf, remainder, tau
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from evsim.bodies.motion.table import FLAGS, LIMITS
from evsim.bodies.sight.perception import Percept, classify, perceive
from evsim.bodies.sight.senses import SENSES, as_switch
from evsim.engine.processes.linear import Linear
from evsim.engine.time.ticks import TICKS_AS_FLOAT
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError

if TYPE_CHECKING:
    from evsim.bodies.motion.efforts import Effort, Feedback
    from evsim.bodies.motion.physics import Physics
    from evsim.bodies.sight.frustums import Classification, Frustum

Vector = tuple[float, float, float]

# What cannot change once a body is in the world.
SETTLED = frozenset(("radius", "length", "width", "height", "z", "heading", *FLAGS))
CHANGEABLE = (*LIMITS, "drag", "tags", *SENSES)
_WATCHED = SETTLED | {*CHANGEABLE}
_REPORTED = {
    "speed": "Its limit is max_speed, and Move(velocity) asks for one.",
    "velocity": "Move(velocity) asks for one.",
    "feedback": "It tells of the latest influence.",
}


class Body(Agent):
    """An agent with bounds and limits, whose place is defined at every instant.

    Its footprint is a `length` × `width` rectangle along its heading, grown by `radius`: by
    default a disc of 0.25 m. It stands from `z` to `z + height`. A limit of None is no limit.
    A force of `drag` newtons moves it at 1 m/s. A `fixed` body never moves, one that is not `solid`
    passes through other bodies, and one that `flies` may leave the floor.

    Its `frustum` is at its eye, `eye_height` above its feet: by default 0.93 of its height. It
    perceives what passes all its `filters` and, with `occlusion`, is not hidden.
    """

    radius: float = None  # type: ignore[assignment]  # Settled when it is spawned.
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

    _physics: ClassVar[Physics]
    _row = -1  # In the table, while it is in the world.
    _carried: ClassVar[bool] = False
    _effort: Effort | None = None  # Its latest influence.
    # Before it is in the world, and after.
    _z = 0.0
    _heading = 0.0

    if TYPE_CHECKING:
        z: float
    else:
        __annotations__["z"] = "float"
        z = property(lambda body: body._z_now(), lambda body, z: setattr(body, "_z", z))
        heading = property(
            lambda body: body._heading_now(), lambda body, to: setattr(body, "_heading", to)
        )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("z", "heading"):  # A default, even a mixin's, would hide the property.
            if not isinstance(default := getattr(cls, name), property):
                setattr(cls, f"_{name}", default)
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
        if self._row < 0:
            return 0.0, 0.0, 0.0
        return (*self._physics.table.velocity[self._row].tolist(),)

    @property
    def speed(self) -> float:
        """The length of `velocity`."""
        return hypot(*self.velocity)

    @property
    def feedback(self) -> Feedback | None:
        """What has come of its latest influence, so far or in all. None before its first."""
        return None if self._effort is None else self._effort.feedback()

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
        return classify(self, other, frustum)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _REPORTED:
            raise ModelError(f"{self!r}.{name} cannot be set. {_REPORTED[name]}")
        if name not in _WATCHED or self._row < 0:
            return object.__setattr__(self, name, value)
        if name in SETTLED:
            raise settled(self, name)
        value = checked(type(self), name, value)
        if name == "tags" or name in SENSES:
            return object.__setattr__(self, name, value)
        physics = self._physics
        physics.world._evsim.clock.check_writable(f"change a body's {name}")
        object.__setattr__(self, name, value)
        if name in LIMITS:
            getattr(physics.table, name)[self._row] = inf if value is None else value
        physics.efforts.add_up(self)

    # What the kernel and the physics ask.

    @classmethod
    def _check_space(cls, space: Any) -> None:
        if not hasattr(space, "laws"):
            raise ModelError(
                f"{cls.__name__} is a Body, so the model needs space=Environment(...), "
                f"not {space!r}."
            )

    @classmethod
    def _admit(
        cls, physics: Physics, x: float, y: float, values: dict[str, Any]
    ) -> tuple[float, float]:
        """Check a new member's fields, and complete them. Gives its place, changing nothing."""
        values.setdefault("z", cls._z)
        values.setdefault("heading", cls._heading)
        for name in ("length", "width", "height", "z", "heading", *CHANGEABLE, *FLAGS):
            values[name] = checked(cls, name, values[name])
        boxy = values["length"] > 0 and values["width"] > 0
        if values["radius"] is None:
            values["radius"] = 0.0 if boxy else 0.25
        check = checks.non_negative if boxy else checks.positive
        values["radius"] = check(values["radius"], f"{cls.__name__}.radius")
        return x, y

    def _entered(self) -> None:
        """It has been given its row."""

    def _leaving(self) -> None:
        """It is about to lose its row."""

    def _locate(self, axis: int) -> float:
        # Speed: the same sum as Physics.positions, without the arrays.
        physics, row = self._physics, self._row
        table = physics.table
        elapsed = (physics.tick - table.since.item(row)) / TICKS_AS_FLOAT
        return table.position.item(row, axis) + table.velocity.item(row, axis) * elapsed

    def _z_now(self) -> float:
        if self._row < 0:
            return self._z
        if self._physics.uneven and any(self.velocity):  # Speed: at rest, no ground is needed.
            return self._physics.positions(np.array([self._row])).item(2)
        return self._locate(2)

    def _heading_now(self) -> float:
        if self._row < 0:
            return self._heading
        return remainder(self._physics.headings(self._row), tau)


def settled(body: Body, name: str) -> ModelError:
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
