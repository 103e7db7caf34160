"""Whether several versions of a model give the same answer, up to chance."""

from dataclasses import dataclass
from math import floor, inf, log10, sqrt
from statistics import fmean

from scipy.stats import t

FALSE_ALARM = 1e-4  # For one pair, as a whole run compares about 25.


@dataclass(frozen=True)
class Estimate:
    mean: float
    error: float  # The standard error.
    freedom: int

    def __str__(self) -> str:
        """With half the width of the 95% interval, to two figures."""
        if self.error in (0, inf):
            return f"{self.mean:,.4g}"
        margin = t.ppf(0.975, self.freedom) * self.error
        places = max(0, 1 - floor(log10(margin)))
        return f"{self.mean:,.{places}f} ± {margin:,.{places}f}"

    def agrees_with(self, other: "Estimate") -> bool:
        if not self.freedom:
            return True
        limit = t.isf(FALSE_ALARM / 2, self.freedom) * sqrt(self.error**2 + other.error**2)
        return bool(abs(self.mean - other.mean) <= limit)


def estimate(samples: dict[str, list[float]]) -> dict[str, Estimate]:
    """The variance is pooled: equal models share it, and a slow one has few replications."""
    means = {name: fmean(values) for name, values in samples.items()}
    squares = sum((x - means[name]) ** 2 for name, values in samples.items() for x in values)
    freedom = sum(len(values) - 1 for values in samples.values())
    variance = squares / freedom if freedom else inf
    return {
        name: Estimate(means[name], sqrt(variance / len(values)), freedom)
        for name, values in samples.items()
    }
