"""The cells of a field on each floor, their pieces between walls, and what joins those.

Pieces are numbered first by cell, for the one that has the cell's centre: row by row from y = 0,
and floor by floor from the field's own. The other pieces follow. Stairs belong to the floor at
their foot, and an edge with no wall, as round a stairwell, is joined to the floor below it.
"""

from collections.abc import Iterable
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy import sparse

from evsim.bodies.arrays import Flags, Floats, Ints, Rows, least_of_each, spread
from evsim.bodies.geometry import Planar, as_xy, crossing, dot, planar, unit
from evsim.bodies.land.plans import Plan
from evsim.bodies.land.shapes import grown, outline, segments_of
from evsim.bodies.motion.kinematics import Kinematics
from evsim.bodies.processes.cutting import (
    PROBE,
    continuations,
    free_ends,
    passing,
    pieces_of,
    sides_of,
)

_ABOVE = 0.5  # A wall counts if it stands this far above the floor.
_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
# Flow crowds round the end of a wall, more than a cell's mean can show. By the closed form for a
# slit, a side that starts there passes about twice what its length suggests.
_AT_A_JAMB = 2.0
# Speed: a sliver counts as large enough to drain no more than this many times as fast as a cell.
_FASTEST = 8.0


class _Links(NamedTuple):
    """Sides that two pieces share."""

    first: Rows
    second: Rows
    across: Planar  # From the first toward the second, and as long as the side.
    near: Floats  # From the side to the first's centre, as a share of the way between centres.
    conductance: Floats  # Its length over that way.

    def take(self, which: Flags) -> "_Links":
        parts: Any = (each[which] for each in self)
        return _Links(*parts)


