"""Neighbour search: a sparse grid over one family."""

from collections.abc import Callable, Collection
from math import ceil, floor, inf, sqrt
from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

from evsim.model.space import Point, Space


class Located(Point, Protocol):
    id: int


T = TypeVar("T", bound=Located)

BY_ID = attrgetter("id")
_MOST_REMEMBERED = 4096


def layout(size: float, reach: float | None) -> tuple[int, float]:
    """Along one side, the number of cells and the cells per unit of length."""
    if reach is None:
        return ceil(size), 1.0
    # Cells are a little wider than the reach, so that rounding never puts two points that are
    # exactly in reach two cells apart. The cap keeps that margin above the rounding error.
    count = int(min(max(size / (reach * 1.000001), 1), 2**24))
    return count, count / size


class SpatialIndex(Protocol[T]):
    """Answers are in id order, and leave out the member that asks."""

    reach: float | None

    @property
    def sparse(self) -> bool: ...
    def key(self, point: Point) -> int: ...
    def place(self, member: T, /) -> None: ...
    def discard(self, member: T, /) -> None: ...
    def here(self, centre: Any) -> list[T]: ...
    def within(self, radius: float) -> Callable[[Any], list[T]]: ...


class Grid(Generic[T]):
    """Cells at least `reach` wide, or the space's unit cells if `reach` is None.

    Only occupied cells are stored, so empty space costs nothing. A search starts from a member,
    or from any point.
    """

    def __init__(self, space: Space, reach: float | None, members: Collection[T]) -> None:
        self.reach = reach
        self._column_count, self._scale_x = layout(space.width, reach)
        self._row_count, self._scale_y = layout(space.height, reach)
        self._around: dict[int, list[int]] = {}
        self._half_x = space.width / 2 if space.wraps else inf
        self._half_y = space.height / 2 if space.wraps else inf
        self._cells: dict[int, dict[T, None]] = {}
        self._keys: dict[T, int] = {}
        for member in members:
            self.place(member)

    @property
    def sparse(self) -> bool:
        """Whether most members are alone in their cells."""
        return len(self._keys) <= 1.5 * len(self._cells)

    def key(self, point: Point) -> int:
        """The cell of a point. The far walls of a box belong to its last cells."""
        column, row = floor(point.x * self._scale_x), floor(point.y * self._scale_y)
        rows = self._row_count
        if column == self._column_count:
            column -= 1
        return column * rows + (row - 1 if row == rows else row)

    def place(self, member: T) -> None:
        """Take in a new member, or one that has moved."""
        column, row = floor(member.x * self._scale_x), floor(member.y * self._scale_y)
        # Speed: away from the far walls, this is the key.
        inside = column < self._column_count and row < self._row_count
        key = column * self._row_count + row if inside else self.key(member)
        cells, old = self._cells, self._keys.get(member)
        if old is not None:
            if key == old:
                return
            cell = cells[old]
            del cell[member]
            if not cell:
                del cells[old]
        self._keys[member] = key
        if key in cells:
            cells[key][member] = None
        else:
            cells[key] = {member: None}

    def discard(self, member: T) -> None:
        key = self._keys.pop(member)
        del self._cells[key][member]
        if not self._cells[key]:
            del self._cells[key]

    def here(self, centre: Any) -> list[T]:
        """The members in the same cell as `centre`."""
        cell = self._cells.get(self.key(centre), ())
        found = [*cell]
        if centre in cell:
            found.remove(centre)
        if len(found) > 1:
            found.sort(key=BY_ID)
        return found

    def within(self, radius: float) -> Callable[[Any], list[T]]:
        """A search for the members at most `radius`, no more than the reach, from a centre."""
        cells, keys, around = self._cells, self._keys, self._around
        half_x, half_y = self._half_x, self._half_y

        def search(centre: Any) -> list[T]:
            x, y = centre.x, centre.y
            key = keys.get(centre) or self.key(centre)
            found = []
            for near in around.get(key) or self._keys_around(key):
                if near in cells:
                    for other in cells[near]:
                        if other is centre:
                            continue
                        # Speed: Space.distance, inlined. It must give the same bits.
                        dx, dy = other.x - x, other.y - y
                        if dx > half_x or -dx > half_x:
                            dx = 2.0 * half_x - abs(dx)
                        if dy > half_y or -dy > half_y:
                            dy = 2.0 * half_y - abs(dy)
                        if sqrt(dx * dx + dy * dy) <= radius:
                            found.append(other)
            if len(found) > 1:
                found.sort(key=BY_ID)
            return found

        return search

    def _keys_around(self, key: int) -> list[int]:
        """Those of a cell and its neighbours."""
        rows, columns = self._row_count, self._column_count
        column, row = divmod(key, rows)
        if 0 < column < columns - 1 and 0 < row < rows - 1:
            left, right = key - rows, key + rows
            found = [left - 1, left, left + 1, key - 1, key, key + 1, right - 1, right, right + 1]
        else:
            # In a box the cells across the seam hold nobody in reach, so looking is harmless.
            across = {(column + i) % columns for i in (-1, 0, 1)}
            down = {(row + j) % rows for j in (-1, 0, 1)}
            found = [i * rows + j for i in across for j in down]
        if len(self._around) < _MOST_REMEMBERED:
            self._around[key] = found
        return found
