"""Influences: interactions that ask the environment for motion, for as long as they last."""

from collections.abc import Callable
from functools import partial
from typing import Any

from evsim.bodies.base import NOT_COMPILED
from evsim.bodies.body import Body
from evsim.bodies.geometry import Vector
from evsim.bodies.motion.active import ActiveInfluence
from evsim.engine.kernel.totals import OPEN
from evsim.engine.layers import RowHooks
from evsim.engine.read_only import read_only
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.interaction import Interaction

Reader = Callable[[str], Any]  # Gives the value of a parameter, by its name.


class Influence(Interaction):
    """Each parameter of an influence is a value, or a function of (source, target, world) that
    is called at the start, after `begin`."""

    _evsim_target_bounds = (0, 1)

    def _evsim_hooks(self) -> RowHooks:
        return RowHooks(NOT_COMPILED, {"begin": self._evsim_begin}, needs_duration=True)

    def _evsim_subject(self, source: Any, target: Any) -> Any:
        """The body that it acts on."""
        return source

    def _evsim_emit(self, active: ActiveInfluence, source: Any, target: Any, read: Reader) -> None:
        """Fill in `active`, or hand it to a Part. On an error nothing must have changed."""
        raise NotImplementedError

    def _evsim_withdraw(self, active: ActiveInfluence) -> None:
        """It is ending. Its body still has its row."""

    def __read(self, source: Any, target: Any, world: Any, name: str) -> Any:
        if not callable(value := getattr(self, name)):
            return value
        with read_only(world, f"{self.name}.{name}", may_draw=True):
            return value(source, target, world)

    def _evsim_begin(self, source: Any, target: Any, world: Any) -> None:
        if not isinstance(body := self._evsim_subject(source, target), Body):
            raise ModelError(f"{self.name} acts on a Body, and {body!r} is not one.")
        self.begin(source, target, world)
        self._evsim_activate(source, target, world)

    def _evsim_activate(self, source: Any, target: Any, world: Any) -> None:
        record, body = world._evsim.calls.current, self._evsim_subject(source, target)
        if record.outcome is OPEN:
            active = ActiveInfluence(self, record, body)
            self._evsim_emit(active, source, target, partial(self.__read, source, target, world))
            source._evsim_influence = active
            body._evsim_physics.influences.begin(active)
            body._evsim_physics.schedule_refresh()


def _vector(active: ActiveInfluence, read: Reader, name: str) -> Vector:
    mover, body = active.influence.name, active.body
    value, what = read(name), f"{mover}.{name}"
    if body._evsim_on_road:
        raise ModelError(f"{mover} cannot move {body!r}, which is on a road. Use Drive.")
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

    def _evsim_emit(self, active: ActiveInfluence, source: Any, target: Any, read: Reader) -> None:
        active.velocity = _vector(active, read, "velocity")
        turn = read("turn")
        active.faces = turn is None
        active.turn = 0.0 if turn is None else checks.number(turn, f"{self.name}.turn")


class Push(Influence):
    """A `force`, in newtons, on the target, or on the source in a row with no target.

    Forces that overlap in time add up, and the body tries to go at their sum over its `drag`.
    A source that `follows` tries to go along with it.
    """

    occupancy: str | None = "parallel"
    force: Any
    follows: bool = True

    def _evsim_subject(self, source: Any, target: Any) -> Any:
        return source if target is None else target

    def _evsim_emit(self, active: ActiveInfluence, source: Any, target: Any, read: Reader) -> None:
        active.force = _vector(active, read, "force")
        if self.follows and target is not None and isinstance(source, Body):
            active.follower = source
