"""A long list that keeps only its latest items in memory, and the rest in a temporary file."""

import marshal
import sqlite3
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from evsim.model.errors import EvsimError

T = TypeVar("T")

IN_MEMORY = 20_000
_READ_AHEAD = 512
_BLOCK = 256
_COLUMNS_LONGER = 8  # A row takes about that many times less room in a block of columns.


class Spool(Sequence[T]):
    """Holds tuples of numbers and text, and gives back `make(tuple)`.

    An item's place can be reserved and filled later, as a record's is at its decision.
    """

    def __init__(self, make: Callable[[Any], T], rows_in_item: int = 1) -> None:
        self._rows_in_item = rows_in_item
        self._make = make
        self._length = 0
        self._recent: dict[int, tuple[Any, ...]] = {}
        self._page: dict[int, bytes] = {}  # What was last read from the file.
        self._file: sqlite3.Connection | None = None

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._make(self.raw(range(self._length)[index]))

    def raw(self, index: int) -> Any:
        """The tuple as it was put."""
        if index in self._recent:
            return self._recent[index]
        if index not in self._page:
            assert self._file is not None
            in_order = index - 2 in self._page or index - 1 in self._page
            last = index + (_READ_AHEAD // self._rows_in_item if in_order else 0)
            query = "SELECT id, item FROM items WHERE id BETWEEN ? AND ?"
            self._page = dict(self._file.execute(query, (index, last)))
        return marshal.loads(self._page[index])

    def reserve(self) -> int:
        self._length += 1
        return self._length - 1

    def append(self, item: tuple[Any, ...]) -> None:
        self.put(self.reserve(), item)

    def put(self, index: int, item: tuple[Any, ...]) -> None:
        self._recent[index] = item
        if len(self._recent) * self._rows_in_item >= IN_MEMORY:
            try:
                self._spill()
            except sqlite3.Error as error:
                raise EvsimError(
                    f"The trace cannot go to a temporary file: {error}. Set TMPDIR to a folder "
                    "with room, or run without the trace and without record=."
                ) from None

    def _spill(self) -> None:
        if self._file is None:
            # With no name, SQLite deletes the file even if the process is killed.
            self._file = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._file.close)
            self._file.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, item BLOB)")
        rows = ((id, marshal.dumps(item[:])) for id, item in sorted(self._recent.items()))
        with self._file:
            self._file.executemany("INSERT OR REPLACE INTO items VALUES (?, ?)", rows)
        self._recent, self._page = {}, {}


class Columns:
    """Rows, held as columns. Each is an array, or a number or a text that all the rows have."""

    def __init__(self, length: int, columns: Sequence[Any]) -> None:
        self._length, self._columns = length, columns

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(_rows_of(self.block(0, self._length)))

    def block(self, start: int, stop: int) -> tuple[Any, ...]:
        """Some of the rows, as a spool can hold them: their number, and then the columns."""
        parts = [
            (each.dtype.str, each[start:stop].tobytes()) if isinstance(each, np.ndarray) else each
            for each in self._columns
        ]
        return min(stop, self._length) - start, *parts


def _rows_of(block: tuple[Any, ...]) -> Sequence[Any]:
    if type(length := block[0]) is not int:
        return block
    columns = [
        np.frombuffer(each[1], each[0]).tolist() if type(each) is tuple else [each] * length
        for each in block[1:]
    ]
    return [*zip(*columns, strict=True)]


class BlockSpool(Sequence[T]):
    """The same for items that come many at a time and never change. Speed: it spools blocks."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make
        self._blocks: Spool[Any] = Spool(tuple, _BLOCK)
        self._starts = array("q", [0])  # Of each block, and then of the rest.
        self._rest: list[Any] = []
        self._last_read: tuple[int, Any] = -1, ()

    def __len__(self) -> int:
        return self._starts[-1] + len(self._rest)

    def __getitem__(self, index: Any) -> Any:
        return self._make(self.raw(range(len(self))[index]))

    def raw(self, index: int) -> Any:
        number = bisect_right(self._starts, index) - 1
        place = index - self._starts[number]
        if number == len(self._blocks):
            return self._rest[place]
        if number != self._last_read[0]:
            self._last_read = number, _rows_of(self._blocks.raw(number))
        return self._last_read[1][place]

    def append(self, item: tuple[Any, ...]) -> None:
        self.extend([item])

    def extend(self, items: Sequence[tuple[Any, ...]] | Columns) -> None:
        blocks: list[tuple[Any, ...]] = []
        if isinstance(items, Columns) and len(items) >= _BLOCK:
            blocks, self._rest = [tuple(self._rest)] if self._rest else [], []
            size = _BLOCK * _COLUMNS_LONGER
            blocks += [items.block(i, i + size) for i in range(0, len(items), size)]
        else:
            self._rest += items
            if whole := len(self._rest) - len(self._rest) % _BLOCK:
                blocks = [tuple(self._rest[i : i + _BLOCK]) for i in range(0, whole, _BLOCK)]
                del self._rest[:whole]
        for block in blocks:
            length = block[0] if type(block[0]) is int else len(block)
            self._starts.append(self._starts[-1] + length)
            self._blocks.append(block)
