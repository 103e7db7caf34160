"""A summary of any number of values, in bounded memory.

Values that share their sign, their exponent and the first seven bits of their mantissa go in one
bucket, so any two of them are within 0.8% of each other. A bucket keeps their number, the least
and the greatest. Ties, and the values on both sides of a gap, are therefore known exactly.
"""

from math import sqrt
from typing import Any, Final

import numpy as np

BATCH: Final = 2048
PERCENTILES: Final = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99}
FIGURES: Final = ("count", "mean", "sd", "max", *PERCENTILES)
DROPPED_BITS: Final = 45
_NONE: Final[Any] = np.empty(0)


class Tally:
    """Batches are cut by count alone, so the rounding does not depend on when anybody looks."""

    def __init__(self) -> None:
        self.recent: list[float] = []
        # Of the values before those. The arrays are replaced, and never changed.
        self.count = 0
        self.total = 0.0
        self.squares = 0.0  # Of their distances from their mean.
        self.sizes: Any = _NONE
        self.lows: Any = _NONE
        self.highs: Any = _NONE

    def add(self, value: float) -> None:
        recent = self.recent
        recent.append(value)
        if len(recent) == BATCH:
            self._fold_recent(DROPPED_BITS)

    def extend(self, values: Any, fill_buckets: Any = None) -> None:
        """The same as adding each of an array's values.

        `fill_buckets` is a faster way to their buckets' least and greatest values and sizes.
        """
        values = np.concatenate([self.recent, values])
        whole = len(values) - len(values) % BATCH
        self.recent = values[whole:].tolist()
        if whole:
            self._fold(values[:whole].reshape(-1, BATCH), DROPPED_BITS, fill_buckets)

    def snapshot(self) -> "Tally":
        made = Tally()
        made.recent, made.count = self.recent.copy(), self.count
        made.total, made.squares = self.total, self.squares
        made.sizes, made.lows, made.highs = self.sizes, self.lows, self.highs
        return made

    def figures(self, unit: float, at_least: int) -> dict[str, Any]:
        """`FIGURES`, in that unit. Zeros that were not added make the count up to `at_least`."""
        whole = self.snapshot()
        dropped = DROPPED_BITS if self.count else 0  # A first batch is known exactly.
        if whole.recent:
            whole._fold_recent(dropped)
        if (zeros := at_least - whole.count) > 0:
            whole._join(zeros, 0.0, 0.0)
            whole._merge(np.zeros(1), np.zeros(1), np.array([float(zeros)]), dropped)
        if not (count := whole.count):
            return {name: 0 if name == "count" else None for name in FIGURES}
        least, most = float(whole.lows[0]), float(whole.highs[-1])
        # Rounding must not give equal values a spread, or a mean that is none of them.
        mean, squares = (least, 0.0) if least == most else (whole.total / count, whole.squares)
        return {
            "count": count,
            "mean": mean / unit,
            "sd": sqrt(squares / (count - 1)) / unit if count > 1 else None,
            "max": most / unit,
            **{name: whole._quantile(share) / unit for name, share in PERCENTILES.items()},
        }

    def _fold_recent(self, dropped: int) -> None:
        values, self.recent = np.array(self.recent, float), []
        self._fold(values.reshape(1, -1), dropped)

    def _fold(self, batches: Any, dropped: int, fill_buckets: Any = None) -> None:
        count, totals = batches.shape[1], batches.sum(1)
        distances = batches - totals[:, None] / count
        squares = np.square(distances, out=distances).sum(1)
        for total, square in zip(totals.tolist(), squares.tolist(), strict=True):
            self._join(count, total, square)
        if fill_buckets is not None:
            lows, highs, sizes = fill_buckets(batches)
            self._merge(lows, highs, sizes, dropped)
            return
        values = batches.ravel() + 0.0  # No -0.0.
        values.sort()
        starts = _bucket_starts(values, dropped)
        sizes = np.diff(starts, append=len(values))
        self._merge(values[starts], values[starts + sizes - 1], sizes, dropped)

    def _join(self, count: int, total: float, squares: float) -> None:
        self.squares += squares
        if self.count:  # Chan, Golub and LeVeque's rule for joining two samples.
            apart = total / count - self.total / self.count
            self.squares += apart * apart * count * self.count / (count + self.count)
        self.count += count
        self.total += total

    def _merge(self, lows: Any, highs: Any, sizes: Any, dropped: int) -> None:
        lows = np.concatenate([self.lows, lows])
        order = np.argsort(lows, kind="stable")
        starts = _bucket_starts(lows[order], dropped)
        self.sizes = np.add.reduceat(np.concatenate([self.sizes, sizes])[order], starts)
        self.highs = np.maximum.reduceat(np.concatenate([self.highs, highs])[order], starts)
        self.lows = lows[order[starts]]

    def _quantile(self, share: float) -> float:
        """On a line between the two nearest values, as numpy's is by default."""
        ends = np.cumsum(self.sizes)
        ranks = np.column_stack([ends - self.sizes, ends - 1]).ravel()
        values = np.column_stack([self.lows, self.highs]).ravel()
        return float(np.interp(share * (self.count - 1), ranks, values))


def _bucket_starts(ascending: Any, dropped: int) -> Any:
    buckets = ascending.view(np.int64) >> dropped
    return np.flatnonzero(np.concatenate([[True], buckets[1:] != buckets[:-1]]))
