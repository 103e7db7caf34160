"""A table of a result, whose rows stay on disk until they are read."""

from collections.abc import Iterator, Sequence
from typing import Any


class Table:
    """The rows that there are now, and then `last`. A later run does not change it."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Any], last: Sequence[Any] = ()):
        self.columns = tuple(columns)
        self._rows, self._length, self._last = rows, len(rows), last

    def __len__(self) -> int:
        return self._length + len(self._last)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        yield from map(self._rows.__getitem__, range(self._length))
        yield from self._last

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.columns, [*self])
