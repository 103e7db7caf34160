"""Visibility: the part of a polygon that a straight line can reach from a point or a segment.

What a point sees is star-shaped. A `star` has a row for each sector round it, in order: its first
bearing, and (ex, ey, limit) of the side that closes it: (x, y) from the eye is in sight if
x ey - y ex <= limit. Speed: many stars are searched at once several times faster than polygons.
"""

from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Ints
from evsim.bodies.geometry import (
    Planar,
    cross,
    dot,
    left_of,
    norm,
    planar,
)
from evsim.bodies.land.shapes import polygons_of, segments_of

_FEW = 3_000  # Sectors. Up to this many are compared at once, and more are searched by halving.
_SLIVER = 1e-13  # Radians. A sector this narrow is rounding.


def bearing_of(x: Floats, y: Floats) -> Floats:
    """It rises with the angle, from 0 to 4, and unlike arctan2 is the same on every machine."""
    cosine = x / (np.abs(x) + np.abs(y) + 1e-300)
    return np.where(y < 0, 3 + cosine, 1 - cosine)  # type: ignore[no-any-return]


def _within(sectors: Floats, x: Floats, y: Floats) -> Flags:
    return x * sectors[:, 2] - y * sectors[:, 1] <= sectors[:, 3]


def star_sees(star: Floats, x: Floats, y: Floats) -> Flags:
    """Whether each point, given from the eye, is in sight."""
    sector = star[:, 0].searchsorted(bearing_of(x, y), side="right") - 1
    return _within(star.take(sector, axis=0), x, y)


def stars_see(table: Floats, first: Ints, count: Ints, x: Floats, y: Floats) -> Flags:
    """As `star_sees`, with a star for each point: `count` rows of `table`, from `first`."""
    bearing, flat, last = bearing_of(x, y), table.ravel(), first + count - 1
    found, most = first - 1, int(count.max(initial=0))
    if most * len(first) <= _FEW:
        sectors = np.minimum(first + np.arange(most)[:, None], last)
        found = np.minimum(found + (flat.take(4 * sectors) <= bearing).sum(axis=0), last)
    else:
        for power in reversed(range(most.bit_length())):
            tried = np.minimum(found + (1 << power), last)
            found += (tried - found) * (flat.take(4 * tried) <= bearing)
    return _within(table.take(np.where(found < first, last, found), axis=0), x, y)


def polygons_of_stars(table: Floats, count: Ints, eyes: Floats) -> Any:
    """`table` has the stars end to end."""
    cosine = np.where(table[:, 0] > 2, table[:, 0] - 3, 1 - table[:, 0])
    rays = np.column_stack([cosine, np.where(table[:, 0] > 2, -1, 1) * (1 - np.abs(cosine))])
    following, star = np.arange(1, len(table) + 1), np.arange(len(count)).repeat(count)
    following[count.cumsum() - 1] -= count
    rays = np.stack([rays, rays[following]], axis=1)
    # The floor on the divisor keeps a side that is seen edge on from reaching to infinity.
    limits = table[:, 3:]
    depth = limits / np.maximum(cross(planar(rays), planar(table[:, None, 1:])), limits / 1e6)
    corners = (eyes[star, None] + rays * depth[..., None]).reshape(-1, 2)
    return shapely.polygons(shapely.linearrings(corners, indices=star.repeat(2)))


