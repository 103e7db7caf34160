"""The cells of a field, and which of them walls part from each other."""

from collections.abc import Iterable
from math import ceil
from typing import Any

import numpy as np

from evsim.bodies.arrays import Flags, Floats, Rows
from evsim.bodies.geometry import crossing, planar
from evsim.bodies.motion.kinematics import Kinematics

_ABOVE = 0.5  # A wall counts if it stands this far above the field's floor.
_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


class Lattice:
    """Cells are numbered row by row from y = 0. With a `z` of None, walls do not count."""

    def __init__(
        self, physics: Kinematics, cell: float, z: float | None, shut: Iterable[str]
    ) -> None:
        self._space = space = physics.space
        self.shape = rows, columns = self.shape_for(space, cell)
        self.dx, self.dy = space.width / columns, space.height / rows
        self.size, self.area = rows * columns, self.dx * self.dy
        self._steps, self._last = np.array([self.dx, self.dy]), np.array([columns - 1, rows - 1])
        low, high = space._evsim_walls.heights.T
        self._relevant = space._evsim_walls.opaque & (z is not None)
        if z is not None and physics.spatial:
            self._relevant &= (low <= z + _ABOVE) & (z + _ABOVE <= high)
        self._relevant[-4:] = False  # The environment's sides, where the grid ends anyway.
        self._by_wall = np.zeros(self.size, bool)  # Speed: others need no test.
        if self._relevant.any():
            cells = np.arange(self.size)
            reach = np.full(self.size, np.hypot(self.dx, self.dy))
            near, walls = space._evsim_walls.near(self._centres(cells), reach)
            self._by_wall[near[self._relevant[walls]]] = True
        self.cut(shut)

    @staticmethod
    def shape_for(space: Any, cell: float) -> tuple[int, int]:
        # A side that is a whole number of cells, but for rounding, gets no more.
        rows, columns = (
            ceil(min(s / cell, 1e18) * (1 - 1e-12)) for s in (space.height, space.width)
        )
        return rows, columns

    def cut(self, shut: Iterable[str]) -> None:
        """Set `beside`: each cell's neighbours to the west, east, south and north.

        Where a wall or the edge is in the way, that is the cell itself.
        """
        self._separating = self._relevant & self._space._evsim_walls.standing(shut)
        cells = np.arange(self.size).reshape(self.shape)
        self.beside = np.tile(cells.ravel(), (4, 1))
        for side, (a, b) in enumerate([(cells[:, :-1], cells[:, 1:]), (cells[:-1], cells[1:])]):
            a, b = a.ravel(), b.ravel()
            joined = np.ones(len(a), bool)
            k = np.flatnonzero(self._by_wall[a])
            one, other = self._centres(a[k]), self._centres(b[k])
            # Both ways, as a line is not stopped by a wall that it starts on.
            joined[k] = ~(self._separated(one, other) | self._separated(other, one))
            a, b = a[joined], b[joined]
            self.beside[2 * side, b], self.beside[2 * side + 1, a] = a, b

    def links(self, diffusion: float) -> tuple[Rows, Floats]:
        """The pairs of joined cells, and the share of their difference that flows in a second."""
        ahead = self.beside[1::2]
        axis, cells = np.nonzero(ahead != np.arange(self.size))
        return np.array([cells, ahead[axis, cells]]), diffusion / self._steps[axis] ** 2

    def around(self, points: Floats) -> tuple[Rows, Floats]:
        """For each point, four cells and their bilinear weights, with none behind a wall."""
        place = np.minimum(np.maximum(points / self._steps - 0.5, 0.0), self._last)
        low = place.astype(np.intp)
        corners = np.minimum(low[:, None] + _CORNERS, self._last)
        cells = corners[:, :, 1] * self.shape[1] + corners[:, :, 0]
        weights = abs(1 - _CORNERS - (place - low)[:, None]).prod(axis=2)
        if len(k := np.flatnonzero(self._by_wall[cells[:, 0]])):
            hidden = self._separated(points[k].repeat(4, axis=0), self._centres(cells[k].ravel()))
            hidden = hidden.reshape(-1, 4)
            hidden[hidden.all(axis=1)] = False  # A nook that is smaller than a cell.
            kept = np.where(hidden, 0.0, np.maximum(weights[k], 1e-100))
            weights[k] = kept / kept.sum(axis=1, keepdims=True)
        return cells, weights

    def _centres(self, cells: Rows) -> Floats:
        row, column = np.divmod(cells, self.shape[1])
        return (np.column_stack([column, row]) + 0.5) * self._steps  # type: ignore[no-any-return]

    def _separated(self, starts: Floats, ends: Floats) -> Flags:
        space, separated = self._space, np.zeros(len(starts), bool)
        if len(starts):
            spans = planar(ends - starts)
            i, walls = space._evsim_walls.near((starts + ends) / 2, abs(spans) / 2)
            i, walls = i[self._separating[walls]], walls[self._separating[walls]]
            segments = space._evsim_walls.segments[walls] - np.tile(starts[i], 2)
            separated[i[crossing(spans[i], planar(segments), planar(segments[:, 2:])) > 0]] = True
        return separated
