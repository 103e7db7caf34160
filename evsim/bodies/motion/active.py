"""The influences that are under way, their sum on each body, and what came of each."""

from dataclasses import dataclass
from math import fsum
from typing import Any, Protocol

from evsim.bodies.geometry import Vector
from evsim.bodies.motion.table import Table
from evsim.engine.kernel.state import OpenRecord
from evsim.engine.time.ticks import to_time

_NOTHING: Vector = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Feedback:
    """What became of the body that an influence acted on, from `start` to `end`.

    `moved` and `turned` are the net changes, whoever caused them. `limited` says that one of its
    limits held it back, and `blocked` that it ran into something: last of all `obstacle`, which is
    None for a wall, a floor or a ceiling. `arrived` says that an influence with a goal reached it.
    """

    influence: str
    start: float
    end: float
    moved: Vector
    turned: float
    limited: bool
    blocked: bool
    obstacle: Any
    arrived: bool


class ActiveInfluence:
    """One influence on one body. Whoever emits it fills in what it adds to the wanted motion."""

    def __init__(self, influence: Any, record: OpenRecord, body: Any) -> None:
        self.influence, self.body = influence, body
        self.record, self.id = record, record.id
        self.velocity = self.force = _NOTHING
        self.turn = 0.0
        self.faces = self.arrived = False
        self.follower: Any = None  # It tries to go as the body does.
        self._start = body._evsim_physics.tick
        self._from = self._pose()
        self._final: Feedback | None = None

    def _pose(self) -> tuple[float, ...]:
        body = self.body
        return body.x, body.y, body.z, float(body._evsim_physics.headings(body._evsim_row))

    def feedback(self) -> Feedback:
        if self._final is not None:
            return self._final
        physics, row = self.body._evsim_physics, self.body._evsim_row
        dx, dy, dz, turned = (b - a for a, b in zip(self._from, self._pose(), strict=True))
        limited = physics.table.limited.item(row) >= self._start
        blocked = physics.table.blocked.item(row) >= self._start
        obstacle = physics.table.obstacle[row] if blocked else None
        name, times = self.influence.name, (to_time(self._start), to_time(physics.tick))
        return Feedback(
            name, *times, (dx, dy, dz), turned, limited, blocked, obstacle, self.arrived
        )

    def close(self) -> None:
        self._final = self.feedback()
        del self.record  # A checkpoint takes every record that it meets to be open.


def _remove(lists: dict[int, list[ActiveInfluence]], key: int, active: ActiveInfluence) -> None:
    lists[key].remove(active)
    if not lists[key]:
        del lists[key]


class _Physics(Protocol):
    table: Table

    def mark_due(self, row: int) -> None: ...


class ActiveInfluences:
    def __init__(self, physics: _Physics) -> None:
        self._physics = physics
        self.open: dict[int, ActiveInfluence] = {}  # By the id of its record.
        self._group()

    def _group(self) -> None:
        self.on: dict[int, list[ActiveInfluence]] = {}  # By the id of the body.
        self._following: dict[int, list[ActiveInfluence]] = {}  # By the id of the follower.
        for active in self.open.values():
            self._add_to_groups(active)

    def _add_to_groups(self, active: ActiveInfluence) -> None:
        self.on.setdefault(active.body.id, []).append(active)
        if active.follower is not None:
            self._following.setdefault(active.follower.id, []).append(active)

    def begin(self, active: ActiveInfluence) -> None:
        self.open[active.id] = active
        self._add_to_groups(active)
        self.add_up(active.body)

    def end(self, active: ActiveInfluence) -> None:
        body = active.body
        active.influence._evsim_withdraw(active)
        active.close()
        del self.open[active.id]
        _remove(self.on, body.id, active)
        if active.follower is not None:
            _remove(self._following, active.follower.id, active)
            self._set_wanted(active.follower)
        self.add_up(body)

    def drop(self, body: Any) -> None:
        """End all that is on a body or by it. A removal does not close every such record."""
        found = *self.on.get(body.id, ()), *self._following.get(body.id, ())
        for active in [*found, body._evsim_influence]:
            if active is not None and active.id in self.open:
                self.end(active)

    def add_up(self, body: Any) -> None:
        self._set_wanted(body)
        for active in self.on.get(body.id, ()):
            if active.follower is not None:
                self._set_wanted(active.follower)

    def _terms(self, body: Any) -> list[Vector]:
        on_it, drag = self.on.get(body.id, ()), body.drag
        pushes = [(x / drag, y / drag, z / drag) for x, y, z in (each.force for each in on_it)]
        return [_NOTHING, *(active.velocity for active in on_it), *pushes]

    def _set_wanted(self, body: Any) -> None:
        physics, row, on_it = self._physics, body._evsim_row, self.on.get(body.id, ())
        terms = self._terms(body)
        # An actor may push with each arm.
        for pushed in {push.body: None for push in self._following.get(body.id, ())}:
            if not pushed.fixed:
                terms += self._terms(pushed)
        # An exact sum, so that the order in which the influences began leaves no trace.
        physics.table.wanted_velocity[row] = [*map(fsum, zip(*terms, strict=True))]
        physics.table.wanted_turn[row] = fsum(active.turn for active in on_it)
        physics.table.faces[row] = any(active.faces for active in on_it)
        physics.mark_due(row)
