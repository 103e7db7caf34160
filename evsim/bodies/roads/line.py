"""A road's centre line: its corners rounded, and every point of it found by distance."""

from dataclasses import dataclass
from math import atan2, ceil, copysign, cos, hypot, remainder, sin, tan, tau
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Floats

_NOISE = 0.05  # A vertex this near the straight line is no corner.
_CUT = 0.75  # How far a gentle bend may pass from its corner.
_STEP = 0.08  # Radians between the vertices of a bend.


def distances(points: Floats) -> Floats:
    """From the first point to each, along them all, as seen from above."""
    return np.concatenate([[0.0], np.hypot(*np.diff(points[:, :2], axis=0).T).cumsum()])


@dataclass(frozen=True, eq=False)
class Line:
    along: Floats
    points: Floats  # x, y, z.
    headings: Floats  # Unwrapped.
    limits: Floats  # The speed limit from each vertex to the next.
    limits_back: Floats | None = None  # For traffic against the line, if they differ.

    @property
    def length(self) -> float:
        return float(self.along[-1])

    def heading(self, along: Any) -> Any:
        return np.interp(along, self.along, self.headings)

    def at(self, along: Any, offset: Any = 0.0) -> Floats:
        """The points at these distances, `offset` to the left."""
        x, y, z = (np.interp(along, self.along, column) for column in self.points.T)
        heading = self.heading(along)
        return np.stack([x - offset * np.sin(heading), y + offset * np.cos(heading), z], axis=-1)

    def locate(self, x: float, y: float) -> tuple[float, float]:
        """The inverse of `at`. Past an end, that end."""
        from scipy.optimize import brentq

        def seen(along: float) -> tuple[float, float]:
            (px, py, _), heading = self.at(along), self.heading(along)
            c, s = cos(heading), sin(heading)
            return float((x - px) * c + (y - py) * s), float((y - py) * c - (x - px) * s)

        along = float(shapely.LineString(self.points).project(shapely.Point(x, y)))
        # On a bend the nearest point of a chord is not quite the one whose normal passes here.
        ahead, left = seen(along)
        low, high = max(along - abs(left) / 2, 0.0), min(along + abs(left) / 2, self.length)
        if abs(ahead) > 1e-9 and seen(low)[0] * seen(high)[0] < 0:
            along = brentq(lambda s: seen(s)[0], low, high)
        return along, seen(along)[1]

    def reversed(self) -> "Line":
        both = [self.limits] if self.limits_back is None else [self.limits_back, self.limits]
        limits = [np.append(each[-2::-1], each[0]) for each in both]
        turned = self.headings[::-1] + np.pi
        return Line(self.length - self.along[::-1], self.points[::-1], turned, *limits)


def rounded(points: Floats, limits: Floats, radius: float) -> Line:
    """The line through `points`, with a bend of at least `radius` at each corner that has room.

    `limits` has two speeds for each point, along the line and against it, as far as the next.
    """
    given = distances(points)
    # The third coordinate rides along, to say where each corner is on the line as given.
    marked = shapely.linestrings(np.column_stack([points[:, :2], given]))
    corners = shapely.get_coordinates(shapely.simplify(marked, _NOISE), include_z=True)
    rows = np.array(_bends(corners.tolist(), radius))
    rows = rows[np.diff(rows[:, 0], prepend=-1.0) > 1e-6]
    kept = given if np.ptp(points[:, 2]) else given[1:][(limits[1:] != limits[:-1]).any(axis=1)]
    marks = np.union1d(rows[:, 0], kept)
    marks = marks[np.diff(marks, append=np.inf) > 1e-6]
    x, y, headings = (np.interp(marks, rows[:, 0], column) for column in rows.T[1:])
    xyz = np.column_stack([x, y, np.interp(marks, given, points[:, 2])])
    along, back = limits[np.searchsorted(given, marks, "right") - 1].T.copy()
    return Line(distances(xyz), xyz, headings, along, None if (along == back).all() else back)


def _bends(corners: list[list[float]], radius: float) -> list[tuple[float, float, float, float]]:
    """Rows of (distance on the line as given, x, y, heading)."""
    (x, y, mark), (bx, by, _) = corners[:2]
    heading = atan2(by - y, bx - x)
    rows = [(mark, x, y, heading)]
    for (ax, ay, a), (x, y, mark), (bx, by, b) in zip(
        corners, corners[1:], corners[2:], strict=False
    ):
        turn = remainder(atan2(by - y, bx - x) - heading, tau)
        if (size := abs(turn)) < 1e-6:
            continue
        before, after = hypot(x - ax, y - ay), hypot(bx - x, by - y)
        reach = min(max(radius * tan(size / 2), _CUT / tan(size / 4)), before / 2, after / 2)
        r = copysign(reach / tan(size / 2), turn)
        cx = x - reach * cos(heading) - r * sin(heading)
        cy = y - reach * sin(heading) + r * cos(heading)
        first, last = mark - (mark - a) * reach / before, mark + (b - mark) * reach / after
        steps = ceil(size / _STEP) + 1
        for step in range(steps + 1):
            h = heading + turn * step / steps
            rows.append(
                (first + (last - first) * step / steps, cx + r * sin(h), cy - r * cos(h), h)
            )
        heading += turn
    x, y, mark = corners[-1]
    return [*rows, (mark, x, y, heading)]
