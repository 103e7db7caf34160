"""From the influences on some bodies, through the laws, to their new motion."""

from collections.abc import Callable, Iterable, Sequence
from math import tau
from typing import Any

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows, where
from evsim.bodies.geometry import planar_view
from evsim.bodies.motion.kinematics import Kinematics
from evsim.engine.time.ticks import TICKS_AS_FLOAT, to_time
from evsim.model import checks
from evsim.model.errors import ModelError

_MOST_RETRIES = 3  # Of a reaction that keeps drawing in more bodies. Then everybody reacts.


def name_of(law: Any) -> str:
    return getattr(law, "__name__", type(law).__name__)


class BuiltInLaw:
    """Its results need no check, and it leaves alone a body at rest with no influence on it."""


def is_built_in(law: Any) -> bool:
    """A modeller's subclass with a `__call__` of its own is not."""
    return isinstance(law, BuiltInLaw) and law.__call__.__module__.startswith("evsim.bodies.")  # type: ignore[operator]


def checked_laws(laws: Any, argument: str, usual: str) -> tuple[Any, ...]:
    if not isinstance(laws, Sequence):
        raise ModelError(f"laws must be a list, such as [my_law, {usual}], not {laws!r}.")
    for law in laws:
        if isinstance(law, type):
            raise ModelError(f"laws takes instances: write {law.__name__}().")
        checks.function(law, argument, "A law")
    return tuple(laws)


def apply_checked(law: Any, reaction: Any, **shapes: tuple[int, ...]) -> None:
    """Call a law, and see that it leaves these fields as finite arrays of these shapes."""
    name = name_of(law)
    if law(reaction) is not None:
        raise ModelError(
            f"The law {name} must change the {' or the '.join(shapes)} that it is given, "
            "and return nothing."
        )
    for field, shape in shapes.items():
        value = np.array(getattr(reaction, field), float, order="C")
        if value.shape != shape:
            raise ModelError(f"The law {name} gave {field} the shape {value.shape}, not {shape}.")
        if not np.isfinite(value).all():
            body = reaction.bodies[np.nonzero(~np.isfinite(value))[0][0]]
            raise ModelError(f"The law {name} gave {body!r} a {field} that is not finite.")
        setattr(reaction, field, value)


class Reaction:
    """The bodies that are reacting, as arrays with a row for each.

    A law changes `velocity` (x, y, z) and `turn`, which begin as the sum of the influences. They
    hold from `time` for at most `span` seconds. `position`, `heading` and `previous`, the velocity
    until now, are for reading.
    """

    def __init__(self, physics: Kinematics, rows: Rows, everybody: bool) -> None:
        table = physics.table
        self._physics, self._rows = physics, rows
        self._everybody = everybody  # Every body that the laws move is in it.
        self._missing: list[Rows] = []  # Others that must react too. The laws are then run again.
        self.time = to_time(physics.tick)
        self.span = (physics.next_step - physics.tick) / TICKS_AS_FLOAT
        self.position: Floats = table.position.take(rows, axis=0)
        self.heading: Floats = table.heading[rows]
        self.previous: Floats = table.velocity.take(rows, axis=0)
        for fact in (self.position, self.heading, self.previous):  # Later laws rely on them.
            fact.flags.writeable = False
        self.velocity: Floats = table.wanted_velocity.take(rows, axis=0)
        self.turn: Floats = table.wanted_turn[rows]
        self._limited: Flags = np.zeros(len(rows), bool)
        self._restraints: list[Callable[[Reaction], None]] = []  # Of parts, for `Collisions`.
        self._blocked: list[tuple[Rows, Any]] = []  # Rows, and what each ran into.
        self._nearby: Any = None  # What one law has found, and a later one may use.

    @property
    def _elapsed(self) -> Floats:
        """Since each last reacted, but at most one step: what an acceleration is counted over."""
        physics = self._physics
        since = np.maximum(physics.table.reacted[self._rows], physics.tick - physics.step)
        return (physics.tick - since) / TICKS_AS_FLOAT  # type: ignore[no-any-return]

    @property
    def bodies(self) -> list[Any]:
        """The bodies themselves, in the order of the arrays."""
        return self._physics.table.body[self._rows].tolist()  # type: ignore[no-any-return]


def apply_laws(
    physics: Kinematics, parts: Iterable[Any], rows: Rows, everybody: bool
) -> tuple[Rows, Floats, Floats]:
    """Gives all the rows that had to react, with their velocities and rates of turn."""
    table, tries = physics.table, 0
    while True:
        physics.rebase(rows)
        reaction = Reaction(physics, rows, everybody)
        for part in parts:
            part.steer(reaction)
        _face(reaction)
        for law in physics.space.laws:
            if is_built_in(law):
                law(reaction)
            else:
                apply_checked(law, reaction, velocity=(len(rows), 3), turn=(len(rows),))
        if not reaction._missing:
            break
        rows, tries = np.unique(np.concatenate([rows, *reaction._missing])), tries + 1
        if tries > _MOST_RETRIES:
            rows, everybody = np.flatnonzero(table.live & ~table.fixed & ~table.on_road), True
    table.limited[rows[reaction._limited]] = physics.tick
    for held, obstacles in reaction._blocked:
        table.blocked[held], table.obstacle[held] = physics.tick, obstacles
    if not physics.spatial:
        reaction.velocity[:, 2] = 0.0
    return rows, reaction.velocity, reaction.turn


def _face(reaction: Reaction) -> None:
    """Turn those that face their way toward it."""
    physics, rows, way = reaction._physics, reaction._rows, planar_view(reaction.velocity)
    which: Any = where(physics.table.faces[rows] & (way != 0))
    if not len(which):
        return
    if len(which) == len(rows):  # Speed: a slice copies nothing.
        which = slice(None)
    way = way[which]
    angle = (np.arctan2(way.imag, way.real) - reaction.heading[which] + tau / 2) % tau - tau / 2
    left = np.maximum(abs(angle), 1e-300)
    # No faster than lets it stop there.
    most = np.sqrt(physics.table.max_turn_acceleration[rows[which]] * left)
    rate = np.minimum(left / (physics.space.refresh / physics.steps), most)
    reaction.turn[which] += np.sign(angle) * rate * (left > 1e-9)
