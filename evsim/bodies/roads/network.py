"""A map's segments as traffic reads them: streets, lanes, and the places on them."""

from collections.abc import Sequence
from functools import cached_property
from math import dist
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Floats
from evsim.bodies.roads.graph import Segment
from evsim.bodies.roads.journeys import straight_on
from evsim.bodies.roads.layout import SHORTEST, WIDEST, Layout
from evsim.bodies.roads.marks import Mark
from evsim.bodies.roads.overlaps import Overlaps
from evsim.bodies.roads.priorities import Priorities
from evsim.bodies.roads.tracks import Tracks
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.errors import ModelError

_MOST_DRAWS = 100


class Network:
    """What traffic reads of Roads."""

    def __init__(
        self,
        segments: Sequence[Segment],
        nodes: Floats,
        side: str,
        name: str,
        marks: Sequence[Mark] = (),
        widest: float = WIDEST,
    ) -> None:
        self.marks = marks
        self.segments, self.layout = segments, Layout([*segments], nodes, widest)
        if all(self.layout.short[link] for link in self.layout.streets):
            raise ModelError(
                f"{name} has no road with {SHORTEST:g} m clear between its junctions, so "
                "there is nowhere to drive. Are its units right?"
            )
        self.tracks = Tracks(self.layout, 1 if side == "left" else -1)
        self.overlaps = Overlaps(self.tracks)
        self._straight_on: dict[int, list[int]] = {}
        self.shapes = np.array([shapely.LineString(s._line.points) for s in segments])
        self._tree = shapely.STRtree(self.shapes)
        self._main = self.layout.main_streets()
        usable = [link for link in self.layout.streets if not self.layout.short[link]]
        self._cut_off = {link // 2 for link in {*usable} - {*self._main}}
        self._main_ends = self.tracks.length[[self.tracks.first[k] for k in self._main]].cumsum()

    @cached_property
    def priorities(self) -> Priorities:
        signs = [mark for mark in self.marks if mark.kind != "crossing"]
        placed = [(mark, *place) for mark in signs for place in self.places(mark.at, "A mark")]
        return Priorities(self.tracks, placed)

    @cached_property
    def shortest_lane(self) -> float:
        """Of those on which a trip may start or end."""
        lanes = [lane for lane, link in enumerate(self.tracks.link) if not self.layout.short[link]]
        return float(self.tracks.length[lanes].min())

    def straight_on(self, link: int) -> list[int]:
        if link not in self._straight_on:
            self._straight_on[link] = straight_on(self.tracks, link)
        return self._straight_on[link]

    def random_point(self, random: Any) -> tuple[float, float]:
        for _ in range(_MOST_DRAWS):
            mark = random.uniform(0.0, float(self._main_ends[-1]))
            index = int(self._main_ends.searchsorted(mark))
            lane = random.choice(self.tracks.lanes(self._main[index]))
            x, y = self.tracks.at(lane, self._main_ends[index] - mark)[:2].tolist()
            # By a bridge, the point may stand for another road, from which there is no way back.
            if not self._cut_off or self._cut_off.isdisjoint(
                self.nearest((x, y), self.layout.short)
            ):
                break
        return x, y

    def nearest_lane(
        self, point: tuple[float, ...], what: str, without: list[bool]
    ) -> tuple[int, float]:
        """The lane, and how far along it."""
        tracks, found = self.tracks, []
        for link, centre in self.places(point, what, without):
            for lane in tracks.lanes(link):
                along = tracks.beside(lane, centre)
                found.append((round(dist(tracks.at(lane, along)[:2], point[:2]), 6), lane, along))
        return min(found)[1:]

    def nearest(self, point: tuple[float, ...], without: Sequence[bool] = ()) -> list[int]:
        """The segments nearest to a point: several, at a node. `without` rules links out."""
        at, reach = shapely.Point(point[:2]), 10.0
        while True:
            near = sorted(self._tree.query(at, "dwithin", distance=reach).tolist())
            if near := [k for k in near if not (without and without[2 * k])]:
                break
            reach *= 4
        apart = shapely.distance(self.shapes[near], at)
        if len(point) == 3:  # On a bridge or under it.
            feet = shapely.line_locate_point(self.shapes[near], at)
            heights = [self.segments[k]._line.at(s)[2] for k, s in zip(near, feet, strict=True)]
            apart = np.hypot(apart, np.subtract(heights, point[2]))
        return [k for k, far in zip(near, apart, strict=True) if far <= apart.min() + 1e-6]

    def places(
        self, where: Any, what: str, without: Sequence[bool] = ()
    ) -> list[tuple[int, float]]:
        """Each link that passes nearest to a point or an agent, and how far along it."""
        point, places = as_point(where, what), []
        for index in self.nearest(point, without):
            segment = self.segments[index]
            along = segment._line.locate(*point[:2])[0]
            places += [(2 * index, along), (2 * index + 1, segment.length - along)]
        return [(link, along) for link, along in places if self.layout.lanes[link]]

    def segment(self, index: Any, what: str) -> int:
        whole = isinstance(index, int | np.integer) and not isinstance(index, bool)
        if not (whole and 0 <= index < len(self.segments)):
            raise ModelError(
                f"{what} must be a segment's number, from 0 to {len(self.segments) - 1}, "
                f"not {index!r}."
            )
        return int(index)

    def picture(self) -> dict[str, Any]:
        layout = self.layout
        return {
            "segments": [
                {
                    "points": segment._line.points.round(2).tolist(),
                    "width": segment.width,
                    "lanes": sum(segment.lanes),
                    "two_way": all(segment.lanes),
                    "left": segment.lanes[self.tracks.side < 0],
                }
                for segment in self.segments
            ],
            "junctions": [
                {"at": at.round(2).tolist(), "radius": layout.radius(node)}
                for node, at in enumerate(layout.nodes)
            ],
        }


def as_point(where: Any, what: str) -> tuple[float, ...]:
    if isinstance(where, Agent):
        return where.x, where.y
    if not isinstance(where, list | tuple | np.ndarray) or len(where) not in (2, 3):
        raise ModelError(f"{what} must be (x, y), (x, y, z) or an agent, not {where!r}.")
    return tuple(checks.number(value, f"{what}: a coordinate") for value in where)
