"""Straight lines from one eye, and what stops them: walls, bodies, floors and hills."""

from functools import cached_property
from math import pi, tau

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Ints, Rows, midpoints, spread
from evsim.bodies.geometry import Planar, as_xy, crossing, nearest_on, planar
from evsim.bodies.land.heightmap import Heightmap
from evsim.bodies.land.surfaces import Surfaces
from evsim.bodies.motion.footprints import Footprints
from evsim.bodies.motion.kinematics import Kinematics

_STRIDE = 0.5  # Cells of terrain between the tests along a line, at most.
_BATCH = 250_000
_FEW = 2_000  # Pairs of a line and an obstacle. So many are tested sooner than they are sifted.
_NEAREST = 48  # Obstacles in the first ring. Each ring has four times as many as the last.
_ON = 1e-6  # Metres. An end this near a wall is on it, and on neither side.


class Lines:
    """`spans` in plan and `rises` are measured from the eye. `clear` says which are not stopped."""

    def __init__(
        self, physics: Kinematics, eye: complex, z: float, spans: Planar, rises: Floats
    ) -> None:
        self.physics, self.eye, self.z = physics, eye, z
        self.spans, self.rises = spans, rises
        self.clear: Flags = np.ones(len(spans), bool)
        # A disc round all the lines.
        x, y = spans.real, spans.imag
        low = complex(x.min(initial=0), y.min(initial=0))
        high = complex(x.max(initial=0), y.max(initial=0))
        self._middle, self._radius = eye + (low + high) / 2, abs(high - low) / 2

    @cached_property
    def _by_angle(self) -> tuple[Ints, Floats]:
        angles = np.angle(self.spans)
        order = angles.argsort()
        return order, angles[order]

    def _pairs(self, middles: Floats, halves: Floats) -> tuple[Ints, Ints]:
        """Each clear line with each obstacle whose angles, about these middles, take it in."""
        order, angles = self._by_angle
        clear = self.clear[order]
        order, angles = order[clear], angles[clear]
        angles = np.concatenate([angles - tau, angles, angles + tau])
        first = angles.searchsorted(middles - halves - 1e-9)
        counts = angles.searchsorted(middles + halves + 1e-9) - first
        return order.take(spread(first, counts), mode="wrap"), np.arange(len(first)).repeat(counts)

    def stop_at_walls(self, by_height: bool) -> None:
        physics, walls = self.physics, self.physics.walls
        centre = np.array([[self._middle.real, self._middle.imag]])
        _, near = physics.walls_near(centre, np.array([self._radius]))
        if not len(near := near[walls.opaque[near]]):
            return
        starts, ends = (planar(walls.segments[near, k:]) - self.eye for k in (0, 2))
        if len(near) * len(self.spans) <= _FEW:
            line, k = np.divmod(np.arange(len(near) * len(self.spans)), len(near))
        else:
            halves = np.angle(ends * starts.conj()) / 2
            line, k = self._pairs(np.angle(starts * np.exp(1j * halves)), abs(halves))
        spans = self.spans[line]
        along, lengths = crossing(spans, starts[k], ends[k]), abs(spans)
        hit = np.minimum(along, 1 - along) * lengths > _ON
        if by_height:
            level = self.z + along * self.rises[line]
            low, high = physics.ground.whole_heights[near[k]].T
            hit &= (low <= level) & (level <= high)
        self.clear[line[hit]] = False

    def stop_at_bodies(self, own: int, seen: Rows) -> None:
        """`seen` is the body that each line leads to.

        Speed: the nearest come first. In a crowd they leave few lines for the rest to be tried on.
        """
        physics, table = self.physics, self.physics.table
        rows = physics.around(self._middle.real, self._middle.imag, self._radius)
        rows = rows[table.solid[rows] & (rows != own)]
        positions = physics.positions(rows)
        shapes = physics.footprints(rows, positions)
        shapes = shapes._replace(centre=shapes.centre - self.eye)
        feet, radii = positions[:, 2] - self.z, table.enclosing_radius[rows]
        far, middles = abs(shapes.centre), np.angle(shapes.centre)
        halves = np.where(far > radii, np.arcsin(radii / np.maximum(far, radii)), pi)
        order, start, lengths = far.argsort(), 0, abs(self.spans)
        while len(ring := order[start : 4 * start + _NEAREST]) and self.clear.any():
            start += len(ring)
            line, k = self._pairs(middles[ring], halves[ring])
            k = ring[k]
            before = (seen[line] != rows[k]) & (far[k] - radii[k] <= lengths[line] + _ON)
            line, k = line[before], k[before]
            hit = self._through(line, shapes.take(k), feet[k], feet[k] + table.height[rows[k]])
            self.clear[line[hit]] = False

    def _through(self, line: Ints, shapes: Footprints, feet: Floats, tops: Floats) -> Flags:
        spans, least, most = self.spans[line], np.zeros(len(feet)), np.ones(len(feet))
        if self.physics.spatial:  # The stretch of each line that is at the body's height.
            rises = self.rises[line]
            rises = np.where(rises, rises, 1e-200)
            least = np.maximum(np.minimum(feet / rises, tops / rises), 0.0)
            most = np.minimum(np.maximum(feet / rises, tops / rises), 1.0)
        apart = abs(shapes.centre - nearest_on(spans, shapes.centre, least, most))
        hit = (least <= most) & (apart <= abs(shapes.half) + shapes.radius)
        if len(k := np.flatnonzero(hit & (shapes.half != 0))):
            boxes = shapes.take(k)
            stretches = shapely.linestrings(as_xy((spans[k] * np.array([least[k], most[k]])).T))
            rectangles = shapely.polygons(as_xy(boxes.corners().T))
            hit[k] = shapely.distance(stretches, rectangles) <= boxes.radius
        return hit

    def ends(self) -> tuple[Floats, Floats]:
        """The eye, and the far end of each clear line, as (x, y, z)."""
        ends = self.spans[self.clear] + self.eye
        points = np.column_stack([ends.real, ends.imag, self.rises[self.clear] + self.z])
        return np.array([self.eye.real, self.eye.imag, self.z]), points

    def stop_at_ground(self) -> None:
        ground, (eye, points) = self.physics.ground, self.ends()
        if ground.terrain is None:
            self.clear[self.clear] = ~_through_floors(ground.surfaces, eye, points)
        else:
            self.clear[self.clear] = ~_under_terrain(ground.terrain, eye, points)


