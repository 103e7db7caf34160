"""The ways of one run: the ground's shortest paths, round its shut doors and its fixed bodies."""

from cmath import rect
from math import cos, pi
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Floats, Rows
from evsim.bodies.body import Body
from evsim.bodies.geometry import as_xy
from evsim.bodies.land.ground import Ground, GroundGeometry
from evsim.bodies.land.navigation import Navigator, Navigators
from evsim.bodies.land.shapes import outline, segments_of
from evsim.bodies.motion.physics import Physics
from evsim.model.errors import ModelError

MOST_FIXED = 500
_HEAD = 2.0  # Metres above a floor. What hangs higher is in nobody's way.
_OCTAGON = np.exp(1j * pi / 8 * np.arange(1, 16, 2)) / cos(pi / 8)  # Round the unit circle.


def _footprint(body: Body, margin: float = 0.0) -> Any:
    """A polygon of few sides round a body, and at least `margin` away from it."""
    half = complex(body.length, body.width) / 2
    corners = np.array([half, -half.conjugate(), -half, half.conjugate()])
    points = (corners[:, None] + (body.radius + margin) * _OCTAGON).ravel()
    points = points * rect(1.0, body.heading) + complex(body.x, body.y)
    return shapely.multipoints(as_xy(points)).convex_hull


def surroundings(body: Body, margin: float) -> Any:
    """The ground within `margin` of a body, on its floor and on its side of any wall."""
    physics, shape, z = body._evsim_physics, _footprint(body, margin), body.z
    radius = physics.table.enclosing_radius[[body._evsim_row]] + 2 * margin
    _, near = physics.walls.near(np.array([[body.x, body.y]]), radius)
    walls = physics.walls
    near = near[(walls.heights[near, 0] < z + _HEAD) & (walls.heights[near, 1] > z)]
    if len(near):
        lines = shapely.multilinestrings(walls.segments[near].reshape(-1, 2, 2))
        parts = shapely.get_parts(shape - lines.buffer(1e-4, cap_style="square"))
        shape = parts[shapely.distance(parts, shapely.Point(body.x, body.y)).argmin()]
    return shapely.force_3d(shape, z) if physics.spatial else shape


class Wayfinder:
    """All that it keeps is a cache."""

    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._ground: GroundGeometry | None = physics.ground
        self._navigators = Navigators()

    def _fixed(self) -> Rows:
        table = self._physics.table
        return (table.fixed & table.solid).nonzero()[0]

    def layout(self) -> tuple[frozenset[str], bytes] | None:
        """A value that changes whenever the ways do. None if nothing can be in the way."""
        physics, rows = self._physics, self._fixed()
        if physics.space.ground is None and not len(rows):
            return None
        table = physics.table
        return physics.shut, table.id[rows].tobytes() + table.position[rows].tobytes()

    def navigator(self, clearance: float, layout: tuple[frozenset[str], bytes]) -> Navigator:
        if self._ground is None:
            space = self._physics.space
            floor = shapely.box(0, 0, space.width, space.height)
            self._ground = Ground(floor, units="metres", origin=(0, 0))._evsim_geometry
        ground, (shut, fixed) = self._ground, layout
        if not fixed:
            return ground.navigator(clearance, shut)

        def make() -> Navigator:
            both = zip(ground.barriers(shut), self._outlines(ground), strict=True)
            walls = [np.concatenate([own, *more]) for own, more in both]
            return Navigator(ground.plan, ground.surfaces, walls, clearance)

        return self._navigators.get(layout, clearance, make)

    def _outlines(self, ground: GroundGeometry) -> list[list[Floats]]:
        """The sides of the fixed bodies, by floor."""
        table, rows, surfaces = self._physics.table, self._fixed(), ground.surfaces
        if len(rows) > MOST_FIXED:
            raise ModelError(
                f"Seek finds ways round at most {MOST_FIXED} solid fixed bodies, and there are "
                f"{len(rows):,}. Give solid=False to those that nobody needs to walk round."
            )
        points = table.position[rows]
        under = surfaces.under(points)
        low = points[:, 2] - surfaces.height(under, points) < _HEAD
        sides: list[list[Floats]] = [[] for _ in range(surfaces.floors)]
        for body, surface in zip(table.body[rows[low]], under[low], strict=True):
            flight = surface - surfaces.floors
            levels = [surface] if flight < 0 else [surfaces.lower[flight], surfaces.upper[flight]]
            for level in levels:
                sides[level].append(segments_of(outline(_footprint(body))).reshape(-1, 4))
        return sides
