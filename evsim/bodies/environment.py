"""The environment: the space that bodies are in, with its ground, its roads and its laws."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evsim.bodies.motion.collisions import Collisions
from evsim.bodies.motion.footprints import Footprints, of_segments
from evsim.bodies.motion.indexes import WallIndex
from evsim.bodies.motion.laws import KeepOnFloor, Limits
from evsim.bodies.motion.physics import Physics
from evsim.bodies.motion.reaction import Reaction, checked_laws, name_of
from evsim.bodies.motion.table import Flags
from evsim.bodies.motion.walls import Walls
from evsim.engine.time.ticks import period_ticks
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.space.geometry import Box

Law = Callable[[Reaction], object]

LAWS: tuple[Law, ...] = (Limits(), KeepOnFloor(), Collisions())
_LARGEST = 1e6  # Metres. Beyond this, rounding comes near the gap that collisions leave.


@dataclass(frozen=True)
class Environment(Box):
    """A model's space, in metres and seconds. Its four sides are walls.

    Left out, `width` and `height` are those of the ground and the roads. `laws` decide, in turn,
    what comes of the influences. They are applied at every change to those, and at least once
    every `refresh`. A `ceiling`, or ground that is not one flat floor, makes it 3D.
    """

    width: float = None  # type: ignore[assignment]
    height: float = None  # type: ignore[assignment]
    ground: Any = None
    roads: Any = None
    laws: Sequence[Law] = LAWS
    refresh: float = 0.1
    ceiling: float | None = None

    def __post_init__(self) -> None:
        maps = {"Ground": self.ground, "Roads": self.roads}
        maps = {kind: given for kind, given in maps.items() if given is not None}
        for kind, given in maps.items():
            if kind not in (cls.__name__ for cls in type(given).__mro__):
                raise ModelError(
                    f"An Environment's {kind.lower()} must be {kind}(...), not {given!r:.60}."
                )
        for side in ("width", "height"):
            if getattr(self, side) is None and maps:
                object.__setattr__(self, side, max(getattr(m, side) for m in maps.values()))
        super().__post_init__()
        if max(self.width, self.height) > _LARGEST:
            raise ModelError(
                f"An Environment is at most {_LARGEST:,.0f} m a side, not "
                f"{self.width:,.0f} × {self.height:,.0f}. Give its maps an origin."
            )
        period_ticks(checks.positive(self.refresh, what := "An Environment's refresh"), what)
        if self.ceiling is not None:
            checks.positive(self.ceiling, "An Environment's ceiling")
        object.__setattr__(self, "laws", checked_laws(self.laws, "reaction", "*LAWS"))

    @property
    def dimensions(self) -> int:
        """2 or 3."""
        return 2 if self.ceiling is None and (self.ground is None or self.ground._flat) else 3

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def _motion(self, world: Any) -> Physics:
        return Physics(world, self)

    @property
    def _summary(self) -> tuple[Any, ...]:
        """Equal for two builds of one model, so that a saved run can take new parameters."""
        maps = [given and given._picture() for given in (self.ground, self.roads)]
        laws = [repr(law) if is_dataclass(law) else name_of(law) for law in self.laws]
        walls = self._walls.segments.tolist()
        return self.width, self.height, self.refresh, self.ceiling, laws, maps, walls

    @cached_property
    def _walls(self) -> Walls:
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
        own = self.ground._walls
        parts = zip((own.segments, own.heights, own.opaque, own.door), sides, strict=True)
        segments, heights, opaque, door = map(np.concatenate, parts)
        return Walls(segments, heights, opaque, door, own.doors)

    @cached_property
    def _stops_flyers(self) -> Flags:
        """By wall: the opaque ones, and the four sides."""
        return np.concatenate([self._walls.opaque[:-4], np.ones(4, bool)])

    @cached_property
    def _wall_index(self) -> WallIndex:
        return WallIndex(self._walls)

    @cached_property
    def _wall_footprints(self) -> Footprints:
        return of_segments(self._walls.segments)
