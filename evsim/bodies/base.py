"""What the physics needs of its space and of the agents in it."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from evsim.bodies.motion.walls import Walls
from evsim.engine.layers import FamilyHooks, NotCompiled
from evsim.model.errors import ModelError
from evsim.model.space import Space
from evsim.space.geometry import Box

NOT_COMPILED = NotCompiled("bodies in an Environment", "Use a Box and world.move")
XY = tuple[float, float]


class BaseEnvironment(Box):
    """`Environment` without the physics, which imports this."""

    ground: Any
    roads: Any
    laws: Any
    refresh: float
    ceiling: float | None
    _evsim_not_compiled = NOT_COMPILED

    @property
    def _evsim_keeps_on_floor(self) -> bool:
        raise NotImplementedError

    @property
    def _evsim_spatial(self) -> bool:
        return bool(self.ceiling or (self.ground and not self.ground._evsim_geometry.flat))

    @cached_property
    def _evsim_walls(self) -> Walls:
        """The ground's, and then the four sides."""
        w, h = self.width, self.height
        sides = (
            np.array([[0, 0, w, 0], [w, 0, w, h], [w, h, 0, h], [0, h, 0, 0]]),
            np.full((4, 2), [-np.inf, np.inf]),
            np.zeros(4, bool),  # They hide nothing: a lane on a map's edge may lie beyond them.
            np.full(4, -1, np.intp),
        )
        if self.ground is None:
            return Walls(*sides)
        own = self.ground._evsim_geometry.walls
        parts = zip((own.segments, own.heights, own.opaque, own.door), sides, strict=True)
        segments, heights, opaque, door = map(np.concatenate, parts)
        return Walls(segments, heights, opaque, door, own.doors)


def _check_space(cls: type, space: Space | None) -> None:
    if not isinstance(space, BaseEnvironment):
        raise ModelError(f"{cls.__name__} needs space=Environment(...), not {space!r}.")


class InEnvironment:
    """A base of bodies, and of the environment's own agents such as doors."""

    _evsim_hooks = FamilyHooks(NOT_COMPILED, _check_space)
    _evsim_on_road: ClassVar[bool] = False  # A lane on a map's edge may lie outside the space.

    @classmethod
    def _evsim_admit(cls, physics: Any, x: float, y: float, values: dict[str, Any]) -> XY:
        """Check a new member's fields, and complete them. Gives its place, changing nothing."""
        raise NotImplementedError

    def _evsim_entered(self) -> None:
        """It has been spawned. A body has its row."""

    def _evsim_leaving(self) -> None:
        """It is being removed. A body still has its row."""