def _through_floors(surfaces: Surfaces, eye: Floats, ends: Floats) -> Flags:
    """Floors and stairs are sheets, each in a plane that a line crosses at most once."""
    points = np.vstack([eye, ends])
    ramps = surfaces.z[surfaces.lower, None] + surfaces.slope[:, None] * surfaces.frame(points)[0]
    above = points[:, 2] - np.vstack([surfaces.z[:, None].repeat(len(points), axis=1), ramps])
    surface, line = np.nonzero((above[:, :1] >= 0) != (above[:, 1:] >= 0))
    before, after = above[surface, 0], above[surface, line + 1]
    met = eye + (ends[line] - eye) * (before / (before - after))[:, None]
    there = ~np.isnan(surfaces._levels(met)[surface, np.arange(len(line))])
    return np.bincount(line[there], minlength=len(ends)) > 0


def _under_terrain(terrain: Heightmap, eye: Floats, ends: Floats) -> Flags:
    spans, hidden = ends - eye, np.zeros(len(ends), bool)
    steps = np.ceil(abs(planar(spans)) / (_STRIDE * terrain.cell)).astype(np.intp)
    for batch in batches(len(ends), steps.max(initial=0)):
        line, along = midpoints(steps[batch])
        points = eye + spans[batch][line] * along[:, None]
        hidden[batch.start + line[points[:, 2] < terrain._evsim_at(points)]] = True
    return hidden


def batches(count: int, cost: int) -> list[slice]:
    """Slices of `count` things, each of which takes `cost` places in an array."""
    size = max(1, _BATCH // max(cost, 1))
    return [slice(start, start + size) for start in range(0, count, size)]
