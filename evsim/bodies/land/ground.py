"""The ground that bodies stand on: a floor plan, a heightmap, or both."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Floats
from evsim.bodies.land.goals import as_points
from evsim.bodies.land.heightmap import Heightmap
from evsim.bodies.land.navigation import Navigator, Navigators, Path
from evsim.bodies.land.passages import Passages, by_floor
from evsim.bodies.land.plans import Plan, read_plan
from evsim.bodies.land.shapes import polygons_of
from evsim.bodies.land.slabs import Slabs
from evsim.bodies.land.surfaces import Surfaces
from evsim.bodies.land.wall_building import build_walls
from evsim.bodies.maps.reading import Projected, Projection, read_map
from evsim.model.checks import non_negative
from evsim.model.errors import ModelError, suggest


class Ground(Projected):
    """Floors, walls, doors and stairs from a `plan`, uneven ground from a `heightmap`, or both.

    `plan` is the path of a GeoJSON or WKT file, such text, a dict, or shapely geometry or a list
    of it. `units` is "metres" or "degrees". `origin` is the point of the plan that becomes (0, 0),
    or another Ground or Roads whose frame this one shares.

    A point is (x, y, z), a body, or (x, y) for the lowest ground there.
    """

    def __init__(
        self,
        plan: Any = None,
        heightmap: Heightmap | None = None,
        *,
        units: str | None = None,
        origin: Any = None,
    ) -> None:
        if isinstance(plan, Heightmap):
            raise ModelError("A Heightmap is not a plan. Write Ground(heightmap=...).")
        if heightmap is not None and not isinstance(heightmap, Heightmap):
            raise ModelError(f"heightmap must be a Heightmap, not a {type(heightmap).__name__}.")
        if plan is None and heightmap is None:
            raise ModelError("A Ground needs a plan, a heightmap or both.")
        if plan is None and (units is not None or origin is not None):
            raise ModelError("units and origin describe a plan. A heightmap starts at (0, 0).")
        drawn = None if plan is None else read_map(plan, units, origin)
        self._evsim_projection = Projection() if drawn is None else drawn.projection
        if heightmap is not None and self._evsim_projection.crs is not None and origin is None:
            raise ModelError(
                "To lay a map of the earth on a heightmap, pass origin=(x, y): the heightmap's "
                "lower left corner in the map's coordinates."
            )
        self._evsim_heightmap = heightmap
        self._evsim_plan = read_plan([] if drawn is None else drawn.features, heightmap)
        self._evsim_build()

    def _evsim_build(self) -> None:
        plan, heightmap = self._evsim_plan, self._evsim_heightmap
        self._evsim_geometry = GroundGeometry(plan, heightmap)
        if heightmap is None:
            corner = shapely.total_bounds([floor.cover for floor in plan.floors])[2:]
        else:
            corner = heightmap.width, heightmap.height
        self.width, self.height = float(corner[0]), float(corner[1])
        self.origin = self._evsim_projection.origin
        self.areas = tuple(plan.areas)
        self.doors = self._evsim_geometry.walls.doors

    def __repr__(self) -> str:
        return f"<Ground of {self.width:g} × {self.height:g} m>"

    def elevation(self, point: Any) -> Any:
        """The z of the ground under `point`; for an array of points, an array."""
        points, single = as_points(point)
        z = self._evsim_geometry.surface(points)
        return float(z[0]) if single else z

    def walkable(self, point: Any) -> Any:
        """Whether the ground under `point` can be walked on; for an array of points, an array."""
        points, single = as_points(point)
        open_ = self._evsim_geometry.surfaces.walkable(points)
        return bool(open_[0]) if single else open_

    def area(self, name: str) -> Any:
        """The geometry of a named area. It has a z if it is upstairs, or there is a cellar."""
        if not isinstance(name, str) or name not in self._evsim_plan.areas:
            raise ModelError(f"The plan has no area {name!r}. {suggest(name, self.areas)}")
        levels, parts = zip(*self._evsim_plan.areas[name], strict=True)
        z = self._evsim_geometry.surfaces.z
        if any(levels) or z[0] < 0:
            parts = tuple(shapely.force_3d(parts, z[list(levels)]))
        if len(parts) == 1:
            return parts[0]
        # A union would merge parts that lie above one another.
        return (
            shapely.union_all(parts) if len({*levels}) == 1 else shapely.GeometryCollection(parts)
        )

    def path(
        self, start: Any, goal: Any, clearance: float = 0.3, shut: Iterable[str] = ()
    ) -> Path | None:
        """The shortest way that keeps `clearance` from walls, or None if there is no way.

        `goal` is a point, an area's name or shapely geometry. `shut` names the doors that are shut.
        """
        target = self.area(goal) if isinstance(goal, str) else goal
        return self._evsim_geometry.navigator(clearance, shut).path(start, target)

    def to_local(self, x: Any, y: Any) -> tuple[Any, Any]:
        """The plan's own coordinates, such as longitude and latitude, as metres from (0, 0)."""
        return self._evsim_projection.to_local(x, y)

    def to_map(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Metres from (0, 0) as the plan's own coordinates."""
        return self._evsim_projection.to_map(x, y)


class GroundGeometry:
    """What the physics reads of a Ground."""

    def __init__(self, plan: Plan, terrain: Heightmap | None) -> None:
        self.plan, self.terrain = plan, terrain
        self.walls, self.wall_floors, self.whole_heights = build_walls(plan, terrain)
        self.surfaces = Surfaces(plan, terrain)
        self.slabs = Slabs(plan) if len(plan.floors) > 1 else None
        if terrain is None:
            self.steepest = float(self.surfaces.slope.max(initial=0))
            self.flat = self.surfaces.z.tolist() == [0]
        else:
            self.steepest, self.flat = terrain._evsim_steepest, not terrain._evsim_grid.any()
        self._navigators = Navigators()

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "passages"}
        return kept | {"_navigators": Navigators()}

    def surface(self, points: Floats) -> Floats:
        """The highest surface at or below z + 0.5, or the lowest there if none is."""
        return self.surfaces.height(self.surfaces.under(points), points)

    def follow(self, starts: Floats, xy: Floats) -> Floats:
        """The height that a walker has after going straight from `starts` to `xy`."""
        return self.surfaces.height(self.surfaces.follow(starts, xy), xy)

    def navigator(self, clearance: float, shut: Iterable[str] = ()) -> Navigator:
        clearance = non_negative(clearance, "clearance")
        if not isinstance(shut, Iterable):
            raise ModelError(f"shut must be a list of doors' names, not {shut!r}.")
        shut = [shut] if isinstance(shut, str) else list(shut)
        for name in shut:
            if name not in (doors := self.walls.doors):
                raise ModelError(f"The plan has no door {name!r}. {suggest(name, doors)}")

        def make() -> Navigator:
            return Navigator(self.plan, self.surfaces, self.barriers(shut), clearance)

        return self._navigators.get(frozenset(shut), clearance, make)

    def barriers(self, shut: Iterable[str]) -> list[Floats]:
        """The segments that stand on each floor."""
        solid = self.walls.standing(shut)
        return by_floor(self.plan, self.walls.segments[solid], self.wall_floors[solid])

    @cached_property
    def passages(self) -> Passages:
        return Passages(self.plan, self.surfaces, self.walls, self.wall_floors, self.whole_heights)

    def picture(self) -> dict[str, Any]:
        floors = self.plan.floors
        stairs = []
        for flight in self.plan.stairs:
            z = np.repeat([floors[flight.lower].z, floors[flight.upper].z], 2)
            corners = np.column_stack([shapely.get_coordinates(flight.box())[:4], z])
            stairs.append(corners.round(2).tolist())
        return {
            "floors": [{"z": f.z, "polygons": _rings(f.walkable | f.blocked)} for f in floors],
            "stairs": stairs,
            "blocked": [{"z": f.z, "polygons": _rings(f.blocked)} for f in floors if f.blocked],
            "areas": [
                {"name": name, "z": floors[level].z, "polygons": _rings(shape)}
                for name, parts in self.plan.areas.items()
                for level, part in parts
                for shape in [part if part.area else part.buffer(0.2, quad_segs=2)]
            ],
            "terrain": self.terrain and self.terrain._evsim_picture(),
        }


def _rings(geometry: Any) -> list[list[list[list[float]]]]:
    return [
        [shapely.get_coordinates(ring)[:-1].round(2).tolist() for ring in shapely.get_rings(part)]
        for part in polygons_of(geometry)
    ]
