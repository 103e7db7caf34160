"""Means over time and over replications."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from statistics import fmean
from typing import Any

import numpy as np

CONFIDENCE = 0.95
# A few pairs often agree by luck, and Student's interval would then have no width.
FEWEST_ALIKE = 5
_NUMBERS = (float, int, Real, Decimal)  # Speed: the test for Real is slow.
_ROUNDING = 1e-12
_NO_SKEW = 1e-6  # Below this, the transformation would only add rounding.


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
        return isinstance(value, _NUMBERS) and math.isfinite(value)
    except (OverflowError, ValueError):
        return False


def numeric(values: Iterable[Any]) -> bool:
    """Whether a series is made of numbers, missing values aside."""
    return all(value is None or isinstance(value, _NUMBERS) for value in values)


def numbers(values: Iterable[Any]) -> list[float]:
    """The values that are not missing, text or infinite."""
    return [float(value) for value in values if is_number(value)]


def as_floats(values: Iterable[Any]) -> Any:
    """An array to plot, in which a missing value becomes a gap."""
    return np.array([float(value) if is_number(value) else np.nan for value in values])


def estimate(values: Iterable[Any], comparisons: int = 1) -> Estimate:
    """The mean of independent values, with an interval that allows for skew.

    It is Student's interval, made longer on the side of the long tail by Hall's transformation.
    All of `comparisons` such intervals hold together, by Bonferroni's correction.
    """
    from scipy.special import stdtrit

    kept = numbers(values)
    if len(kept) < 2:
        return Estimate(kept[0] if kept else None, None, None, len(kept))
    if min(kept) == max(kept):
        return Estimate(kept[0], kept[0], kept[0], len(kept))
    mean, n, deviation = fmean(kept), len(kept), standard_deviation(kept)
    near = far = float(stdtrit(n - 1, 1 - (1 - CONFIDENCE) / (2 * max(comparisons, 1))))
    # The skewness of the mean. scipy.stats has it too, but takes a second to import.
    cubes = math.fsum(((value - mean) / deviation) ** 3 for value in kept)
    skew = cubes * math.sqrt(n) / ((n - 1) * (n - 2)) if n > 2 else 0.0
    if (size := abs(skew)) > _NO_SKEW:
        far = max(near, 3 * (1 - math.cbrt(1 - size * (near + size / 6))) / size)
    below, above = (near, far) if skew > 0 else (far, near)
    error = deviation / math.sqrt(n)
    return Estimate(mean, mean - below * error, mean + above * error, n)


def standard_deviation(values: Sequence[float]) -> float:
    """Of two or more. Speed: `statistics.stdev` works in fractions."""
    mean = fmean(values)
    return math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)


def differences(pairs: Iterable[tuple[float, float]]) -> list[float]:
    """Second less first. The same sum taken in another order is no difference."""
    return [0.0 if math.isclose(a, b, rel_tol=_ROUNDING) else b - a for a, b in pairs]


def paired_difference(pairs: Sequence[tuple[float, float]], comparisons: int) -> Estimate:
    """The mean of second less first, with an interval as from `estimate`."""
    if not (changes := differences(pairs)):
        return Estimate(None, None, None, 0)
    noise = _ROUNDING * max(abs(value) for pair in pairs for value in pair)
    if max(changes) - min(changes) <= noise:
        mean, n = fmean(changes), len(changes)
        end = mean if n >= FEWEST_ALIKE else None
        return Estimate(mean, end, end, n)
    return estimate(changes, comparisons)
