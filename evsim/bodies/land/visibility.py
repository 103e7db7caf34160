"""Visibility: the part of a polygon that a straight line can reach from a point or a segment.

What a point sees is star-shaped. A `star` has a row for each sector round it, in order: its first
bearing, and (ex, ey, limit) of the side that closes it: (x, y) from the eye is in sight if
x ey - y ex <= limit. Speed: many stars are searched at once several times faster than polygons.
"""

from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Ints, spread
from evsim.bodies.geometry import (
    cross,
    left_of,
    norm,
    planar,
)
from evsim.bodies.land.shapes import polygons_of, segments_of

_BATCH = 200_000  # Pairs of a point and a side worked on at once.


def _bearing(x: Floats, y: Floats) -> Floats:
    """It rises with the angle, from 0 to 4, and unlike arctan2 is the same on every machine."""
    cosine = x / (np.abs(x) + np.abs(y) + 1e-300)
    return np.where(y < 0, 3 + cosine, 1 - cosine)  # type: ignore[no-any-return]


def _within(sectors: Floats, x: Floats, y: Floats) -> Flags:
    return x * sectors[:, 2] - y * sectors[:, 1] <= sectors[:, 3]


def star_sees(star: Floats, x: Floats, y: Floats) -> Flags:
    """Whether each point, given from the eye, is in sight."""
    sector = star[:, 0].searchsorted(_bearing(x, y), side="right") - 1
    return _within(star.take(sector, axis=0), x, y)


def stars_see(table: Floats, first: Ints, count: Ints, x: Floats, y: Floats) -> Flags:
    """As `star_sees`, with a star for each point: `count` rows of `table`, from `first`."""
    bearing, flat, last = _bearing(x, y), table.ravel(), first + count - 1
    found = first - 1
    for power in reversed(range(int(count.max(initial=0)).bit_length())):
        tried = np.minimum(found + (1 << power), last)
        found += (tried - found) * (flat.take(4 * tried) <= bearing)
    return _within(table.take(np.where(found < first, last, found), axis=0), x, y)


def polygon_of(star: Floats, eye: Floats) -> Any:
    cosine = np.where(star[:, 0] > 2, star[:, 0] - 3, 1 - star[:, 0])
    rays = np.column_stack([cosine, np.where(star[:, 0] > 2, -1, 1) * (1 - np.abs(cosine))])
    rays = np.stack([rays, np.roll(rays, -1, axis=0)], axis=1)
    # The floor on the divisor keeps a side that is seen edge on from reaching to infinity.
    limits = star[:, 3:]
    depth = limits / np.maximum(cross(planar(rays), planar(star[:, None, 1:])), limits / 1e6)
    return shapely.Polygon((eye + rays * depth[..., None]).reshape(-1, 2))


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

    def from_points(self, eyes: Floats) -> list[Floats]:
        """A star for each eye. The eyes must lie strictly inside."""
        step = max(1, _BATCH // max(1, len(self.points)))
        return [star for i in range(0, len(eyes), step) for star in self._sweep(eyes[i : i + step])]

    def _sweep(self, eyes: Floats) -> list[Floats]:
        """The corners' bearings cut the circle into sectors, and in each one side is nearest."""
        count = len(self.points)
        x, y = self.points[:, 0] - eyes[:, :1], self.points[:, 1] - eyes[:, 1:]
        ex, ey = x[:, self.next] - x, y[:, self.next] - y
        facing = x * ey - y * ex
        size = np.abs(x) + np.abs(y)
        dx, dy = x / size, y / size
        bearing = _bearing(x, y)
        base = np.arange(len(eyes))[:, None] * count
        order = (np.argsort(bearing, axis=1) + base).ravel()
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))
        turn = bearing[:, self.next] - bearing
        side = np.flatnonzero((facing > 0) & (((turn > 0) & (turn < 3)) | (turn < -1)))
        sectors = rank[(self.next + base).ravel()[side]] - rank[side]
        sectors[sectors < 0] += count
        sector = spread(rank[side], sectors)
        sector[sector >= np.repeat((side // count + 1) * count, sectors)] -= count
        side = np.repeat(side, sectors)

        x, y, ex, ey, facing = (each.ravel() for each in (x, y, ex, ey, facing))
        x0, y0 = dx.ravel()[order], dy.ravel()[order]
        x1, y1 = (np.roll(each.reshape(-1, count), -1, axis=1).ravel() for each in (x0, y0))
        wide = x0 * y1 - y0 * x1 > 1e-13
        towards = (x0 + x1)[sector] * ey[side] - (y0 + y1)[sector] * ex[side]
        depth = facing[side] / np.maximum(towards, 1e-100)
        least = np.full(len(order), np.inf)
        np.minimum.at(least, sector, depth)
        nearest = np.full(len(order), -1)
        wins = depth == least[sector]
        nearest[sector[wins]] = side[wins]

        sector = np.flatnonzero(wide & (nearest >= 0))
        side = nearest[sector]
        starts = np.flatnonzero(np.diff(side, prepend=-1))
        first, side = bearing.ravel()[order[sector[starts]]], side[starts]
        table = np.column_stack([first, ex[side], ey[side], facing[side]])
        return np.split(table, np.searchsorted(side // count, np.arange(1, len(eyes))))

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
