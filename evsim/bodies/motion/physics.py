"""One run's bodies in motion: when they react, and their coming and going."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from evsim.bodies.body import CHANGEABLE, SETTLED, Body, checked, settled
from evsim.bodies.listeners import Change, Stop, tell
from evsim.bodies.motion.efforts import Effort, Efforts
from evsim.bodies.motion.placing import settle
from evsim.bodies.motion.reacting import apply_laws
from evsim.bodies.motion.reaction import Reaction
from evsim.bodies.motion.scene import Scene
from evsim.bodies.motion.searching import MixedGrid
from evsim.bodies.motion.table import FLAGS, LIMITS, Floats, Rows
from evsim.bodies.processes.process import check_process_become
from evsim.engine.kernel.state import AgentState, Family, MovingState, OpenRecord
from evsim.engine.time.ticks import TICKS_AS_FLOAT, period_ticks, show
from evsim.model.errors import ModelError, add_context
from evsim.space.grid import BY_ID

if TYPE_CHECKING:
    from evsim.bodies.environment import Environment


class Part:
    """Something that takes part in every reaction. `Physics.part` makes it, once in a run."""

    def __init__(self, physics: Physics) -> None:
        self.physics = physics

    def steer(self, reaction: Reaction) -> None:
        """Add to the wishes, before the laws. This may be repeated with more bodies."""

    def carry(self, rows: Rows, whole: bool) -> None:
        """Call `set_motion` for these carried bodies, and for any others that they affect."""

    def beat(self) -> None:
        """A world process, at each refresh while any influence is open. It may call `arrive`."""

    def doors_moved(self) -> None:
        """A door has just opened or shut."""


P = TypeVar("P", bound=Part)


class Physics(Scene):
    """The kernel's `Motion`.

    A reaction is worked out as the clock leaves an instant, so all of that instant's influences are
    joint, and no event is needed. It is the same on every engine.
    """

    def __init__(self, world: Any, space: Environment) -> None:
        super().__init__(space)
        self.world = world
        self.efforts = Efforts(self)
        self.parts: dict[type, Any] = {}
        self.listeners: dict[Stop, Callable[[Change], object]] = {}
        self._touched: set[int] = set()
        self._all_touched = self._beating = False
        self._asleep = True  # Nothing moves, and nothing will until something is touched.

    @cached_property
    def period(self) -> int:
        return period_ticks(self.space.refresh, "An Environment's refresh")

    @cached_property
    def _restful(self) -> bool:
        return all(hasattr(law, "_restful") for law in self.space.laws)

    @cached_property
    def taps(self) -> list[Callable[[Rows], None]]:
        """Told the rows that have just reacted."""
        return []

    def part(self, kind: type[P]) -> P:
        if kind not in self.parts:
            self.parts[kind] = kind(self)
        return self.parts[kind]  # type: ignore[no-any-return]

    @property
    def next_refresh(self) -> int:
        return self.tick - self.tick % self.period + self.period

    @property
    def span(self) -> float:
        """The seconds from now to the next refresh."""
        return (self.next_refresh - self.tick) / TICKS_AS_FLOAT

    def touch(self, row: int | None = None) -> None:
        """Have this body, or else every body, react once this instant is complete."""
        self._asleep = False
        if row is None:
            self._all_touched = True
        elif not self.table.fixed[row]:
            self._touched.add(row)

    def set_doors(self, shut: frozenset[str]) -> None:
        self.shut, self._standing = shut, self.space._walls.standing(shut)
        self.touch()
        for part in self.parts.values():
            part.doors_moved()

    # Reactions.

    def advance(self, to: int) -> None:
        while self.tick < to:
            if not self._asleep:
                self._react(self._all_touched or self.tick % self.period == 0)
            self.tick = to if self._asleep else min(to, self.next_refresh)

    def _react(self, whole: bool) -> None:
        if not (whole or self._touched):
            return
        table, clock = self.table, self.world._evsim.clock
        rows = self._movable() if whole else np.array(sorted(self._touched), np.intp)
        self._touched, self._all_touched = set(), False
        clock.reading = "A law"
        try:
            if whole:
                self._indexes[False] = self._index(False)
            carried = table.carried[rows]
            if carried.any():
                for part in self.parts.values():
                    part.carry(rows[carried], whole)
            if not carried.all():
                apply_laws(self, rows[~carried], whole)
        except Exception as error:
            self.world._evsim.fail(add_context(error, f"in a law at time {show(self.tick)}"))
            rows = self._movable()  # Nothing has vouched for any motion.
            self.set_motion(rows, np.zeros((len(rows), 3)), np.zeros(len(rows)))
        clock.reading = None
        if whole and self._restful and not self.efforts.open:
            self._asleep = not (table.velocity.any() or table.turn.any())

    def _movable(self) -> Rows:
        return np.flatnonzero(self.table.live & ~self.table.fixed)

    def anchor(self, rows: Rows) -> None:
        """Restate these bodies' motion from this instant, leaving it as it is."""
        table = self.table
        table.position[rows], table.heading[rows] = self.positions(rows), self.headings(rows)
        table.since[rows] = self.tick

    def set_motion(self, rows: Rows, velocity: Floats, turn: Floats) -> None:
        table = self.table
        if (table.since[rows] != self.tick).any():
            self.anchor(rows)
        changed = rows[:0]
        if self.listeners:
            changed = rows[
                (table.velocity[rows] != velocity).any(axis=1) | (table.turn[rows] != turn)
            ]
        table.velocity[rows], table.turn[rows], table.reacted[rows] = velocity, turn, self.tick
        self._note_speeds(rows)
        for tap in self.taps:
            tap(rows)
        for body in table.body[changed]:
            tell(self, "moved", body)

    # What happens at each refresh while any influence is open.

    def keep_beating(self) -> None:
        wanted = self.parts or self.world._definition.watcher is not None
        if wanted and self.efforts.open and not self._beating:
            self._beating = True
            self.world._timer(self.next_refresh, None, self.refresh, ())

    def refresh(self, world: Any) -> None:
        self._beating = False
        self.keep_beating()
        for part in [*self.parts.values()]:
            part.beat()
        if (watcher := world._definition.watcher) is not None:  # It hears of no other such move.
            for body in sorted(self.table.body[self._movable()], key=BY_ID):
                if body.alive:
                    watcher.place(body._evsim)

    def arrive(self, effort: Effort) -> None:
        """End an influence now, as done. Call it from `beat`."""
        if effort.id in self.efforts.open:
            effort.arrived = True
            self.world._evsim.conclude(effort.activity)

    # What the kernel calls as agents come, go and change.

    def closing(self, activity: OpenRecord) -> None:
        if effort := self.efforts.open.get(activity.id):
            self.efforts.end(effort)

    def flatten(self, cls: type, at: Any, fields: dict[str, Any]) -> Any:
        if issubclass(cls, Body):
            if isinstance(at, Body):
                fields.setdefault("z", at.z)
            elif isinstance(at, tuple | list | np.ndarray) and len(at) == 3:
                fields.setdefault("z", at[2])
                return at[:2]
        return at

    def admit(self, cls: type, x: float, y: float, values: dict[str, Any]) -> tuple[float, float]:
        if not hasattr(cls, "_takes_a_lane"):  # One on a map's edge may lie outside.
            x, y = self.space.place(x, y)
        if hasattr(cls, "_admit"):
            x, y = cls._admit(self, x, y, values)
        if issubclass(cls, Body) and not cls._carried:
            values["z"] = settle(self, cls.__name__, x, y, values, -1)
        return x, y

    def check_become(self, agent: Any, cls: type, values: dict[str, Any]) -> None:
        if getattr(agent, "_carried", None) != getattr(cls, "_carried", None):
            raise ModelError(
                f"{agent!r} cannot become a {cls.__name__}: a body stays a body, and a vehicle a "
                "vehicle. Remove it, and spawn the other in its place."
            )
        check_process_become(agent, cls, values)
        for name, value in values.items() if isinstance(agent, Body) else ():
            if name in SETTLED:
                raise settled(agent, name)
            if name in CHANGEABLE:
                checked(cls, name, value)

    def place(self, member: AgentState) -> None:
        body = member.agent
        if type(member) is MovingState or not hasattr(body, "_entered"):
            return
        if not isinstance(body, Body):
            return body._entered()  # type: ignore[no-any-return]
        x, y, loaded = member.x, member.y, body._row >= 0
        member.__class__ = MovingState
        if loaded:
            return
        table = self.table
        row = table.add()
        for name in ("radius", "height", "heading", "id", *FLAGS, *LIMITS):
            value = getattr(body, name)
            getattr(table, name)[row] = inf if value is None else value
        table.half[row] = half = complex(body.length, body.width) / 2
        table.reach[row] = abs(half) + body.radius
        table.body[row], table.live[row], table.carried[row] = body, True, body._carried
        position = x, y, body.z
        vars(body).update(_physics=self, _row=row)
        self._set_down(row, position)
        body._entered()
        tell(self, "appeared", body)

    def discard(self, member: AgentState) -> None:
        body = member.agent
        if member.alive or not hasattr(body, "_leaving"):
            return
        if not isinstance(body, Body):
            return body._leaving()  # type: ignore[no-any-return]
        tell(self, "removed", body)
        self.efforts.drop(body)
        body._leaving()
        x, y, row = member.x, member.y, body._row
        vars(body).update(_z=body.z, _heading=body.heading, _row=-1)
        member.__class__ = AgentState
        member.x, member.y = x, y
        self._unlist(row)
        self._touched.discard(row)
        self.table.discard(row)

    def put(self, member: AgentState, x: float, y: float) -> bool:
        if type(member) is not MovingState:
            return False
        body, row = member.agent, member.agent._row
        if body._carried:
            raise ModelError(f"world.move cannot move {body!r}, which is on a road.")
        z = settle(self, repr(body), x, y, {name: getattr(body, name) for name in SETTLED}, row)
        self.anchor(np.array([row]))
        self._unlist(row)
        self._set_down(row, (x, y, z))
        tell(self, "moved", body)
        return True

    def _set_down(self, row: int, position: tuple[float, float, float]) -> None:
        self.table.position[row], self.table.since[row] = position, self.tick
        self._list(row)
        self.touch(None if self.table.fixed[row] else row)  # Others may be heading there.

    def grid(self, family: Family, reach: float | None) -> MixedGrid:
        return MixedGrid(self, family, reach)
