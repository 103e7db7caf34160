"""Neighbour search: a sparse grid over one family."""

from collections.abc import Collection, Iterable
from math import ceil, inf, sqrt
from operator import attrgetter
from typing import Generic, Protocol, TypeVar

from evsim.model.space import Point, Space


class Located(Point, Protocol):
    id: int


T = TypeVar("T", bound=Located)

_BY_ID = attrgetter("id")
_FEW = 6  # Speed: up to this many members, a scan is cheaper than nine cells.


def layout(size: float, reach: float | None) -> tuple[int, float]:
    """Along one side, the number of cells and the cells per unit of length."""
    if reach is None:
        return ceil(size), 1.0
    # Cells are a little wider than the reach, so that rounding never puts two points that are
    # exactly in reach two cells apart. The cap keeps that margin above the rounding error.
    count = int(min(max(size / (reach * 1.000001), 1), 2**24))
    return count, count / size


class Grid(Generic[T]):
    """Cells at least `reach` wide, or the space's unit cells if `reach` is None.

    Only occupied cells are stored, so a vast empty space costs nothing. Answers are in id order
    and leave out the agent that asks.
    """

    def __init__(self, space: Space, reach: float | None, members: Collection[T]) -> None:
        self.reach = reach
        self._space = space
        self._members = members  # A live view, in id order.
        self._columns, self._scale_x = layout(space.width, reach)
        self._rows, self._scale_y = layout(space.height, reach)
        self._around = [i * self._rows + j for i in (-1, 0, 1) for j in (-1, 0, 1)]
        self._half_x = space.width / 2 if space.wraps else inf
        self._half_y = space.height / 2 if space.wraps else inf
        self._cells: dict[int, dict[T, None]] = {}
        for member in members:
            self.add(member)

    def key(self, x: float, y: float) -> int:
        """The cell of a point. The far walls of a box belong to its last cells."""
        column, row = int(x * self._scale_x), int(y * self._scale_y)
        if column == self._columns:
            column -= 1
        if row == self._rows:
            row -= 1
        return column * self._rows + row

    def add(self, member: T) -> None:
        self._cells.setdefault(self.key(member.x, member.y), {})[member] = None

    def discard(self, member: T) -> None:
        key = self.key(member.x, member.y)
        cell = self._cells[key]
        del cell[member]
        if not cell:
            del self._cells[key]

    def here(self, centre: T) -> list[T]:
        """The members in the same cell as `centre`."""
        cell = self._cells.get(self.key(centre.x, centre.y))
        if cell is None:
            return []
        found = [*cell]
        if centre in cell:
            found.remove(centre)
        if len(found) > 1:
            found.sort(key=_BY_ID)
        return found

    def within(self, radius: float, centre: T) -> list[T]:
        """The members at most `radius` from `centre`. The radius must not exceed the reach."""
        x, y = centre.x, centre.y
        half_x, half_y = self._half_x, self._half_y
        found = []
        for other in self._members if len(self._members) <= _FEW else self._nearby(x, y):
            # Speed: Space.distance, inlined. It must give the same bits.
            dx = abs(other.x - x)
            if dx > half_x:
                dx = 2 * half_x - dx
            if dx <= radius and other is not centre:
                dy = abs(other.y - y)
                if dy > half_y:
                    dy = 2 * half_y - dy
                if sqrt(dx * dx + dy * dy) <= radius:
                    found.append(other)
        if len(found) > 1:
            found.sort(key=_BY_ID)
        return found

    def _nearby(self, x: float, y: float) -> Iterable[T]:
        column, row = int(x * self._scale_x), int(y * self._scale_y)
        if 0 < column < self._columns - 1 and 0 < row < self._rows - 1:
            key, offsets = column * self._rows + row, self._around
        else:
            key, offsets = 0, self._at_edge(self.key(x, y))
        cells = self._cells
        nearby: list[T] = []
        for offset in offsets:
            if key + offset in cells:
                nearby += cells[key + offset]
        return nearby

    def _at_edge(self, key: int) -> list[int]:
        # In a box the cells across the seam hold nobody in reach, so looking there is harmless.
        column, row = divmod(key, self._rows)
        columns = {(column + i) % self._columns for i in (-1, 0, 1)}
        rows = {(row + j) % self._rows for j in (-1, 0, 1)}
        return [i * self._rows + j for i in columns for j in rows]
