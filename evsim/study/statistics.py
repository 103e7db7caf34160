"""Means over time and over replications."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import fmean, stdev
from typing import Any

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A mean and its confidence interval. Both need values: one for a mean, two for the rest."""

    mean: float | None
    low: float | None
    high: float | None
    n: int


def is_number(value: Any) -> bool:
    """Whether a value is a number that a float can hold, and finite."""
    try:
        return isinstance(value, Real) and math.isfinite(value)
    except OverflowError:
        return False


def numeric(values: Iterable[Any]) -> bool:
    """Whether a series is made of numbers, missing values aside."""
    return all(value is None or isinstance(value, Real) for value in values)


def numbers(values: Iterable[Any]) -> list[float]:
    """The values that are not missing, text or infinite."""
    return [float(value) for value in values if is_number(value)]


def mean_from(start: float, times: Sequence[float], values: Sequence[Any]) -> float | None:
    """The mean of the samples taken at `start` or later."""
    kept = numbers(value for time, value in zip(times, values, strict=True) if time >= start)
    return fmean(kept) if kept else None


def estimate(values: Iterable[Any]) -> Estimate:
    """Student's t interval for the mean of independent values."""
    from scipy.special import stdtrit

    kept = numbers(values)
    if len(kept) < 2:
        return Estimate(kept[0] if kept else None, None, None, len(kept))
    mean, n = fmean(kept), len(kept)
    margin = float(stdtrit(n - 1, (1 + CONFIDENCE) / 2)) * stdev(kept) / math.sqrt(n)
    return Estimate(mean, mean - margin, mean + margin, n)
