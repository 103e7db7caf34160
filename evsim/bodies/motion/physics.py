"""One run's bodies in motion: when they react, and who is told of it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from evsim.bodies.arrays import Floats, Rows, as_slice, some, where
from evsim.bodies.base import BaseEnvironment
from evsim.bodies.geometry import Vector
from evsim.bodies.listeners import Change, Stop
from evsim.bodies.motion.active import ActiveInfluence, ActiveInfluences
from evsim.bodies.motion.kinematics import Kinematics
from evsim.bodies.motion.reaction import Reaction, apply_laws, is_built_in
from evsim.engine.processes.timers import start_timer
from evsim.engine.read_only import read_only
from evsim.engine.time.ticks import show, to_time
from evsim.engine.world import World
from evsim.model import checks
from evsim.model.errors import ModelError, add_context
from evsim.space.grid import BY_ID


class Part:
    """Something that takes part in every reaction. `Physics.part` makes it, once in a run."""

    every_step = False  # Whether `on_refresh` is called at the steps within a refresh too.

    def __init__(self, physics: Physics) -> None:
        self.physics = physics

    @cached_property
    def table(self) -> Any:
        return self.physics.table

    def steer(self, reaction: Reaction) -> None:
        """Add to the wanted motion, before the laws. This may be repeated with more bodies."""

    def move_vehicles(self, rows: Rows, everybody: bool) -> None:
        """Call `set_motion` for these vehicles, and for any others that they affect."""

    def on_refresh(self) -> None:
        """A world process, at each refresh while any influence is open. It may call `arrive`."""

    def doors_moved(self) -> None:
        """A door has just opened or shut."""


P = TypeVar("P", bound=Part)


class Physics(Kinematics):
    """A reaction is worked out as the clock leaves an instant, so all of that instant's influences
    are joint, and no event is needed. It is the same on every engine.
    """

    def __init__(self, world: Any, space: BaseEnvironment) -> None:
        super().__init__(space)
        self.world = world
        self.influences = ActiveInfluences(self)
        self.parts: dict[type, Any] = {}
        self.listeners: dict[Stop, Callable[[Change], object]] = {}
        self._due_rows: set[int] = set()
        self._all_due = self._refresh_set = False
        self._at_rest = True  # Nothing moves, and nothing will until something is marked as due.

    @cached_property
    def _only_built_in_laws(self) -> bool:
        return all(map(is_built_in, self.space.laws))

    @cached_property
    def on_reaction(self) -> list[Callable[[Rows], None]]:
        """Told the rows that have just reacted."""
        return []

    def part(self, kind: type[P]) -> P:
        if kind not in self.parts:
            self.parts[kind] = kind(self)
        return self.parts[kind]  # type: ignore[no-any-return]

    def mark_due(self, row: int | None = None) -> None:
        """Have this body, or else every body, react once this instant is complete."""
        self._at_rest = False
        if row is None:
            self._all_due = True
        elif not self.table.fixed[row]:
            self._due_rows.add(row)

    def set_doors(self, shut: frozenset[str]) -> None:
        self.shut, self._standing = shut, self.walls.standing(shut)
        self.mark_due()
        for part in self.parts.values():
            part.doors_moved()

    # Reactions.

    def advance(self, to: int) -> None:
        while self.tick < to:
            if not self._at_rest:
                self._react(self._all_due or self.tick % self.period == 0)
            self.tick = to if self._at_rest else min(to, self.next_step)

    def _react(self, everybody: bool) -> None:
        off_road = everybody or self.at_step  # Whether all those react.
        if not (off_road or self._due_rows):
            return
        table = self.table
        rows = self._movable() if everybody else np.array(sorted(self._due_rows), np.intp)
        on_road = table.on_road[rows]
        vehicles, rows = rows[on_road], rows[~on_road]
        if off_road and not everybody:
            rows = where(table.live & ~table.fixed & ~table.on_road)
        self._due_rows, self._all_due = set(), False
        with read_only(self.world, "A law", may_draw=True):
            try:
                if off_road:
                    self._indexes[False] = self._index(False)
                parts = self.parts.values()
                if len(vehicles):
                    for part in parts:
                        part.move_vehicles(vehicles, everybody)
                if len(rows):
                    self.set_motion(*apply_laws(self, parts, rows, off_road))
            except Exception as error:
                self._fail(error, "a law")
                rows = self._movable()  # No law has checked any motion.
                self.set_motion(rows, np.zeros((len(rows), 3)), np.zeros(len(rows)))
        if everybody and self._only_built_in_laws and not self.influences.open:
            self._at_rest = not (table.velocity.any() or table.turn.any())

    def _movable(self) -> Rows:
        return where(self.table.live & ~self.table.fixed)

    def set_motion(self, rows: Rows, velocity: Floats, turn: Floats) -> None:
        table = self.table
        if some(table.since[rows] != self.tick):
            self.rebase(rows)
        changed = rows[:0]
        if self.listeners:
            turned = table.turn[rows] != turn
            changed = rows[(table.velocity[rows] != velocity).any(axis=1) | turned]
        at = as_slice(rows)
        table.velocity[at], table.turn[at], table.reacted[at] = velocity, turn, self.tick
        self._note_speeds(rows)
        for callback in self.on_reaction:
            callback(rows)
        for body in table.body[changed]:
            self.notify("moved", body)

    # What happens at each refresh while any influence is open.

    def schedule_refresh(self) -> None:
        wanted = self.parts or self.world._evsim.population.tracker is not None
        if wanted and self.influences.open and not self._refresh_set:
            self._refresh_set = True
            tick = self.next_step
            start_timer(self.world._evsim, tick, None, self.refresh, tick == self.next_refresh)

    def refresh(self, world: Any, whole: bool = True) -> None:
        self._refresh_set = False
        self.schedule_refresh()
        for part in [*self.parts.values()]:
            if whole or part.every_step:
                part.on_refresh()
        if (tracker := world._evsim.population.tracker) is not None:  # Nothing else tells it.
            for body in sorted(self.table.body[self._movable()], key=BY_ID):
                if body.alive:
                    tracker.place(body._evsim)

    def arrive(self, active: ActiveInfluence) -> None:
        """End an influence now, as done. Call it from `on_refresh`."""
        if active.id in self.influences.open:
            active.arrived = True
            self.world._evsim.finish_early(active.record)

    def notify(self, kind: str, agent: Any, at: Vector | None = None) -> None:
        if self.listeners:
            body = agent._evsim.moving
            position = at or (agent.x, agent.y, agent.z if body else 0.0)
            velocity = agent.velocity if body else (0.0, 0.0, 0.0)
            change = Change(to_time(self.tick), kind, agent, position, velocity)
            with read_only(self.world, "A listener"):
                for listener in [*self.listeners.values()]:
                    try:
                        listener(change)
                    except Exception as error:
                        self._fail(error, "a listener")

    def _fail(self, error: Exception, where: str) -> None:
        self.world._evsim.errors.fail(add_context(error, f"in {where} at time {show(self.tick)}"))


def physics_of(world: Any) -> Physics:
    if not isinstance(world, World):
        raise ModelError(f"Expected a world, such as simulation.world, not {world!r}.")
    if not isinstance(physics := world._evsim.population.motion, Physics):
        raise ModelError(
            f"The model needs space=Environment(...), not {world._evsim.matrix.model.space!r}."
        )
    return physics


def listen(world: Any, listener: Callable[[Change], object]) -> Callable[[], None]:
    """Call `listener(change)` for each change from now on. Gives a function that stops it."""
    checks.function(listener, "change", "A listener")
    listeners = physics_of(world).listeners
    listeners[stop := Stop(listeners)] = listener
    return stop