class Triangles:
    """Polygons in triangles. A view spreads through them, so it costs only as much as it covers.

    This is the triangular expansion of Bungiu, Hemmer, Hershberger, Huang and Kröller (2014).
    Triangle t has the sides 3t to 3t + 2, anticlockwise.
    """

    def __init__(self, geometry: Any) -> None:
        shapes = shapely.get_parts(shapely.constrained_delaunay_triangles(geometry))
        self._tree, self.count = shapely.STRtree(shapes), len(shapes)
        corners = planar(shapely.get_coordinates(shapely.orient_polygons(shapes))).reshape(-1, 4)
        self._starts, self._ends = corners[:, :3].ravel(), corners[:, 1:].ravel()
        points, a = np.unique(self._starts, return_inverse=True)
        sides = np.arange(len(a))
        following = sides + np.where(sides % 3 == 2, -2, 1)
        keys, wanted = a * len(points) + a[following], a[following] * len(points) + a
        order = keys.argsort()
        twin = order[np.minimum(keys.searchsorted(wanted, sorter=order), len(a) - 1)]
        # The two other sides of the triangle beyond each side, or -1 at an edge of the polygons.
        self._right = np.where(keys[twin] == wanted, following[twin], -1)
        self._left = following[self._right]

    def holding(self, points: Floats) -> Ints:
        found: Ints = self._tree.query_nearest(shapely.points(points), all_matches=False)[1]
        return found

    def stars(self, eyes: Floats) -> list[Floats]:
        """One for each eye. The eyes must lie strictly inside."""
        if not len(eyes):
            return []
        table, count, _, _ = self.views(eyes, self.holding(eyes))
        return np.split(table, count.cumsum()[:-1])

    def views(
        self, eyes: Floats, homes: Ints, blind: Planar | None = None
    ) -> tuple[Floats, Ints, Ints, Ints]:
        """The stars end to end, their sizes, and each pair of an eye and a triangle in sight.

        `blind` has a row for each eye, of two directions less than a half turn apart. A view may
        be cut short between the first and, anticlockwise, the second. Zeros stand for none.
        """
        at, sides = planar(eyes), 3 * homes[:, None] + np.arange(3)
        rays, looks = self._starts[sides] - at[:, None], np.ones(sides.shape, bool)
        if blind is not None:
            rays = np.hstack([rays, np.where(blind == 0, rays[:, :1], blind)])
            turns = bearing_of(rays.real, rays.imag)
            turns = (turns - turns[:, :1]) % 4
            order = turns.argsort(axis=1, kind="stable")
            rays, place = np.take_along_axis(rays, order, axis=1), order.argsort(axis=1)
            sides = sides[:, :1] + np.maximum.accumulate(np.where(order < 3, order, 0), axis=1)
            looks = (np.arange(5) - place[:, 3:4]) % 5 >= (place[:, 4:] - place[:, 3:4]) % 5
        # Each wedge of view lies between two rays, and is about to leave a triangle by a side.
        eye, side = np.arange(len(eyes)).repeat(rays.shape[1]), sides.ravel()
        right, left = rays.ravel(), np.roll(rays, -1, axis=1).ravel()
        going = looks.ravel() & (self._right[side] >= 0)
        steps = [(eye, side, right, left, going)]
        while len(on := going.nonzero()[0]):
            eye, side, right, left = eye[on], side[on], right[on], left[on]
            beyond = self._right[side]
            apex = self._ends[beyond] - at[eye]
            has_right, has_left = cross(right, apex) > 0, cross(apex, left) > 0
            r, k = has_right.nonzero()[0], has_left.nonzero()[0]
            eye = np.concatenate([eye[r], eye[k]])
            side = np.concatenate([beyond[r], self._left[side[k]]])
            right, left = (
                np.concatenate([right[r], np.where(has_right, apex, right)[k]]),
                np.concatenate([np.where(has_left, apex, left)[r], left[k]]),
            )
            going = self._right[side] >= 0
            steps.append((eye, side, right, left, going))
        eye, side, right, left, going = map(np.concatenate, zip(*steps, strict=True))
        ends = np.flatnonzero(~going)
        right, left = right[ends], left[ends]
        wide = cross(right, left) > _SLIVER * dot(right, left)
        ends, first = ends[wide], bearing_of(right.real[wide], right.imag[wide])
        order = np.lexsort((first, eye[ends]))
        whose, wall = eye[ends[order]], side[ends[order]]
        start, along = self._starts[wall] - at[whose], self._ends[wall] - self._starts[wall]
        table = np.column_stack([first[order], along.real, along.imag, cross(start, along)])
        return table, np.bincount(whose, minlength=len(eyes)), eye, side // 3


class Rings:
    """The corners of polygons, each with its neighbours. The inside is on the left."""

    def __init__(self, geometry: Any) -> None:
        rings = shapely.get_rings(polygons_of(geometry) or shapely.Polygon())
        points, ring = shapely.get_coordinates(rings, return_index=True)
        keep = np.flatnonzero(ring[:-1] == ring[1:])  # A ring's last point repeats its first.
        self.points: Floats = points[keep]
        ring = ring[keep]
        first, end = np.searchsorted(ring, ring), np.searchsorted(ring, ring, side="right")
        own = np.arange(len(ring))
        self.next: Ints = np.where(own + 1 < end, own + 1, first)
        self.previous: Ints = np.where(own > first, own - 1, end - 1)

    def from_segment(self, a: Floats, b: Floats) -> Any:
        """The points on the right of a segment whose perpendicular to it is clear."""
        along = (b - a) / norm(b - a)
        far = -left_of(along) * 2 * norm(np.ptp(self.points, axis=0))
        strip = shapely.Polygon([a, b, b + far, a + far])
        sides = shapely.linestrings(np.stack([self.points, self.points[self.next]], axis=1))
        met = segments_of(shapely.intersection(sides[shapely.intersects(strip, sides)], strip))
        met = met[np.abs((met[:, 1] - met[:, 0]) @ along) > 1e-7]
        shadows = shapely.polygons(np.concatenate([met, met[:, ::-1] + far], axis=1))
        # Widened, lest rounding leave a gap between two shadows.
        shadows = shapely.buffer(shadows, 1e-6, join_style="bevel")
        result = strip - shapely.union_all([shapely.Polygon(), *shadows])
        shapely.prepare(result)
        return result
