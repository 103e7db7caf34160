"""Occlusion: which sight lines from an eye to other bodies are clear."""

from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Rows, midpoints
from evsim.bodies.geometry import Planar, as_xy, crossing, nearest_on, planar, unit
from evsim.bodies.land.heightmap import Heightmap
from evsim.bodies.land.surfaces import Surfaces
from evsim.bodies.motion.footprints import Footprints
from evsim.bodies.motion.kinematics import Kinematics

# Sample points lie within a body, so that it is not seen through a wall that it touches.
_INWARD = 0.9
_LEVELS = np.array([0.05, 0.5, 0.95])
_STRIDE = 0.5  # Cells of terrain between the tests along a line, at most.
_BATCH = 250_000


def visibility(physics: Kinematics, own: int, eye: complex, z: float, rows: Rows) -> Floats:
    """For each of these bodies, the share of its sample points that the eye can see."""
    positions = physics.positions(rows)
    ends = _samples(physics.footprints(rows, positions), eye)
    heights = np.zeros(ends.shape)
    if physics.spatial:
        levels = positions[:, 2:] + physics.table.height[rows, None] * _LEVELS
        ends, heights = ends.repeat(len(_LEVELS), axis=1), np.tile(levels, ends.shape[1])
    lines = _Lines(physics, eye, z, ends - eye, heights - z)
    lines.stop_at_walls()
    lines.stop_at_bodies(own, rows)
    if physics.spatial and physics.ground is not None:
        lines.stop_at_ground()
    return lines.clear.mean(axis=1)  # type: ignore[no-any-return]


def _samples(shapes: Footprints, eye: complex) -> Planar:
    """Each body's centre, its point nearest the eye, and its leftmost and rightmost points."""
    toward = shapes.toward(np.array(eye))
    nearest = eye + toward - unit(toward) * np.minimum(shapes.radius, abs(toward)) - shapes.centre
    left = 1j * unit(shapes.centre - eye)
    own = left * shapes.axis.conj()
    # A side that is square to the view, within rounding, is sampled at its middle.
    signs = np.sign(own.round(9).view(float).reshape(-1, 2))
    corner = signs[:, 0] * shapes.half.real + 1j * signs[:, 1] * shapes.half.imag
    side = corner * shapes.axis + left * shapes.radius
    return shapes.centre[:, None] + _INWARD * np.column_stack([0 * side, nearest, side, -side])


class _Lines:
    """Sight lines, measured from the eye, with a row for each body in view."""

    def __init__(
        self, physics: Kinematics, eye: complex, z: float, spans: Planar, rises: Floats
    ) -> None:
        self.physics, self.eye, self.z = physics, eye, z
        self.spans, self.rises = spans, rises
        self.clear: Flags = np.ones(spans.shape, bool)
        # A disc round all the lines.
        points = np.append(spans, 0)
        low, high = (complex(f(points.real), f(points.imag)) for f in (np.min, np.max))
        self.middle, self.radius = eye + (low + high) / 2, abs(high - low) / 2

    def stop_at_walls(self) -> None:
        physics, walls = self.physics, self.physics.walls
        centre = np.array([[self.middle.real, self.middle.imag]])
        _, near = physics.walls_near(centre, np.array([self.radius]))
        if not len(near := near[walls.opaque[near]]):
            return
        starts, ends = (planar(walls.segments[near, k:]) - self.eye for k in (0, 2))
        low, high = (walls.heights[near] - self.z).T
        for batch in _batches(len(self.spans), len(near) * self.spans.shape[1]):
            along = crossing(self.spans[batch, :, None], starts, ends)
            level = along * self.rises[batch, :, None]
            hit = (low <= level) & (level <= high) if physics.spatial else along > 0
            self.clear[batch] &= ~hit.any(axis=2)

    def stop_at_bodies(self, own: int, seen: Rows) -> None:
        physics, table = self.physics, self.physics.table
        rows = physics.around(self.middle.real, self.middle.imag, self.radius)
        rows = rows[table.solid[rows] & (rows != own)]
        positions = physics.positions(rows)
        shapes = physics.footprints(rows, positions)
        shapes = shapes._replace(centre=shapes.centre - self.eye)
        feet, radii = positions[:, 2] - self.z, table.enclosing_radius
        for batch in _batches(len(self.spans), len(rows)):
            # Speed: only a body that is near the line to the centre can be on any of the others.
            apart = abs(shapes.centre - nearest_on(self.spans[batch, :1], shapes.centre))
            close = apart <= radii[seen[batch], None] + radii[rows]
            i, k = np.nonzero(close & (seen[batch, None] != rows))
            pair, sample = np.nonzero(self.clear[batch][i])
            line, k = (batch.start + i[pair], sample), k[pair]
            hit = self._through(line, shapes.take(k), feet[k], feet[k] + table.height[rows[k]])
            self.clear[line[0][hit], sample[hit]] = False

    def _through(self, line: Any, shapes: Footprints, feet: Floats, tops: Floats) -> Flags:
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

    def stop_at_ground(self) -> None:
        ends = self.spans[self.clear] + self.eye
        points = np.column_stack([ends.real, ends.imag, self.rises[self.clear] + self.z])
        eye = np.array([self.eye.real, self.eye.imag, self.z])
        ground = self.physics.ground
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
    for batch in _batches(len(ends), steps.max(initial=0)):
        line, along = midpoints(steps[batch])
        points = eye + spans[batch][line] * along[:, None]
        hidden[batch.start + line[points[:, 2] < terrain._evsim_at(points)]] = True
    return hidden


def _batches(count: int, cost: int) -> list[slice]:
    """Slices of `count` things, each of which takes `cost` places in an array."""
    size = max(1, _BATCH // max(cost, 1))
    return [slice(start, start + size) for start in range(0, count, size)]
