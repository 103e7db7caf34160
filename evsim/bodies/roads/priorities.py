"""Who gives way to whom: by the roads' ranks, their roundabouts and the map's signs."""

from collections import defaultdict
from collections.abc import Iterable
from math import pi, remainder, tau
from typing import NamedTuple

from evsim.bodies.roads.graph import components
from evsim.bodies.roads.marks import Mark
from evsim.bodies.roads.tracks import Tracks

_STRAIGHT = pi / 6
_FACING = 3 * pi / 4
# How far before its junction a mark may stand, in metres beyond the stop line.
_REACH = {"give way": 40.0, "stop": 40.0, "signals": 25.0, "mini roundabout": 0.0}

# The Highway Capacity Manual's base critical gaps, in seconds: from a minor road to the kerb side,
# straight over and across, and for a turn across from a major road.
_TO_KERB_SIDE, _OVER, _ACROSS, _LEAST_GAP = 6.2, 6.5, 7.1, 4.1

Movement = tuple[int, int]  # The streets before and after a junction.


class Standing(NamedTuple):
    """Of a street at the junction that it leads to. The higher goes first."""

    circulates: bool
    unsigned: bool
    rank: int
    goes_on: bool  # It is not the stem of a T.
    wide: bool


class Priorities:
    def __init__(self, tracks: Tracks, marks: Iterable[tuple[Mark, int, float]]) -> None:
        """Each mark comes with a link that passes it, and how far along that it is."""
        self._side, self._layout = tracks.side, (layout := tracks.layout)
        marked: dict[str, set[int]] = defaultdict(set)
        for mark, link, along in marks:
            if self._governs(mark, link, along):
                marked[mark.kind].add(link)
        self.stops = marked["stop"]
        self.signalled = {layout.junction_after(link) for link in marked["signals"]}
        self._small_roundabouts = {layout.junction_after(k) for k in marked["mini roundabout"]}
        round_links = [k for k, n in enumerate(layout.lanes) if n and layout.circulates(k)]
        self._small_roundabouts |= {
            layout.junction_after(k) for k in round_links if layout.inner[k]
        }
        self.approaches: dict[int, list[int]] = defaultdict(list)  # By junction.
        self.standing: dict[int, Standing] = {}
        signed = marked["stop"] | marked["give way"]
        for link in layout.streets:
            self.approaches[layout.junction_after(link)].append(link)
            goes_on = any(abs(self._turn(link, after)) < _STRAIGHT for after in tracks.exits[link])
            self.standing[link] = Standing(
                layout.circulates(link),
                link not in signed,
                layout.segments[link // 2].rank,
                goes_on,
                layout.lanes[link] > 1,
            )
        self.minor = {link for link in layout.streets if self._is_minor(link)}
        ends = [(layout.starts[k], layout.starts[k ^ 1]) for k in round_links]
        ring_of = components(len(layout.nodes), [pair for pair in ends if pair[0] >= 0])
        rings: dict[int, list[int]] = defaultdict(list)
        self.ring: dict[int, list[int]] = {}  # For each street of a roundabout, all its lanes.
        for link in round_links:
            if not layout.inner[link] and layout.starts[link] >= 0:
                self.ring[link] = rings[ring_of[layout.starts[link]]]
                self.ring[link] += tracks.lanes(link)

    def gives_way(self, own: Movement, other: Movement, under_lights: bool) -> bool:
        """For two movements from different streets into one junction."""
        lines = self._layout.lines
        angle = remainder(lines[other[0]].headings[-1] - lines[own[0]].headings[-1], tau)
        facing, from_kerb_side = abs(angle) > _FACING, angle * self._side < 0
        ours, theirs = self.standing[own[0]], self.standing[other[0]]
        if ours.circulates != theirs.circulates:
            return theirs.circulates
        if self._layout.junction_after(own[0]) in self._small_roundabouts:
            return not (facing or from_kerb_side)
        counted = 0 if under_lights else 3 if facing else len(ours)
        if ours[:counted] != theirs[:counted]:
            return ours[:counted] < theirs[:counted]
        return self.crosses(own) and not self.crosses(other) if facing else from_kerb_side

    def critical_gap(self, own: Movement, other: Movement, under_lights: bool) -> float:
        """The least that a driver who gives way accepts."""
        link = own[0]
        small = self._layout.junction_after(link) in self._small_roundabouts
        if under_lights or small or link not in self.minor or self.standing[other[0]].circulates:
            return _LEAST_GAP
        if self.crosses(own):
            return _ACROSS
        return _OVER if abs(self._turn(*own)) < _STRAIGHT else _TO_KERB_SIDE

    def crosses(self, movement: Movement) -> bool:
        """Whether it turns across oncoming traffic."""
        link, after = movement
        return after == link ^ 1 or self._turn(link, after) * self._side < -_STRAIGHT

    def _is_minor(self, link: int) -> bool:
        """Whether it meets a road with right of way, and not as a slip road does."""
        layout, own = self._layout, self.standing[link]
        junction, heading = layout.junction_after(link), layout.lines[link].headings[-1]
        for other in self.approaches[junction]:
            angle = abs(remainder(layout.lines[other].headings[-1] - heading, tau))
            theirs = self.standing[other]
            if theirs > own and (theirs.circulates or _STRAIGHT < angle < _FACING):
                return True
        return not own.circulates and (junction in self._small_roundabouts or not own.unsigned)

    def _turn(self, link: int, after: int) -> float:
        lines = self._layout.lines
        return remainder(lines[after].headings[0] - lines[link].headings[-1], tau)

    def _governs(self, mark: Mark, link: int, along: float) -> bool:
        """With no heading, it is for the traffic that is nearer to its junction."""
        layout = self._layout
        left = layout.lengths[link] - along
        if left > layout.setbacks[link ^ 1] + _REACH[mark.kind] or along < min(left, 0.5):
            return False
        if mark.heading is not None:
            return abs(remainder(layout.lines[link].heading(along) - mark.heading, tau)) < pi / 2
        return bool(left <= along or not layout.lanes[link ^ 1])
