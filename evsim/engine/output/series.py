"""The samples that a run has taken."""

from typing import Any

import numpy as np

from evsim.engine.time.ticks import TICKS_AS_FLOAT

Columns = dict[str, list[Any]]


class Series:
    """Sample n is at n times `every`, so times are not kept. A column only ever grows."""

    def __init__(self, every: int, columns: Columns, count: int = 0) -> None:
        self.every = every
        self.columns = columns
        self.count = count

    def first(self, count: int) -> Columns:
        """A copy of that many samples, with their times."""
        ticks = np.arange(count, dtype=np.int64) * self.every
        copies = {name: values[:count] for name, values in self.columns.items()}
        return {"time": (ticks / TICKS_AS_FLOAT).tolist(), **copies}


class SeriesSoFar:
    """Speed: a run in many pieces gives many results, and a copy for each would be quadratic."""

    def __init__(self, series: Series, last: dict[str, Any]) -> None:
        self._series, self._count, self._last = series, series.count, last

    def copy(self) -> Columns:
        columns = self._series.first(self._count)
        for name, value in self._last.items():
            columns[name].append(value)
        return columns

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)
