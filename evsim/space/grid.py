"""Neighbour search: a sparse grid over one family."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection
from math import ceil, floor, inf, sqrt
from operator import attrgetter
from typing import Any, Final, Generic, Protocol, TypeVar

from evsim.model.space import Point, Space


class Located:
    """What a grid holds."""

    __slots__ = ("id", "x", "y")

    def __init__(self, id: int, x: float, y: float) -> None:
        self.id = id
        self.x = x
        self.y = y


T = TypeVar("T", bound=Located)

BY_ID: Final = attrgetter("id")
_MOST_KEPT: Final = 2**15
# The shapes that a grid can search by itself.
CIRCLE: Final = 0
SQUARE: Final = 1
DIAMOND: Final = 2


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


def along(delta: float, half: float) -> float:
    """The shortest way along a side, of which `half` is half, or infinite if it does not wrap.

    Speed: this is `Space.offset` without its calls. It must give the same bits.
    """
    if delta > half:
        return delta - 2.0 * half
    return delta + 2.0 * half if delta < -half else delta


class Cell(Generic[T]):
    __slots__ = ("around", "at_seam", "key", "members")

    def __init__(self, key: int) -> None:
        self.key = key
        self.members: list[T] = []  # In id order.
        # These two are filled in by the first search from it.
        self.around: list[list[T]] = []  # Its members and its neighbours'.
        self.at_seam = False  # Whether the shortest way to some of them may wrap.


class Grid(Generic[T]):
    """Cells at least `reach` wide, or the space's unit cells if `reach` is None.

    A large grid stores only the occupied cells, so empty space costs nothing. A small one keeps
    each cell that it has met. A search starts from a member, or from anything else that is located.
    """

    def __init__(self, space: Space, reach: float | None, members: Collection[T]) -> None:
        self.reach = reach
        self._column_count, self._scale_x = layout(space.width, reach)
        self._row_count, self._scale_y = layout(space.height, reach)
        self._stride = self._row_count + 1  # So that no point on a far wall has the key of a cell.
        self._keeps_cells = self._column_count * self._row_count <= _MOST_KEPT
        self._wraps = bool(space.wraps)
        self.half_x: float = space.width / 2 if space.wraps else inf
        self.half_y: float = space.height / 2 if space.wraps else inf
        self._cells: dict[int, Cell[T]] = {}
        self.cell_of: dict[Located, Cell[T]] = {}
        self._occupied = 0
        for member in members:
            self.place(member)

    @property
    def sparse(self) -> bool:
        """Whether most members are alone in their cells."""
        return len(self.cell_of) <= 1.5 * self._occupied

    def key(self, point: Point) -> int:
        """The cell of a point. The far walls of a box belong to its last cells."""
        return self._key(point.x, point.y)

    def place(self, member: T) -> None:
        """Take in a new member, or one that has moved."""
        # Speed: away from the far walls, this is the key.
        key = floor(member.x * self._scale_x) * self._stride + floor(member.y * self._scale_y)
        cell = self._cells.get(key) or self._cell(self._key(member.x, member.y))
        old = self.cell_of.get(member)
        if old is not None:
            if old is cell:
                return
            self._leave(member, old)
        self.cell_of[member] = cell
        members = cell.members
        if not members:
            self._occupied += 1
            members.append(member)
        elif members[-1].id < member.id:
            members.append(member)
        else:
            insort(members, member, key=BY_ID)

    def discard(self, member: T) -> None:
        self._leave(member, self.cell_of.pop(member))

    def here(self, centre: Located) -> list[T]:
        """The members in the same cell as `centre`."""
        found: list[T] = []
        if (cell := self._cells.get(self._key(centre.x, centre.y))) is not None:
            for other in cell.members:
                if other is not centre:
                    found.append(other)
        return found

    def within(self, radius: float, shape: int = CIRCLE) -> Callable[[Any], list[T]]:
        """A search for the members at most `radius`, no more than the reach, from a centre."""
        return Area(self, radius, shape).around

    def cell_at(self, point: Located) -> Cell[T]:
        """With its neighbours. A large grid leaves out the empty ones, and keeps nothing."""
        key = self._key(point.x, point.y)
        cell = self._cell(key) if self._keeps_cells else Cell(key)
        if not cell.around:
            for near in self._keys_around(cell):
                if self._keeps_cells or near in self._cells:
                    cell.around.append(self._cell(near).members)
        return cell

    def _key(self, x: float, y: float) -> int:
        column, row = floor(x * self._scale_x), floor(y * self._scale_y)
        if column == self._column_count:
            column -= 1
        return column * self._stride + (row - 1 if row == self._row_count else row)

    def _cell(self, key: int) -> Cell[T]:
        cell = self._cells.get(key)
        if cell is None:
            cell = self._cells[key] = Cell(key)
        return cell

    def _leave(self, member: T, cell: Cell[T]) -> None:
        members = cell.members
        if members[-1] is member:
            members.pop()
        else:
            del members[bisect_left(members, member.id, key=BY_ID)]
        if not members:
            self._occupied -= 1
            if not self._keeps_cells:
                del self._cells[cell.key]

    def _keys_around(self, cell: Cell[T]) -> list[int]:
        key, rows, columns, stride = cell.key, self._row_count, self._column_count, self._stride
        column, row = key // stride, key % stride
        if 0 < column < columns - 1 and 0 < row < rows - 1:
            left, right = key - stride, key + stride
            return [left - 1, left, left + 1, key - 1, key, key + 1, right - 1, right, right + 1]
        cell.at_seam = self._wraps
        # In a box the cells across the seam hold nobody in reach, so looking is harmless.
        across = {(column + i) % columns for i in (-1, 0, 1)}
        down = {(row + j) % rows for j in (-1, 0, 1)}
        return [i * stride + j for i in across for j in down]


class Area(Generic[T]):
    """A search of a grid. Speed: it has `covers` written out for Moore and VonNeumann."""

    def __init__(self, grid: Grid[T], radius: float, shape: int) -> None:
        self._grid = grid
        self._radius = radius
        self._shape = shape

    def around(self, centre: Located) -> list[T]:
        grid, shape = self._grid, self._shape
        cell = grid.cell_of.get(centre)
        if cell is None or not cell.around:
            cell = grid.cell_at(centre)
        found: list[T] = []
        for members in cell.around:
            if members:
                for other in members:
                    if other is centre:
                        continue
                    dx = other.x - centre.x
                    dy = other.y - centre.y
                    if cell.at_seam:
                        dx, dy = along(dx, grid.half_x), along(dy, grid.half_y)
                    if not shape:
                        length = sqrt(dx * dx + dy * dy)
                    else:
                        length = max(abs(dx), abs(dy)) if shape == SQUARE else abs(dx) + abs(dy)
                    if length <= self._radius:
                        found.append(other)
        if len(found) > 1:
            found.sort(key=BY_ID)
        return found
