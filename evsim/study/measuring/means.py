"""One run's measures over a window: each one's mean, and its course."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evsim.study.statistics import as_floats, numeric

MOST_POINTS = 600  # In one curve.
# Shares of the window. The first is not worth a word, as a mean since time 0 starts with no value.
LITTLE_MISSING, MUCH_MISSING = 0.01, 0.05


@dataclass(frozen=True, kw_only=True)
class Measured:
    """It has the measures that are made of numbers, and the statistics that were asked for."""

    means: dict[str, float | None]  # Over the part of the window in which there is a value.
    missing: dict[str, float]  # The share of the window that has none, from 0 to 1.
    # From time 0, whatever the window. "time" has the start of each of some equal spans, and each
    # measure its mean over them, or NaN. A statistic has no curve.
    curves: dict[str, Any]
    # The measures that never fell and did rise, as a count since time 0 does.
    rising: frozenset[str] = frozenset()
    falling: frozenset[str] = frozenset()  # Those that fell at some time.
    # The measures whose mean is that of their samples, each with a sentence that says why.
    sampled: dict[str, str] = field(default_factory=dict)
    # The statistics that this run does not have, each with the message for when no run has it.
    unknown: dict[str, str] = field(default_factory=dict)


def of_samples(series: Mapping[str, Sequence[Any]], warmup: float) -> Measured:
    """For a model that has no state between its samples. Those from `warmup` on count."""
    times = np.array(series["time"], float)
    columns = {n: as_floats(v) for n, v in series.items() if n != "time" and numeric(v)}
    stride = -(-len(times) // MOST_POINTS)
    changes = {name: np.diff(values[~np.isnan(values)]) for name, values in columns.items()}
    falling = frozenset(name for name, steps in changes.items() if (steps < 0).any())
    return Measured(
        means={name: _mean(values[times >= warmup]) for name, values in columns.items()},
        missing={name: _missing(values[times >= warmup]) for name, values in columns.items()},
        curves={
            name: values[::stride].copy() for name, values in {"time": times, **columns}.items()
        },
        rising=frozenset(name for name, steps in changes.items() if steps.any()) - falling,
        falling=falling,
    )


def _mean(values: Any) -> float | None:
    kept = values[~np.isnan(values)]
    # From the first, so that a constant's mean is that constant to the last digit.
    return float(kept[0] + np.mean(kept - kept[0])) if len(kept) else None


def _missing(values: Any) -> float:
    return float(np.isnan(values).mean()) if len(values) else 1.0


class Average:
    """A weighted mean. That of a constant is the constant, to the last digit."""

    __slots__ = ("_first", "_sum", "covered")

    def __init__(self) -> None:
        self._first = self._sum = 0.0
        self.covered = 0

    def add(self, value: float, weight: int) -> None:
        if not self.covered:
            self._first = value
        self._sum += (value - self._first) * weight
        self.covered += weight

    @property
    def mean(self) -> float | None:
        return self._first + self._sum / self.covered if self.covered else None
