"""A summary of any number of values, in bounded memory.

Values that share their sign, their exponent and the first seven bits of their mantissa go in one
bucket, so any two of them are within 0.8% of each other. A bucket keeps their number, the least
and the greatest. Ties, and the values on both sides of a gap, are therefore known exactly.
"""

from array import array
from copy import copy
from math import sqrt
from typing import Any, Final

import numpy as np

BATCH: Final = 2048
PERCENTILES: Final = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99}
FIGURES: Final = ("count", "mean", "sd", "max", *PERCENTILES)
_DROPPED_BITS: Final = 45
_NONE: Final[Any] = np.empty(0)


class Tally:
    """Batches are cut by count alone, so the rounding does not depend on when anybody looks."""

    def __init__(self) -> None:
        self.recent: Any = array("d")
        # Of the values before those. The arrays are replaced, and never changed.
        self.count = 0
        self.total = 0.0
        self.squares = 0.0  # Of their distances from their mean.
        self.sizes: Any = _NONE
        self.lows: Any = _NONE
        self.highs: Any = _NONE

    def add(self, value: Any) -> None:
        recent = self.recent
        recent.append(value)
        if len(recent) == BATCH:
            self._fold_recent(_DROPPED_BITS)

    def snapshot(self) -> "Tally":
        made = Tally()
        made.recent, made.count = copy(self.recent), self.count
        made.total, made.squares = self.total, self.squares
        made.sizes, made.lows, made.highs = self.sizes, self.lows, self.highs
        return made

    def figures(self, unit: float, at_least: int) -> dict[str, Any]:
        """`FIGURES`, in that unit. Zeros that were not added make the count up to `at_least`."""
        whole = self.snapshot()
        dropped = _DROPPED_BITS if self.count else 0  # A first batch is known exactly.
        if whole.recent:
            whole._fold_recent(dropped)
        if (zeros := at_least - whole.count) > 0:
            whole._fold(np.zeros(1), np.array([float(zeros)]), dropped)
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
        values, sizes = np.unique(np.array(self.recent) + 0.0, return_counts=True)  # No -0.0.
        self.recent = array("d")
        self._fold(values, sizes, dropped)

    def _fold(self, values: Any, sizes: Any, dropped: int) -> None:
        count, total = int(sizes.sum()), float((values * sizes).sum())
        self.squares += float(((values - total / count) ** 2 * sizes).sum())
        if self.count:  # Chan, Golub and LeVeque's rule for joining two samples.
            apart = total / count - self.total / self.count
            self.squares += apart * apart * count * self.count / (count + self.count)
        self.count += count
        self.total += total
        lows = np.concatenate([self.lows, values])
        order = np.argsort(lows, kind="stable")
        lows = lows[order]
        buckets = lows.view(np.int64) >> dropped
        starts = np.flatnonzero(np.concatenate([[True], buckets[1:] != buckets[:-1]]))
        self.sizes = np.add.reduceat(np.concatenate([self.sizes, sizes])[order], starts)
        self.highs = np.maximum.reduceat(np.concatenate([self.highs, values])[order], starts)
        self.lows = lows[starts]

    def _quantile(self, share: float) -> float:
        """On a line between the two nearest values, as numpy's is by default."""
        ends = np.cumsum(self.sizes)
        ranks = np.column_stack([ends - self.sizes, ends - 1]).ravel()
        values = np.column_stack([self.lows, self.highs]).ravel()
        return float(np.interp(share * (self.count - 1), ranks, values))
