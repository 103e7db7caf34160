"""The environment: the space that bodies are in, with its ground, its roads and its laws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

from evsim.bodies.base import BaseEnvironment
from evsim.bodies.land.ground import Ground
from evsim.bodies.motion.collisions import Collisions
from evsim.bodies.motion.laws import KeepOnFloor, Limits
from evsim.bodies.motion.members import BodyMotion
from evsim.bodies.motion.reaction import Reaction, checked_laws, name_of
from evsim.bodies.roads.road_map import Roads
from evsim.bodies.walking.crowds import GiveWay, WalkersGiveWay
from evsim.engine.time.ticks import period_ticks
from evsim.model import checks
from evsim.model.errors import ModelError
from evsim.model.space import has_own_geometry

Law = Callable[[Reaction], object]

LAWS: tuple[Law, ...] = (WalkersGiveWay(), Limits(), KeepOnFloor(), Collisions())
_LARGEST = 1e6  # Metres. Beyond this, rounding comes near the gap that collisions leave.


def _without_default(laws: Sequence[Law]) -> tuple[Law, ...]:
    return tuple(law for law in laws if not isinstance(law, WalkersGiveWay))


@dataclass(frozen=True)
class Environment(BaseEnvironment):
    """A model's space, in metres and seconds. Its four sides are walls.

    Left out, `width` and `height` are those of the ground and the roads. `laws` decide, in turn,
    what comes of the influences. They are applied at every change to those, and at least once
    every `refresh`, or every 0.1 s once anybody walks. A `GiveWay` among them takes the place of
    that in `LAWS`. A `ceiling`, or ground that is not one flat floor, makes it 3D.
    """

    width: float = None  # type: ignore[assignment]
    height: float = None  # type: ignore[assignment]
    ground: Any = None
    roads: Any = None
    laws: Sequence[Law] = LAWS
    refresh: float = 0.1
    ceiling: float | None = None

    def __post_init__(self) -> None:
        if has_own_geometry(self):
            raise ModelError(
                f"{type(self).__name__} has its own place, offset, distance or bearing, which "
                "bodies would not follow. Remove that method, or subclass Box and use plain agents."
            )
        maps = {Ground: self.ground, Roads: self.roads}
        maps = {kind: given for kind, given in maps.items() if given is not None}
        for kind, given in maps.items():
            if not isinstance(given, kind):
                what = f"An Environment's {kind.__name__.lower()}"
                raise ModelError(f"{what} must be {kind.__name__}(...), not {given!r:.60}.")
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
        laws = checked_laws(self.laws, "reaction", "*LAWS")
        if any(isinstance(law, GiveWay) for law in _without_default(laws)):
            laws = _without_default(laws)
        object.__setattr__(self, "laws", laws)

    @property
    def dimensions(self) -> int:
        """2 or 3."""
        return 3 if self._evsim_spatial else 2

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_evsim_walls"}

    def _evsim_motion(self, kernel: Any) -> BodyMotion:
        return BodyMotion(kernel.world, self)

    @property
    def _evsim_keeps_on_floor(self) -> bool:
        return any(isinstance(law, KeepOnFloor) for law in self.laws)

    def _evsim_pictures(self) -> list[Any]:
        ground = self.ground and self.ground._evsim_geometry.picture()
        return [ground, self.roads and self.roads._evsim_network.picture()]

    def _evsim_summary(self) -> Any:
        maps = self._evsim_pictures()
        own = _without_default(self.laws)  # A checkpoint of format 3 or before does not list it.
        laws = [repr(law) if is_dataclass(law) else name_of(law) for law in own]
        walls = self._evsim_walls.segments.tolist()
        return self.width, self.height, self.refresh, self.ceiling, laws, maps, walls
