"""Distributions as values."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from itertools import accumulate
from math import exp, fsum, gamma, inf, log, log1p, sqrt
from numbers import Real
from statistics import NormalDist
from typing import Any

from evsim.model import checks
from evsim.model.distribution import RARE, Distribution, shown
from evsim.model.errors import ModelError, brief
from evsim.service.inputs import listed, numbers


def _check(made: Distribution, **rules: Callable[[Any, str], float]) -> None:
    """Check these parameters, and keep each as a float."""
    for name, rule in rules.items():
        value = rule(getattr(made, name), f"The {name} of {type(made).__name__}")
        object.__setattr__(made, name, value)


def _check_order(made: Distribution, *names: str) -> None:
    _check(made, **dict.fromkeys(names, checks.number))
    values = [getattr(made, name) for name in names]
    if values != sorted(values):
        raise ModelError(f"{made!r} needs {' <= '.join(names)}. Give them in that order.")


def _if_negative(lowest: float) -> str | None:
    return "can be negative. Keep its values at zero or more" if lowest < 0 else None


def _beta(random: Any, a: float, b: float) -> float:
    # In logarithms, as a gamma draw with a small shape can be too small for a float.
    x, y = (log(random.gamma(s + 1.0, 1.0)) - random.exponential(1.0) / s for s in (a, b))
    return 1.0 / (1.0 + exp(min(y - x, 700.0)))


@dataclass(frozen=True, repr=False, init=False)
class Exponential(Distribution):
    """The time to an event that has a constant rate. `mean` is 1 / that rate."""

    mean: float = field()

    def __init__(self, mean: float | None = None, **others: Any) -> None:
        if others or mean is None:
            given = f", not {' or '.join(others)}" if others else ""
            raise ModelError(
                f"Exponential takes its mean{given}. For a rate, write Exponential(1 / rate)."
            )
        object.__setattr__(self, "mean", mean)
        _check(self, mean=checks.non_negative)

    def _evsim_draw(self, random: Any) -> Any:
        return random.exponential(self.mean)


@dataclass(frozen=True, repr=False)
class Uniform(Distribution):
    """Any value between `low` and `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        _check_order(self, "low", "high")

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2

    def _evsim_draw(self, random: Any) -> Any:
        return random.uniform(self.low, self.high)

    def _evsim_why_no_time(self) -> str | None:
        return _if_negative(self.low)


@dataclass(frozen=True, repr=False)
class Triangular(Distribution):
    """Between `low` and `high`, and most likely at `mode`."""

    low: float
    mode: float
    high: float

    def __post_init__(self) -> None:
        _check_order(self, "low", "mode", "high")

    @property
    def mean(self) -> float:
        return (self.low + self.mode + self.high) / 3

    def _evsim_draw(self, random: Any) -> Any:
        return random.triangular(self.low, self.mode, self.high)

    def _evsim_why_no_time(self) -> str | None:
        return _if_negative(self.low)


@dataclass(frozen=True, repr=False, init=False)
class Normal(Distribution):
    """Gaussian. A draw below `floor` becomes `floor`, and is not drawn again.

    So the attribute `mean`, which is that of the draws, is above the mean given, `centre`.
    """

    centre: float
    sd: float
    floor: float | None

    def __init__(self, mean: float, sd: float, floor: float | None = None) -> None:
        vars(self).update(
            centre=checks.number(mean, "The mean of Normal"),
            sd=checks.non_negative(sd, "The sd of Normal"),
            floor=None if floor is None else checks.number(floor, "The floor of Normal"),
        )

    @property
    def mean(self) -> float:
        if self.floor is None or not self.sd:
            return max(self.centre, -inf if self.floor is None else self.floor)
        z, unit = (self.floor - self.centre) / self.sd, NormalDist()
        return self.centre + self.sd * (z * unit.cdf(z) + unit.pdf(z))

    def __repr__(self) -> str:
        floor = "" if self.floor is None else f", floor={shown(self.floor)}"
        return f"Normal(mean={shown(self.centre)}, sd={shown(self.sd)}{floor})"

    def _evsim_draw(self, random: Any) -> Any:
        value = random.normal(self.centre, self.sd)
        return value if self.floor is None else max(self.floor, value)

    def _evsim_why_no_time(self) -> str | None:
        floored = self.floor is not None and self.floor >= 0
        if floored or self.centre + self.sd * NormalDist().inv_cdf(RARE) >= 0:
            return None
        return "can be negative. Give it floor=0 or more, or use Lognormal(mean, sd)"


@dataclass(frozen=True, repr=False, init=False)
class Lognormal(Distribution):
    """`mean` and `sd` are those of the draws, and not of their logarithm."""

    mean: float = field()
    sd: float

    def __init__(self, mean: float | None = None, sd: float | None = None, **others: Any) -> None:
        if others or mean is None or sd is None or (isinstance(mean, Real) and mean <= 0):
            raise ModelError(
                "Lognormal takes the mean, above zero, and the sd of the values themselves. From "
                "mu and sigma of their logarithm, mean = exp(mu + sigma**2 / 2) and "
                "sd = mean * sqrt(exp(sigma**2) - 1)."
            )
        vars(self).update(mean=mean, sd=sd)
        _check(self, mean=checks.positive, sd=checks.non_negative)

    def _evsim_parameters(self) -> tuple[float, float, float]:
        """A scale, and mu and sigma of the logarithm of what it multiplies."""
        variance = log1p((self.sd / self.mean) ** 2)
        return self.mean, -variance / 2, sqrt(variance)

    def _evsim_draw(self, random: Any) -> Any:
        scale, mu, sigma = self._evsim_parameters()
        return scale * random.lognormal(mu, sigma)


@dataclass(frozen=True, repr=False)
class Gamma(Distribution):
    """With mean `shape` * `scale`. A whole `shape` gives the Erlang distribution."""

    shape: float
    scale: float

    def __post_init__(self) -> None:
        _check(self, shape=checks.positive, scale=checks.positive)

    @property
    def mean(self) -> float:
        return self.shape * self.scale

    def _evsim_draw(self, random: Any) -> Any:
        return random.gamma(self.shape, self.scale)


@dataclass(frozen=True, repr=False)
class Weibull(Distribution):
    """A lifetime whose hazard rises (`shape` > 1) or falls (`shape` < 1) with age."""

    shape: float
    scale: float

    def __post_init__(self) -> None:
        _check(self, shape=checks.positive, scale=checks.positive)

    @property
    def mean(self) -> float:
        try:
            return self.scale * gamma(1 + 1 / self.shape)
        except OverflowError:
            return inf

    def _evsim_draw(self, random: Any) -> Any:
        return random.weibull(self.shape, self.scale)


@dataclass(frozen=True, repr=False)
class Beta(Distribution):
    """With the shapes `alpha` and `beta`, stretched from `low` to `high`."""

    alpha: float
    beta: float
    _: KW_ONLY
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        _check(self, alpha=checks.positive, beta=checks.positive)
        _check_order(self, "low", "high")

    @property
    def mean(self) -> float:
        return self.low + (self.high - self.low) * self.alpha / (self.alpha + self.beta)

    def _evsim_draw(self, random: Any) -> Any:
        return self.low + (self.high - self.low) * _beta(random, self.alpha, self.beta)

    def _evsim_why_no_time(self) -> str | None:
        return _if_negative(self.low)


@dataclass(frozen=True, repr=False)
class Pert(Distribution):
    """The beta distribution with this range and mode, and the mean (low + 4 mode + high) / 6."""

    low: float
    mode: float
    high: float

    def __post_init__(self) -> None:
        _check_order(self, "low", "mode", "high")

    @property
    def mean(self) -> float:
        return (self.low + 4 * self.mode + self.high) / 6

    def _evsim_parameters(self) -> tuple[float, float, float, float]:
        """The beta distribution's two shapes, its start and its width."""
        width = self.high - self.low
        lean = 4 * (self.mode - self.low) / width if width else 0.0
        return 1 + lean, 5 - lean, self.low, width

    def _evsim_draw(self, random: Any) -> Any:
        alpha, beta, low, width = self._evsim_parameters()
        return low + width * _beta(random, alpha, beta)

    def _evsim_why_no_time(self) -> str | None:
        return _if_negative(self.low)


@dataclass(frozen=True, repr=False, init=False)
class Discrete(Distribution):
    """Each value with its probability: `Discrete({1: 0.8, 5: 0.2})`, or two lists.

    The values may be of any kind, such as text for a field.
    """

    values: tuple[Any, ...]
    probabilities: tuple[float, ...]

    def __init__(
        self,
        values: Mapping[Any, float] | Iterable[Any],
        probabilities: Iterable[float] | None = None,
    ) -> None:
        if probabilities is None:
            if not hasattr(values, "items"):
                raise ModelError(
                    "Discrete takes {value: probability, ...}, or a list of values and a list of "
                    "probabilities. For values that are equally likely, use Empirical(values)."
                )
            table = [*values.items()]
            values, probabilities = [v for v, _ in table], [p for _, p in table]
        kept = tuple(listed(values, "The values of Discrete"))
        chances = numbers(probabilities, "The probabilities of Discrete", checks.non_negative)
        if len(kept) != len(chances):
            raise ModelError(
                f"Discrete has {len(kept)} values and {len(chances)} probabilities. Give one "
                "probability for each value."
            )
        if abs((total := fsum(chances)) - 1) > 1e-6:
            raise ModelError(
                f"The probabilities of Discrete add up to {total:.9g}, and must add up to 1. If "
                "they are counts, weights or percentages, divide each by their sum."
            )
        vars(self).update(values=kept, probabilities=chances)
        self._evsim_add_up()

    @property
    def mean(self) -> float:
        values = numbers(self.values, f"For a mean, the values of {self!r}", checks.number)
        return fsum(v * p for v, p in zip(values, self.probabilities, strict=True))

    def __repr__(self) -> str:
        if len(self.values) > 6:
            return f"Discrete({len(self.values)} values)"
        table = zip(self.values, self.probabilities, strict=True)
        return f"Discrete({{{', '.join(f'{shown(v)}: {shown(p)}' for v, p in table)}}})"

    def _evsim_add_up(self) -> None:
        self._evsim_sums: tuple[float, ...]
        vars(self)["_evsim_sums"] = tuple(accumulate(self.probabilities))

    def _evsim_draw(self, random: Any) -> Any:
        sums = self._evsim_sums
        return self.values[bisect_right(sums, random.random() * sums[-1])]

    def _evsim_why_no_time(self) -> str | None:
        for value in self.values:
            if isinstance(value, bool) or not isinstance(value, Real):
                return f"can give {brief(value)}. Give it only numbers"
        return _if_negative(min(self.values))


@dataclass(frozen=True, repr=False, init=False)
class Empirical(Distribution):
    """One of the observed `values`, each equally likely. Nothing between them is drawn."""

    values: tuple[float, ...]

    def __init__(self, values: Iterable[float]) -> None:
        if not (kept := numbers(values, "The values of Empirical", checks.number)):
            raise ModelError("Empirical has no values. Give it at least one observation.")
        # Sorted, so that a higher draw gives a higher value, which pairs two set-ups closely.
        vars(self)["values"] = tuple(sorted(kept))

    @property
    def mean(self) -> float:
        return fsum(self.values) / len(self.values)

    def __repr__(self) -> str:
        if len(self.values) > 6:
            return f"Empirical({len(self.values):,} values, mean {shown(self.mean)})"
        return f"Empirical([{', '.join(map(shown, self.values))}])"

    def _evsim_draw(self, random: Any) -> Any:
        return random.choice(self.values)

    def _evsim_why_no_time(self) -> str | None:
        return _if_negative(self.values[0])
