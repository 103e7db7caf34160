"""One floor and its stairs, laid flat and shrunk by a clearance, with the corners for paths."""

import math
from typing import Any

import numpy as np
import shapely

from evsim.bodies.arrays import Flags, Floats, Ints, spread
from evsim.bodies.geometry import (
    as_xy,
    cross,
    dot,
    nearest_on,
    norm,
    planar,
)
from evsim.bodies.land.plans import Plan
from evsim.bodies.land.shapes import grown, outline, polygons_of
from evsim.bodies.land.visibility import Rings, Triangles, bearing_of, polygons_of_stars, stars_see

SLACK = 1e-5  # A line of sight may cut this far into the clearance, so that it can follow an edge.
_OCTAGON = 1.0825  # A mitre limit: just over 1 / cos(22.5°).
_ROOM_STEPS = np.geomspace(0.1, 8.0, 14)
_CELLS = 4096
_EYES = 512  # Nodes whose views are worked out at once.
_TREAD = 0.25  # Between the nodes across the middle of the stairs, where two floor maps join.


class FloorMap:
    """`free` is where a walker's centre may be. `nodes` are its corners, then the stairs' nodes."""

    def __init__(self, plan: Plan, level: int, walls: Floats, clearance: float) -> None:
        ground, self.stair_points = plan.floors[level].walkable, {}
        for flight, stairs in enumerate(plan.stairs):
            if level in (stairs.lower, stairs.upper):
                ground |= _stairs_area(plan, level, flight, clearance)
                room = max(stairs.width / 2 - clearance, 0)
                across = np.linspace(-room, room, 2 * math.ceil(room / _TREAD) + 1)
                left, right = stairs.across(stairs.run / 2)
                offsets = np.outer(across / stairs.width, right - left)
                self.stair_points[flight] = (left + right) / 2 + offsets
        lines = shapely.linestrings(walls.reshape(-1, 2, 2))
        self.solid = shapely.multilinestrings(lines)
        # As thin polygons, walls get the same cut corners at their ends as the ground has.
        thin = shapely.buffer(lines, SLACK, cap_style="square", join_style="mitre")
        self.ground = ground - shapely.union_all([shapely.Polygon(), *thin])
        inset = max(clearance, 1e-3) - 3 * SLACK  # A gap of twice the clearance stays open.
        free = shapely.buffer(self.ground, -inset, join_style="mitre", mitre_limit=_OCTAGON)
        self.free = shapely.MultiPolygon(polygons_of(shapely.simplify(free, SLACK / 10)))
        self.edge = outline(self.free)
        self.sight = grown(self.free, SLACK)
        shapely.prepare([self.free, self.edge, self.sight, self.solid])
        self.rings, self.border = Rings(self.sight), Rings(self.free)
        self.triangles = Triangles(self.sight)
        self._find_nodes()
        self.convex = not len(self.nodes) and len(self.free.geoms) == 1
        self._make_cells()

    def _find_nodes(self) -> None:
        points = self.border.points
        before, after = points - points[self.border.previous], points[self.border.next] - points
        before, after = before / norm(before)[:, None], after / norm(after)[:, None]
        reflex = cross(planar(before), planar(after)) < -1e-9
        stair_points = np.concatenate([np.empty((0, 2)), *self.stair_points.values()])
        ids = [(flight, i) for flight, row in self.stair_points.items() for i in range(len(row))]
        usable = np.flatnonzero(self.contains(stair_points))
        self.stair_nodes = {ids[i]: int(reflex.sum()) + place for place, i in enumerate(usable)}
        self.nodes: Floats = np.concatenate([points[reflex], stair_points[usable]])
        anyway = np.zeros((len(usable), 2))  # A point on the stairs can be passed in any direction.
        self.before = planar(np.concatenate([before[reflex], anyway]))
        self.after = planar(np.concatenate([after[reflex], anyway]))
        self.x, self.y = self.nodes.T.copy()

    def room(self) -> Floats:
        """From each node, straight out from its corner, to the middle of the open ground there."""
        outward = as_xy(self.before - self.after)
        outward /= np.maximum(norm(outward), 1e-12)[:, None]
        spots = shapely.points(self.nodes + _ROOM_STEPS[:, None, None] * outward)
        clear = ~shapely.dwithin(self.edge, spots, 0.99 * _ROOM_STEPS[:, None])
        return outward * (_ROOM_STEPS[:, None] * clear).max(axis=0)[:, None]  # type: ignore[no-any-return]

    def is_tangent(self, nodes: Any, points: Floats, margin: float = 10 * SLACK) -> Flags:
        """Whether a line from near each point touches the node without running into its corner.

        A shortest path uses no other lines.
        """
        offset = (points - self.nodes[nodes]).view(complex)[..., 0]  # Speed: `planar` copies.
        one, other = cross(self.before[nodes], offset), cross(self.after[nodes], offset)
        return (np.minimum(one, other) <= margin) & (np.maximum(one, other) >= -margin)  # type: ignore[no-any-return]

    def link(self) -> tuple[Ints, Ints]:
        """Work out what each node sees. Gives the pairs of nodes that a path can go between."""
        homes, none = self.triangles.holding(self.nodes), np.empty(0, np.intp)
        residents, held = homes.argsort(), np.bincount(homes, minlength=self.triangles.count)
        starts = held.cumsum() - held
        # Speed: no path leaves a corner between these two directions, which narrow it a little.
        blind = np.column_stack([self.before - 1e-3 * self.after, 1e-3 * self.before - self.after])
        parts = [(np.empty((0, 4)), none, np.empty(0, object), none, none)]
        for start in range(0, len(homes), _EYES):
            batch = slice(start, start + _EYES)
            stars, sizes, eye, triangle = self.triangles.views(
                self.nodes[batch], homes[batch], blind[batch]
            )
            counts = held[triangle]
            a, b = eye.repeat(counts) + start, residents[spread(starts[triangle], counts)]
            keep = (a < b).nonzero()[0]
            for one, other in ((a, b), (b, a)):
                keep = keep[self.is_tangent(one[keep], self.nodes.take(other[keep], axis=0))]
            a, b = a[keep], b[keep]
            rows, (x, y) = (sizes.cumsum() - sizes)[a - start], (self.nodes[b] - self.nodes[a]).T
            seen = stars_see(stars, rows, sizes[a - start], x, y)
            visible = polygons_of_stars(stars, sizes, self.nodes[batch])
            parts.append((stars, sizes, visible, a[seen], b[seen]))
        self._stars, self._sizes, self._visible, a, b = map(
            np.concatenate, zip(*parts, strict=True)
        )
        shapely.prepare(self._visible)
        self._starts = np.cumsum(self._sizes) - self._sizes
        return self._without_skips(a, b)

    def _without_skips(self, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        """Speed: of the nodes in line from one, as along a row of doors, the nearest will do."""
        step = planar(self.nodes.take(b, axis=0) - self.nodes.take(a, axis=0))
        order = dot(step, step).argsort(kind="stable")
        a, b, step = a[order], b[order], step[order]
        ray = np.rint(bearing_of(step.real, step.imag) * 2**32).astype(np.intp)
        rays = np.column_stack([(a << 34) + ray % 2**34, (b << 34) + (ray + 2**33) % 2**34])
        kept = np.unique(rays, return_index=True)[1] // 2
        return np.divmod(np.unique(a[kept] * len(self.x) + b[kept]), max(len(self.x), 1))

    def sees(self, nodes: Ints, x: Floats, y: Floats) -> Flags:
        """Whether each node has a point in sight, which is given from that node."""
        return stars_see(self._stars, self._starts.take(nodes), self._sizes.take(nodes), x, y)

    def contains(self, xy: Floats) -> Flags:
        return shapely.intersects_xy(self.free, xy[:, 0], xy[:, 1])  # type: ignore[no-any-return]

    def nearest_free(self, xy: Floats) -> Floats:
        """The nearest free point to each, without crossing a wall; NaN if there is none."""
        result, out = xy.copy(), (~self.contains(xy)).nonzero()[0]
        if not len(out) or self.free.is_empty:
            result[out] = np.nan
            return result
        points = shapely.points(xy[out])
        lines = shapely.shortest_line(self.edge, points)
        result[out] = shapely.get_coordinates(lines)[::2]
        for i in out[shapely.intersects(self.solid, lines)]:
            result[i] = self._nearest_unblocked(xy[i])
        return result

    def _nearest_unblocked(self, point: Floats) -> Floats:
        corners = planar(self.border.points)
        sides = corners[self.border.next] - corners
        ends = as_xy(corners + nearest_on(sides, planar(point) - corners))
        gaps = norm(ends - point)
        near = np.argsort(gaps, kind="stable")[:32]
        # Start a little way along, as a point on a wall touches it whichever way it goes.
        starts = point + (ends[near] - point) * (SLACK / np.maximum(gaps[near, None], SLACK))
        lines = shapely.linestrings(np.stack([starts, ends[near]], axis=1))
        clear = near[~shapely.intersects(self.solid, lines)]
        return ends[clear[0]] if len(clear) else np.full(2, np.nan)

    def _make_cells(self) -> None:
        """Speed: what holds for a whole cell is worked out once, and spares each point a test."""
        low, high = np.reshape(self.ground.bounds, (2, 2))
        self._low, self._cell = low, max(0.5, math.sqrt(np.prod(high - low) / _CELLS))
        self._shape = ((high - low) / self._cell).astype(np.intp) + 1
        count = self._shape.prod()
        self._first, self._count = np.full(count, -1), np.zeros(count, np.intp)
        self._listed, self._sure = np.empty(0, np.intp), np.empty(0, bool)

    def _cells(self, x: Floats, y: Floats) -> Ints:
        """Of free points, which lie within the bounds."""
        column = ((x - self._low[0]) / self._cell).astype(np.intp)
        return column * self._shape[1] + ((y - self._low[1]) / self._cell).astype(np.intp)  # type: ignore[no-any-return]

    def candidates(self, x: Floats, y: Floats) -> tuple[Ints, Ints, Flags]:
        """The nodes that a path from each free point might head for.

        Gives how many there are for each, which they are, and which are surely in sight.
        """
        cells = self._cells(x, y)
        if len(new := cells[self._first[cells] < 0]):
            self._fill_cells(np.unique(new))
        counts = self._count[cells]
        places = spread(self._first[cells], counts)
        return counts, self._listed.take(places), self._sure.take(places)

    def _fill_cells(self, cells: Ints) -> None:
        corners = self._low + self._cell * np.column_stack(np.divmod(cells, self._shape[1]))
        boxes = shapely.box(*(corners - SLACK).T, *(corners + self._cell + SLACK).T)
        centres = corners + self._cell / 2
        tangent = [self.is_tangent(slice(None), centre, 0.71 * self._cell) for centre in centres]
        place, node = np.nonzero(tangent)
        seen = shapely.intersects(self._visible[node], boxes[place])
        place, node = place[seen], node[seen]
        sure = shapely.contains_properly(self._visible[node], boxes[place])
        counts = np.bincount(place, minlength=len(cells))
        self._count[cells] = counts
        self._first[cells] = len(self._listed) + np.cumsum(counts) - counts
        self._listed = np.concatenate([self._listed, node])
        self._sure = np.concatenate([self._sure, sure])


def _stairs_area(plan: Plan, level: int, flight: int, clearance: float) -> Any:
    """The stairs as a dead end off this floor."""
    stairs, floor = plan.stairs[flight], plan.floors[level].walkable
    # Where there is room it runs on, so that the middle of even a short flight is free.
    for more in (clearance + 0.01, 0.0):
        start, end = (0, stairs.run + more) if level == stairs.lower else (-more, stairs.run)
        if not floor.intersects(grown(stairs.box(start, end), -1e-3)):
            break
    return grown(stairs.box(start, end), 2e-5)
