"""Influences: interactions that ask the environment for motion, for as long as they last."""

from typing import Any

from evsim.bodies.body import Body, Vector
from evsim.bodies.motion.efforts import Effort
from evsim.engine.kernel.totals import OPEN
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.interaction import Interaction


class Influence(Interaction):
    """Each parameter of an influence is a value, or a function of (source, target, world) that
    is called at the start, after `begin`."""

    _evsim_target_bounds = (0, 1)

    def _subject(self, source: Any, target: Any) -> Any:
        """The body that it acts on."""
        return source

    def _emit(self, effort: Effort, source: Any, target: Any, world: Any) -> None:
        """Fill in the effort, or hand it to a Part. On an error nothing must have changed."""
        raise NotImplementedError

    def _withdraw(self, effort: Effort) -> None:
        """The effort is ending. Its body still has its row."""

    def _read(self, name: str, source: Any, target: Any, world: Any) -> Any:
        value = getattr(self, name)
        if not callable(value):
            return value
        clock = world._evsim.clock
        before, clock.reading = clock.reading, f"{self.name}.{name}"
        try:
            return value(source, target, world)
        finally:
            clock.reading = before

    def _around_begin(self, source: Any, target: Any, world: Any) -> None:
        if not isinstance(body := self._subject(source, target), Body):
            raise ModelError(f"{self.name} acts on a Body, and {body!r} is not one.")
        self.begin(source, target, world)
        self._exert(source, target, world)

    def _exert(self, source: Any, target: Any, world: Any) -> None:
        activity, body = world._evsim.current, self._subject(source, target)
        if activity.outcome is OPEN:
            effort = Effort(self, activity, body)
            self._emit(effort, source, target, world)
            source._effort = effort
            body._physics.efforts.begin(effort)
            body._physics.keep_beating()

    def _vector(self, name: str, body: Body, *arguments: Any) -> Vector:
        value, what = self._read(name, *arguments), f"{self.name}.{name}"
        if body._carried:
            raise ModelError(f"{self.name} cannot move {body!r}, which is on a road. Use Drive.")
        if not hasattr(value, "__len__") or len(value) not in (2, 3):
            raise ModelError(f"{what} must be (x, y) or (x, y, z), not {value!r}.")
        x, y, z = (checks.number(part, f"Each part of {what}") for part in (*value, 0.0)[:3])
        return x, y, z


class Move(Influence):
    """The source tries to go at `velocity`, in m/s, and to turn at `turn`, in radians a second.

    With no `turn`, it turns toward the way that it tries to go.
    """

    velocity: Any = (0.0, 0.0)
    turn: Any = None

    def _emit(self, effort: Effort, source: Any, target: Any, world: Any) -> None:
        effort.velocity = self._vector("velocity", source, source, target, world)
        turn = self._read("turn", source, target, world)
        effort.faces = turn is None
        effort.turn = 0.0 if turn is None else checks.number(turn, f"{self.name}.turn")


class Push(Influence):
    """A `force`, in newtons, on the target, or on the source in a row with no target.

    Forces that overlap in time add up, and the body tries to go at their sum over its `drag`.
    A source that `follows` tries to go along with it.
    """

    occupancy: str | None = "parallel"
    force: Any
    follows: bool = True

    def _subject(self, source: Any, target: Any) -> Any:
        return source if target is None else target

    def _emit(self, effort: Effort, source: Any, target: Any, world: Any) -> None:
        effort.force = self._vector("force", effort.body, source, target, world)
        if self.follows and target is not None and isinstance(source, Body):
            effort.follower = source