class Lattice:
    """`z` is on the field's own floor. A `layer` is a floor, counted on from that one."""

    def __init__(
        self, physics: Kinematics, cell: float, z: float, through_walls: bool, shut: Iterable[str]
    ) -> None:
        space, self._ground, self._walls = physics.space, physics.ground, physics.walls
        self.shape = rows, columns = self.shape_for(space, cell)
        self.dx, self.dy = space.width / columns, space.height / rows
        self.count, self.area = rows * columns, self.dx * self.dy
        self._steps, self._last = np.array([self.dx, self.dy]), np.array([columns - 1, rows - 1])
        self.heights, self._home = np.array([z]), 0  # By layer.
        if self.floors_of(physics) > 1:
            floors = self._ground.surfaces.z
            self._home = max(int(floors.searchsorted(z + _ABOVE, side="right")) - 1, 0)
            self.heights = np.roll(floors, -self._home)
        # By layer and wall.
        self._meets = np.tile(self._walls.opaque & (not through_walls), (len(self.heights), 1))
        if physics.spatial and self._ground is not None:
            (low, high), level = self._ground.whole_heights.T, self.heights[:, None] + _ABOVE
            self._meets[:, : len(low)] &= (low <= level) & (level <= high)
        self._make_pieces()
        self._make_links()
        self.cut(shut)

    @staticmethod
    def floors_of(physics: Kinematics) -> int:
        return 1 if physics.ground is None else int(physics.ground.surfaces.floors)

    @staticmethod
    def shape_for(space: Any, cell: float) -> tuple[int, int]:
        # A side that is a whole number of cells, but for rounding, gets no more.
        rows, columns = (
            ceil(min(s / cell, 1e18) * (1 - 1e-12)) for s in (space.height, space.width)
        )
        return rows, columns

    def _make_pieces(self) -> None:
        layers = len(self.heights)
        parts, regions = [(np.empty(0, object), np.empty(0, np.intp), np.empty(0, bool))], []
        for layer in range(layers):
            segments = self._walls.segments[self._meets[layer]]
            if layers > 1:
                regions.append(_region(self._ground.plan, (layer + self._home) % layers))
                segments = np.vstack([segments, segments_of(outline(regions[-1])).reshape(-1, 4)])
            if len(segments):
                segments = np.vstack([segments, continuations(segments, self._steps)])
                shapes, cells, central = pieces_of(segments, self._steps, self._last + 1)
                parts.append((shapes, cells + layer * self.count, central))
        self._shapes, cells, central = map(np.concatenate, zip(*parts, strict=True))
        whole = np.arange(layers * self.count)
        self._numbers = np.where(central, cells, len(whole) + np.cumsum(~central) - 1)  # By shape.
        self._counts = np.bincount(cells, minlength=len(whole))  # Of each cell's shapes.
        self._firsts = self._counts.cumsum() - self._counts
        self.cells = np.concatenate([whole, cells[~central]])  # From here on, by piece.
        self.size = len(self.cells)
        self.shares = np.ones(self.size)  # Of a cell's area.
        self.shares[self._numbers] = shapely.area(self._shapes) / self.area
        self._on_floor = np.ones(self.size, bool)
        inner = self._centres(self.cells)
        inner[self._numbers] = shapely.get_coordinates(shapely.point_on_surface(self._shapes))
        # For each piece of a cut cell: its number, its layer, and the x and y of a point in it.
        self.inner_points = np.column_stack(
            [self._numbers, cells // self.count, inner[self._numbers]]
        )
        for layer, region in enumerate(regions):
            these = self.cells // self.count == layer
            self._on_floor[these] = shapely.intersects_xy(region, *inner[these].T)

    def _make_links(self) -> None:
        between_cuts, self._crossed = self._links_of_cut_cells()
        parts = [between_cuts]
        cells = np.arange(len(self._counts)).reshape(-1, *self.shape)
        for a, b, across, way in (
            (cells[..., :-1], cells[..., 1:], self.dy + 0j, self.dx),
            (cells[:, :-1], cells[:, 1:], self.dx * 1j, self.dy),
        ):
            whole = (self._counts[a] == 0) & (self._counts[b] == 0)
            ones = np.ones(whole.sum())
            parts.append(
                _Links(a[whole], b[whole], across * ones, ones / 2, abs(across) / way * ones)
            )
        self._links = links = _Links(*map(np.concatenate, zip(*parts, strict=True)))
        ends, twice = np.concatenate([links.first, links.second]), np.tile(links.conductance, 2)
        usual = 2 * (self.dx / self.dy + self.dy / self.dx)
        least = np.bincount(ends, twice, self.size) / (_FASTEST * usual)
        self.shares = np.maximum(self.shares, least)

    def _links_of_cut_cells(self) -> tuple[_Links, tuple[Ints, Ints]]:
        """With each pair of a link and a wall or a door that lies across it."""
        shape, starts, ends = sides_of(self._shapes)
        middles, normals = (starts + ends) / 2, -1j * unit(ends - starts)
        beyond, first = as_xy(middles + PROBE * normals), self._numbers[shape]
        layers = self.cells[first] // self.count
        second = self.locate(beyond, layers)
        lengths = abs(ends - starts) / np.where(self._counts[self.cells[second]] > 0, 2, 1)
        joined = self._on_floor[first] == self._on_floor[second]
        if len(edges := np.flatnonzero(self._on_floor[first] & ~joined)):
            second[edges] = self._below(beyond[edges], layers[edges])
            joined[edges], lengths[edges] = second[edges] >= 0, abs(ends - starts)[edges]
        joined &= (first != second) & (
            (beyond > 0) & (beyond < self._steps * (self._last + 1))
        ).all(axis=1)
        centres = planar(self._centres(self.cells))
        centres[self._numbers] = planar(shapely.get_coordinates(shapely.centroid(self._shapes)))
        near, far = (
            np.maximum(abs(dot(centres[each] - middles, normals)), 0.01 * self._steps.min())
            for each in (first, second)
        )
        conductance = lengths / (near + far)
        for layer, meets in enumerate(self._meets):
            tips, ways = free_ends(self._walls.segments[meets & (self._walls.door < 0)])
            k = np.flatnonzero(layers == layer)
            conductance[k[passing(starts[k], ends[k], tips + 10 * PROBE * ways)]] *= _AT_A_JAMB
        links = _Links(first, second, lengths * normals, near / (near + far), conductance)
        crossed = self._crossings(
            as_xy(middles - PROBE * normals)[joined], beyond[joined], layers[joined]
        )
        return links.take(joined), crossed

    def _below(self, points: Floats, layers: Ints) -> Rows:
        """The piece of the next floor down at each point, or -1."""
        found, floors = np.full(len(points), -1), self._ground.plan.floors
        for level, floor in enumerate(floors):
            layer = np.full(len(points), (level - self._home) % len(floors))
            pieces = self.locate(points, layer)
            solid = shapely.union_all([wall for wall, _ in floor.walls if wall.area])
            there = self._on_floor[pieces] & ~shapely.intersects_xy(solid, *points.T)
            found = np.where(there & (floor.z < self.heights[layers]), pieces, found)
        return found

    def cut(self, shut: Iterable[str]) -> None:
        """Part the pieces that have a wall or one of these doors between them."""
        self._standing = self._walls.standing(shut)
        link, wall = self._crossed
        self._open = np.ones(len(self._links.first), bool)
        self._open[link[self._standing[wall]]] = False
        vars(self).pop("_slopes", None)

    def links(self, diffusion: float) -> tuple[Rows, Floats, Floats]:
        """As `Diffusion.connect` takes them."""
        links = self._links.take(self._open)
        flows = diffusion * links.conductance / self.area
        return np.array([links.first, links.second]), flows, self.shares

    @cached_property
    def _slopes(self) -> Any:
        """By Gauss's theorem, what the rise to each neighbour adds to a piece's gradient."""
        first, second, across, near, _ = self._links.take(self._open)
        own, other = np.concatenate([first, second]), np.concatenate([second, first])
        slopes = np.concatenate([across * near, across * (near - 1)]) / self.shares[own]
        return sparse.csr_array((slopes / self.area, (own, other)), (self.size, self.size))

    def neighbours(self, pieces: Rows) -> tuple[Ints, Rows, Planar]:
        """For each neighbour of one of these: that one's place, the neighbour, and its slope."""
        slopes = self._slopes
        firsts = slopes.indptr[pieces].astype(np.intp)
        counts = slopes.indptr[pieces + 1] - firsts
        entries = spread(firsts, counts)
        return np.arange(len(pieces)).repeat(counts), slopes.indices[entries], slopes.data[entries]

    def layers(self, points: Floats) -> Ints:
        """Of the ground under each (x, y, z)."""
        if len(self.heights) == 1:
            return np.zeros(len(points), np.intp)
        surfaces = self._ground.surfaces
        floors = np.concatenate([np.arange(surfaces.floors), surfaces.lower])
        return (floors[surfaces.under(points)] - self._home) % surfaces.floors  # type: ignore[no-any-return]

    def locate(self, points: Floats, layers: Ints) -> Rows:
        """The piece that each (x, y) is in."""
        place = self._places(points)
        pieces: Rows = layers * self.count + place[:, 1] * self.shape[1] + place[:, 0]
        if len(k := (self._counts[pieces] > 1).nonzero()[0]):
            counts = self._counts[pieces[k]]
            point, shape = np.arange(len(k)).repeat(counts), spread(self._firsts[pieces[k]], counts)
            gaps = shapely.distance(self._shapes[shape], shapely.points(points[k])[point])
            pieces[k] = self._numbers[shape[least_of_each(point, gaps)]]
        return pieces

    def numbers_now(self, inner_points: Floats, size: int) -> Rows:
        """Of the `size` pieces of a lattice that had these `inner_points`."""
        numbers, (before, layers) = np.arange(size), inner_points[:, :2].T.astype(np.intp)
        numbers[before] = self.locate(inner_points[:, 2:], layers)
        return numbers

    def around(self, points: Floats) -> tuple[Rows, Floats]:
        """For each (x, y, z), four pieces and their bilinear weights, with none behind a wall."""
        layers, points = self.layers(points), points[:, :2]
        place = np.minimum(np.maximum(points / self._steps - 0.5, 0.0), self._last)
        low = place.astype(np.intp)
        corners = np.minimum(low[:, None] + _CORNERS, self._last)
        pieces = layers[:, None] * self.count + corners[:, :, 1] * self.shape[1] + corners[:, :, 0]
        weights = abs(1 - _CORNERS - (place - low)[:, None]).prod(axis=2)
        if len(k := self._counts[pieces].any(axis=1).nonzero()[0]):
            starts, layers = points[k].repeat(4, axis=0), layers[k].repeat(4)
            corners = corners[k].reshape(-1, 2)
            # A point of each cell that is near, but plainly inside it.
            lows, margin = corners * self._steps, 1e-3 * self._steps
            nearest = np.minimum(np.maximum(starts, lows + margin), lows + self._steps - margin)
            is_own = (corners == self._places(starts)).all(axis=1)
            nearest[is_own] = starts[is_own]
            found = self.locate(nearest, layers)
            own = found.reshape(-1, 4)[np.arange(len(k)), is_own.reshape(-1, 4).argmax(axis=1)]
            shown = self._on_floor[found] == self._on_floor[own].repeat(4)
            line, wall = self._crossings(starts, nearest, layers)
            shown[line[self._standing[wall]]] = False
            kept = shown * self.shares[found]
            kept = kept.reshape(-1, 4) * np.maximum(weights[k], 1e-100)
            pieces[k], weights[k] = found.reshape(-1, 4), kept / kept.sum(axis=1, keepdims=True)
        return pieces, weights

    def stretches(self, start: Floats, spans: Floats) -> tuple[Ints, Floats, Floats]:
        """Lines cut at the cells' sides: each part's line, and its middle and size from 0 to 1."""
        each = np.arange(len(spans))
        lines, cuts = [each, each], [np.zeros(len(spans)), np.ones(len(spans))]
        for origin, span, step in zip(start, spans.T, self._steps, strict=False):
            first, last = int(origin // step), ((origin + span) // step).astype(np.intp)
            counts = abs(last - first)
            lines.append(each.repeat(counts))
            sides = spread(np.minimum(first, last) + 1, counts) * step
            cuts.append((sides - origin) / span[lines[-1]])
        line, cut = np.concatenate(lines), np.concatenate(cuts)
        order = np.lexsort((cut, line))
        line, cut = line[order], cut[order]
        k = np.flatnonzero(line[:-1] == line[1:])
        return line[k], (cut[k] + cut[k + 1]) / 2, cut[k + 1] - cut[k]

    def _places(self, points: Floats) -> Ints:
        """The column and the row of each point's cell."""
        return np.minimum(np.maximum(points / self._steps, 0), self._last).astype(np.intp)  # type: ignore[no-any-return]

    def _centres(self, cells: Rows) -> Floats:
        row, column = np.divmod(cells % self.count, self.shape[1])
        return (np.column_stack([column, row]) + 0.5) * self._steps  # type: ignore[no-any-return]

    def _crossings(self, starts: Floats, ends: Floats, layers: Ints) -> tuple[Ints, Ints]:
        """Each pair of one of these lines and a wall or a door that it crosses."""
        if not len(starts):
            return layers, layers
        spans = planar(ends - starts)
        i, walls = self._walls.near((starts + ends) / 2, abs(spans) / 2)
        segments = self._walls.segments[walls] - np.tile(starts[i], 2)
        hit: Flags = crossing(spans[i], planar(segments), planar(segments[:, 2:])) > 0
        hit &= self._meets[layers[i], walls]
        return i[hit], walls[hit]


def _region(plan: Plan, level: int) -> Any:
    """A floor with the stairs that rise from it, and without the wells of those that come up."""
    wells = [grown(s.box(), 1e-5) for s in plan.stairs if s.lower < level <= s.upper]
    region = shapely.difference(plan.floors[level].cover, shapely.union_all(wells))
    shapely.prepare(region)
    return region
