"""The influences that are under way, their sum on each body, and what came of each."""

from __future__ import annotations

from dataclasses import dataclass
from math import fsum
from typing import TYPE_CHECKING, Any

from evsim.bodies.body import Body, Vector
from evsim.engine.kernel.state import OpenRecord
from evsim.engine.time.ticks import to_time

if TYPE_CHECKING:
    from evsim.bodies.influences import Influence
    from evsim.bodies.motion.physics import Physics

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


class Effort:
    """One influence on one body. Whoever emits it fills in what it adds to the body's wish."""

    def __init__(self, influence: Influence, activity: OpenRecord, body: Body) -> None:
        self.influence, self.body = influence, body
        self.activity, self.id = activity, activity.id
        self.velocity = self.force = _NOTHING
        self.turn = 0.0
        self.faces = self.arrived = False
        self.follower: Body | None = None  # It wishes to go as the body does.
        self._start = body._physics.tick
        self._from = self._pose()
        self._final: Feedback | None = None

    def _pose(self) -> tuple[float, ...]:
        body = self.body
        return body.x, body.y, body.z, float(body._physics.headings(body._row))

    def feedback(self) -> Feedback:
        if self._final is not None:
            return self._final
        physics, row = self.body._physics, self.body._row
        dx, dy, dz, turned = (b - a for a, b in zip(self._from, self._pose(), strict=True))
        blocked = physics.table.blocked.item(row) >= self._start
        return Feedback(
            self.influence.name,
            to_time(self._start),
            to_time(physics.tick),
            (dx, dy, dz),
            turned,
            physics.table.limited.item(row) >= self._start,
            blocked,
            physics.table.obstacle[row] if blocked else None,
            self.arrived,
        )

    def close(self) -> None:
        self._final = self.feedback()
        del self.activity  # A checkpoint takes every record that it meets to be open.


def _strike(lists: dict[int, list[Effort]], key: int, effort: Effort) -> None:
    lists[key].remove(effort)
    if not lists[key]:
        del lists[key]


class Efforts:
    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self.open: dict[int, Effort] = {}  # By the id of its record.
        self._group()

    def _group(self) -> None:
        self._on: dict[int, list[Effort]] = {}  # By the id of the body.
        self._following: dict[int, list[Effort]] = {}  # By the id of the follower.
        for effort in self.open.values():
            self._list(effort)

    def _list(self, effort: Effort) -> None:
        self._on.setdefault(effort.body.id, []).append(effort)
        if effort.follower is not None:
            self._following.setdefault(effort.follower.id, []).append(effort)

    def begin(self, effort: Effort) -> None:
        self.open[effort.id] = effort
        self._list(effort)
        self.add_up(effort.body)

    def end(self, effort: Effort) -> None:
        body = effort.body
        effort.influence._withdraw(effort)
        effort.close()
        del self.open[effort.id]
        _strike(self._on, body.id, effort)
        if effort.follower is not None:
            _strike(self._following, effort.follower.id, effort)
            self._set_wish(effort.follower)
        self.add_up(body)

    def drop(self, body: Body) -> None:
        """End all that is on a body or by it. A removal does not close every such record."""
        for effort in [*self._on.get(body.id, ()), *self._following.get(body.id, ()), body._effort]:
            if effort is not None and effort.id in self.open:
                self.end(effort)

    def add_up(self, body: Body) -> None:
        self._set_wish(body)
        for effort in self._on.get(body.id, ()):
            if effort.follower is not None:
                self._set_wish(effort.follower)

    def _terms(self, body: Body) -> list[Vector]:
        efforts = self._on.get(body.id, ())
        pushes = [
            (f[0] / body.drag, f[1] / body.drag, f[2] / body.drag)
            for f in (e.force for e in efforts)
        ]
        return [_NOTHING, *(effort.velocity for effort in efforts), *pushes]

    def _set_wish(self, body: Body) -> None:
        physics, row, efforts = self._physics, body._row, self._on.get(body.id, ())
        terms = self._terms(body)
        # An actor may push with each arm.
        for pushed in {push.body: None for push in self._following.get(body.id, ())}:
            if not pushed.fixed:
                terms += self._terms(pushed)
        # An exact sum, so that the order in which the influences began leaves no trace.
        physics.table.wish[row] = [*map(fsum, zip(*terms, strict=True))]
        physics.table.wish_turn[row] = fsum(effort.turn for effort in efforts)
        physics.table.faces[row] = any(effort.faces for effort in efforts)
        physics.touch(row)
