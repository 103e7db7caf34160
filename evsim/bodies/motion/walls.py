"""Walls, as the laws and perception read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows, midpoints, spread, where
from evsim.bodies.geometry import Planar, planar, planar_view
from evsim.bodies.motion.footprints import Footprints, of_segments
from evsim.bodies.motion.indexes import Index

_BESIDE = 0.8  # Metres. Speed: up to this radius a grid answers, and beyond it a tree.
_FEW = 1200  # Pairs of a disc and a wall. Speed: up to so many, all are tried.
_MARGIN = 1e-6  # So that rounding loses nothing that touches.
_CELL_NUMBER = np.array([2.0**24, 1.0])  # From a cell's column and row.


class Pairs(NamedTuple):
    """From one thing to another that is near it."""

    i: Rows
    j: Rows
    offset: Planar
    distance: Floats

    def take(self, k: Rows) -> "Pairs":
        i, j, offset, distance = self
        return Pairs(i[k], j[k], offset[k], distance[k])


@dataclass(frozen=True, eq=False)
class Walls:
    """Upright sheets with no thickness, one to a row."""

    segments: Floats  # x0, y0, x1, y1.
    heights: Floats  # The z of the foot and of the top. Either may be infinite.
    # False for an edge, such as a lake's, that stops only those who walk and hides nothing.
    opaque: Flags
    door: Rows  # Its place in `doors`, or -1. A door counts only while it is shut.
    doors: tuple[str, ...] = ()

    def standing(self, shut: Iterable[str]) -> Flags:
        """By row: whether it is a wall, or one of these doors."""
        return np.isin(self.door, [-1, *map(self.doors.index, shut)])

    @cached_property
    def footprints(self) -> Footprints:
        return of_segments(self.segments)

    @cached_property
    def _lines(self) -> tuple[Planar, Planar, Planar]:
        """Each one's start, the vector to its end, and one over that."""
        starts = planar(self.segments)
        spans = planar(self.segments[:, 2:]) - starts
        return starts, spans, spans.conj() / np.maximum(abs(spans) ** 2, 1e-300)

    @cached_property
    def _piece_length(self) -> float:
        return max(1.0, float(abs(self._lines[1]).sum()) / 50_000)

    @cached_property
    def _pieces(self) -> tuple[Rows, Floats, Floats]:
        """The wall of each short piece, and the centre and the radius of a disc round it."""
        starts, spans = self.segments[:, :2], self.segments[:, 2:] - self.segments[:, :2]
        lengths = np.hypot(*spans.T)
        counts = np.ceil(lengths / self._piece_length).astype(np.intp).clip(1)
        wall, along = midpoints(counts)
        return wall, starts[wall] + spans[wall] * along[:, None], (lengths / counts / 2)[wall]

    @cached_property
    def _index(self) -> Index:
        wall, centres, radii = self._pieces
        return Index(np.arange(len(wall)), centres, radii)

    @cached_property
    def _grid(self) -> tuple[Floats, Rows]:
        """The numbers of cells, in order, each with a wall that may be beside a point in it."""
        wall, centres, radii = self._pieces
        reach = radii[:, None] + _BESIDE + 2 * _MARGIN
        low, high = (np.floor((centres + way) / self._piece_length) for way in (-reach, reach))
        columns, rows = (high - low + 1).astype(np.intp).T
        piece = np.arange(len(wall)).repeat(columns * rows)
        steps = np.divmod(spread(0 * rows, columns * rows), rows[piece])
        cells = (low[piece] + np.column_stack(steps)) @ _CELL_NUMBER
        entries = np.unique(cells + 1j * wall[piece])
        return entries.real.copy(), entries.imag.astype(np.intp)

    def _candidates(self, centres: Floats, radii: Floats) -> tuple[Rows, Rows]:
        if radii.max(initial=0.0) <= _BESIDE:
            cells, walls = self._grid
            own = np.floor(centres / self._piece_length) @ _CELL_NUMBER
            first = cells.searchsorted(own)
            counts = cells.searchsorted(own, "right") - first
            return np.arange(len(own)).repeat(counts), walls[spread(first, counts)]
        (who, pieces), count = self._index.near(centres, radii), len(self.segments)
        return np.divmod(np.unique(who * count + self._pieces[0][pieces]), count)

    def touching(self, centres: Floats, radii: Floats) -> Pairs:
        """From each disc, by its place, to the nearest point of each wall in it. In order."""
        points = planar_view(np.ascontiguousarray(centres, float))
        if len(points) * len(self.segments) <= _FEW:
            offset, distance = self._to_nearest(points[:, None], slice(None))
            who, wall = k = (distance <= (radii + _MARGIN)[:, None]).nonzero()
            return Pairs(who, wall, offset[k], distance[k])
        who, wall = self._candidates(centres, radii)
        pairs = Pairs(who, wall, *self._to_nearest(points[who], wall))
        return pairs.take(where(pairs.distance <= radii[who] + _MARGIN))

    def _to_nearest(self, points: Planar, walls: Rows | slice) -> tuple[Planar, Floats]:
        starts, spans, inverses = self._lines
        offset = starts[walls] - points
        offset -= spans[walls] * np.minimum(np.maximum((offset * inverses[walls]).real, -1.0), 0.0)
        return offset, np.abs(offset)

    def near(self, centres: Floats, radii: Floats) -> tuple[Rows, Rows]:
        """As `Index.near`, with each pair once and in order."""
        return self.touching(centres, radii)[:2]
