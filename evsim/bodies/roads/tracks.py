"""The paths that vehicles follow: one for each lane, and one for each turn from lane to lane.

Speed: the tracks lie end to end on one axis, so that one search places every vehicle.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import cos, hypot, remainder, sin, tau
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from evsim.bodies.arrays import Floats
from evsim.bodies.roads.graph import LANE
from evsim.bodies.roads.layout import Layout
from evsim.bodies.roads.line import distances
from evsim.bodies.roads.tags import usual_speed

SIDEWAYS = 3.0  # The acceleration that drivers accept in a bend.
EASING = 2.0  # How hard they brake before one.
AXLE = 0.8  # The points of a vehicle that keep to its track, as a share of the way to each end.
CLEARANCE = 1.0  # No law brings two vehicles closer than this.
_UNLIMITED = 1e6  # The square of a speed that no bend calls for.
_HAIRPIN = 2.0  # Radians.
_SAMPLES = 17

# The columns of a track's vertices. CENTRE is the distance along the link, or through the
# junction from the start of the link before it. BEND is the square of the speed for bends ahead.
X, Y, Z, HEADING, CENTRE, BEND, LIMIT = range(7)


@dataclass(frozen=True)
class Exit:
    """One way through a junction."""

    inside: list[int]  # The links between the two streets.
    first: int  # The track from lane 0 to lane 0. The others follow, by the lane that they leave.


class Tracks:
    """Lanes come first, link by link and from the kerb outwards."""

    def __init__(self, layout: Layout, side: int) -> None:
        self.layout, self.side = layout, side  # The kerb is on the left (1) or the right (-1).
        self.first: dict[int, int] = {}
        self.link: list[int] = []
        tracks: list[Floats] = []
        for link in layout.streets:
            self.first[link] = len(tracks)
            self.link += [link] * layout.lanes[link]
            tracks += [self._lane(link, lane) for lane in range(layout.lanes[link])]
        self.exits: dict[int, dict[int, Exit]] = {}
        controls: list[list[list[float]]] = []
        joins: list[tuple[int, int, float]] = []
        ends = [track[[0, -1]].tolist() for track in tracks]
        forks = [(self._fork(lane, False), self._fork(lane, True)) for lane in range(len(tracks))]
        for link in layout.streets:
            self.exits[link] = {}
            for after, inside in layout.exits(link).items() if layout.starts[link] >= 0 else ():
                self.exits[link][after] = Exit(inside, len(tracks) + len(joins))
                between = self._waypoints(inside)
                passed = layout.lengths[link] + sum(layout.lengths[k] for k in inside)
                for a, b in product(self.lanes(link), self.lanes(after)):
                    start, end = ends[a][1], ends[b][0]
                    sharp = abs(remainder(end[HEADING] - start[HEADING], tau)) > _HAIRPIN
                    through = between if sharp else [*forks[a][1], *between, *forks[b][0]]
                    controls.append(_controls(start, through, end))
                    joins.append((a, b, passed))
        tracks += _turns(controls, joins, np.array(ends))
        usual = [usual_speed(layout.segments[link // 2].rank) for link in self.link]
        self.usual = np.array(usual + [min(usual[a], usual[b]) for a, b, _ in joins])
        sizes = np.array([len(track) for track in tracks])
        self._vertices = np.concatenate(tracks)
        last = sizes.cumsum() - 1
        # From each vertex to the next. A track's last has a step of its own, and stays put.
        self._changes = np.diff(self._vertices[:, :LIMIT], axis=0, append=0.0)
        self._changes[last] = 0.0
        steps = np.hypot(self._changes[:, X], self._changes[:, Y])
        steps[last] = 1.0
        self._changes /= np.maximum(steps, 1e-9)[:, None]
        self._axis = np.concatenate([[0.0], steps[:-1].cumsum()])
        self._spans = np.column_stack([last - sizes + 1, last + 1])
        self.base = self._axis[last - sizes + 1]
        self.length = self._axis[last] - self.base
        self.entry, self.limit = self._vertices[last - sizes + 1][:, [BEND, LIMIT]].T

    def lanes(self, link: int) -> range:
        return range(self.first[link], self.first[link] + self.layout.lanes[link])

    def offset(self, link: int, lane: int) -> float:
        """How far a lane's middle is to the left of its link."""
        return self.side * (self.layout.segments[link // 2].width / 2 - (lane + 0.5) * LANE)

    def turn(self, lane: int, onto: int) -> int:
        """The track from one lane to another."""
        link, after = self.link[lane], self.link[onto]
        leaves, joins = lane - self.first[link], onto - self.first[after]
        return self.exits[link][after].first + leaves * self.layout.lanes[after] + joins

    def at(self, tracks: Any, along: Any) -> Floats:
        """A row of the columns for each place."""
        marks = self.base[tracks] + np.minimum(np.maximum(along, 0.0), self.length[tracks])
        before = self._axis.searchsorted(marks, "right") - 1
        rows: Floats = self._vertices.take(before, axis=0)
        rows[..., :LIMIT] += (
            self._changes.take(before, axis=0) * (marks - self._axis[before])[..., None]
        )
        return rows

    def beside(self, lane: int, centre: float) -> float:
        """How far along a lane it is level with a distance along its link."""
        span = slice(*self._spans[lane])
        mark = np.interp(centre, self._vertices[span, CENTRE], self._axis[span])
        return float(mark - self.base[lane])

    def _lane(self, link: int, lane: int) -> Floats:
        layout, line = self.layout, self.layout.lines[link]
        start, stop = layout.setbacks[link], line.length - layout.setbacks[link ^ 1]
        inner = line.along[(line.along > start + 1e-3) & (line.along < stop - 1e-3)]
        marks = np.concatenate([[start], inner, [stop]])
        points, headings = line.at(marks, self.offset(link, lane)), line.heading(marks)
        along = distances(points)
        limits = line.limits[line.along.searchsorted(marks, "right") - 1]
        bends = _bends(along, headings, _UNLIMITED)
        if layout.starts[link] < 0:
            bends = _bends(along, headings, bends[0])
        return np.column_stack([points, headings, marks, bends, limits])

    def _fork(self, lane: int, at_end: bool) -> list[list[float]]:
        """Where a stop line is far back, a point that keeps a turn on the road meanwhile."""
        layout, link = self.layout, self.link[lane]
        arm = link ^ at_end
        if layout.starts[arm] < 0 or layout.setbacks[arm] < 4 + (
            near := layout.radius(layout.starts[arm])
        ):
            return []
        along = layout.lengths[link] - near if at_end else near
        return [layout.lines[link].at(along, self.offset(link, lane - self.first[link])).tolist()]

    def _waypoints(self, inside: list[int]) -> list[list[float]]:
        """Points that keep a turn on the short roads within a junction."""
        points: list[list[float]] = []
        for link in inside:
            length = self.layout.lengths[link]
            count = int(length // 6)
            marks = (np.arange(count) + 0.5) * length / max(count, 1)
            points += self.layout.lines[link].at(marks, self.offset(link, 0)).tolist()
        return points


def pose(front: Floats, rear: Floats, shift: Any) -> tuple[Floats, Floats]:
    """The middle and the heading of vehicles whose axles are at these rows of `Tracks.at`."""
    heading = np.arctan2(front[:, Y] - rear[:, Y], front[:, X] - rear[:, X])
    middle = (front[:, :3] + rear[:, :3]) / 2
    middle[:, X] -= shift * np.sin(heading)
    middle[:, Y] += shift * np.cos(heading)
    return middle, heading


def _bends(along: Floats, headings: Floats, final: Any) -> Floats:
    """At each vertex, the square of the speed from which to ease into all the bends after it."""
    curvature = np.abs(np.diff(headings)) / np.maximum(np.diff(along), 1e-9)
    squares = SIDEWAYS / np.maximum(curvature, SIDEWAYS / _UNLIMITED)
    squares = np.concatenate([squares, np.minimum(squares[..., -1:], final)], axis=-1)
    squares[..., 1:] = np.minimum(squares[..., 1:], squares[..., :-1])
    eased = np.minimum.accumulate((squares + 2 * EASING * along)[..., ::-1], axis=-1)[..., ::-1]
    return eased - 2 * EASING * along


def _controls(
    start: list[float], between: list[list[float]], end: list[float]
) -> list[list[float]]:
    """The control points of a curve that leaves one lane and joins the other without a kink."""

    def pulled(row: list[float], toward: list[float], sign: int) -> list[float]:
        turn = abs(remainder(end[HEADING] - start[HEADING], tau))
        # This share of the chord makes a cubic curve nearly an arc of a circle.
        share = 1 / 3 if between else 1 / (3 * cos(turn / 4) ** 2)
        pull = hypot(toward[X] - row[X], toward[Y] - row[Y]) * share
        pull = sign * max(pull, 7.0 if turn > _HAIRPIN and not between else 0.5)
        return [row[X] + pull * cos(row[HEADING]), row[Y] + pull * sin(row[HEADING]), row[Z]]

    leaving, joining = pulled(start, [*between, end][0], 1), pulled(end, [start, *between][-1], -1)
    return [start[:3], leaving, *between, joining, end[:3]]


@lru_cache
def _basis(count: int) -> tuple[Floats, Floats]:
    """The weights of `count` control points in a spline's samples, and in its direction there."""
    spline = BSpline(np.pad(np.linspace(0, 1, count - 2), 3, "edge"), np.eye(count), 3)
    marks = np.linspace(0, 1, _SAMPLES + 4 * (count - 4))
    return spline(marks), spline(marks, 1)


def _turns(
    controls: list[list[list[float]]], joins: list[tuple[int, int, float]], ends: Floats
) -> list[Floats]:
    tracks: dict[int, Floats] = {}
    for count in {len(points) for points in controls}:
        chosen = [i for i, points in enumerate(controls) if len(points) == count]
        before, after, passed = np.array([joins[i] for i in chosen]).T
        start, end = (
            ends[before.astype(int), 1].T[..., None],
            ends[after.astype(int), 0].T[..., None],
        )
        points, ahead = (basis @ np.array([controls[i] for i in chosen]) for basis in _basis(count))
        headings = np.unwrap(np.arctan2(ahead[..., Y], ahead[..., X]))
        steps = np.linalg.norm(np.diff(points[..., :2], axis=1), axis=2)
        along = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
        span = passed[:, None] + end[CENTRE] - start[CENTRE]
        centre = start[CENTRE] + along / along[:, -1:] * span
        limits = np.broadcast_to(np.minimum(start[LIMIT], end[LIMIT]), along.shape)
        bends = _bends(along, headings, end[BEND])
        # A hairpin is tighter than a vehicle is long, so all of it is taken at its slowest.
        hairpin = abs(headings[:, -1:] - headings[:, :1]) > _HAIRPIN
        bends = np.where(hairpin, bends.min(axis=1, keepdims=True), bends)
        rows = np.dstack([points, headings, centre, bends, limits])
        tracks.update(zip(chosen, rows, strict=True))
    return [tracks[i] for i in range(len(controls))]
