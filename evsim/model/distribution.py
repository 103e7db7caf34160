"""What every distribution is, and SciPy's in that form. evsim's own are in `evsim.service`."""

import sys
from dataclasses import dataclass, fields
from math import isnan
from typing import TYPE_CHECKING, Any

from evsim.model.errors import ModelError, brief

# A length of time that is negative more often than this is refused before the run.
RARE = 1e-6


@dataclass(frozen=True, repr=False)
class Distribution:
    """A value that draws a number from `world.random` each time that it is called.

    It takes the world as its last argument, so it can stand wherever a function of (world), of
    (agent, world) or of (source, target, world) can. `mean` is the mean of its draws.
    """

    if TYPE_CHECKING:

        @property
        def mean(self) -> float: ...

    def __call__(self, *arguments: Any) -> Any:
        try:
            random = arguments[-1].random
        except (AttributeError, IndexError):
            raise ModelError(f"To draw from {self!r}, call it with the world.") from None
        return self._evsim_draw(random)

    def __repr__(self) -> str:
        given = (f"{each.name}={shown(getattr(self, each.name))}" for each in fields(self))
        return f"{type(self).__name__}({', '.join(given)})"

    def _evsim_draw(self, random: Any) -> Any:
        raise NotImplementedError

    def _evsim_why_no_time(self) -> str | None:
        """If it cannot be a length of time, the rest of a sentence that says so, and the cure."""
        return None


@dataclass(frozen=True, repr=False)
class FromScipy(Distribution):
    """One of SciPy's, as the quantile of one uniform draw. SciPy's generator is never used."""

    frozen: Any

    @property
    def mean(self) -> float:
        return float(self.frozen.mean())

    def __repr__(self) -> str:
        if not hasattr(frozen := self.frozen, "dist"):
            return " ".join(str(frozen).split())
        given = [*map(shown, frozen.args), *(f"{k}={shown(v)}" for k, v in frozen.kwds.items())]
        name = frozen.dist.name
        name = type(frozen.dist).__name__ if name == "Distribution" else name
        return f"{name}({', '.join(given)})"

    def _evsim_draw(self, random: Any) -> float:
        quantile = self.frozen.ppf if hasattr(self.frozen, "ppf") else self.frozen.icdf
        # The quantile of 0 may be infinite, and a discrete one is outside the support.
        return float(quantile(random.random() or 2.0**-54))

    def _evsim_why_no_time(self) -> str | None:
        if self.frozen.cdf(-1e-300) > RARE:
            return "can be negative. Use one that cannot, such as Normal(mean, sd, floor=0)"
        return None


def shown(value: Any) -> str:
    """A parameter, as short as it is usually typed."""
    return f"{value:.6g}" if isinstance(value, float) else brief(value)


def describe_length(length: Any) -> str:
    """A number, a distribution or a function, as views of the model show it."""
    if isinstance(length, Distribution):
        return repr(length)
    return "varies" if callable(length) else f"{float(length):g}"


def adopted(value: Any, what: str) -> Any:
    """`value`, or if it is one of SciPy's distributions, a `Distribution` that draws from it."""
    stats = sys.modules.get("scipy.stats")  # It is slow to import, and only its users need it.
    if isinstance(value, type) and issubclass(value, Distribution):
        raise ModelError(f"{what} needs its parameters: write {value.__name__}(...).")
    if stats is None:
        return value
    if isinstance(value, stats.rv_continuous | stats.rv_discrete):
        # A histogram or a table of values has no parameters left to give.
        if not (isinstance(value, stats.rv_histogram) or hasattr(value, "xk")):
            shapes = f"{value.shapes}, " if value.shapes else ""
            scale = "scale=..." if isinstance(value, stats.rv_continuous) else "loc=..."
            raise ModelError(
                f"{what} is SciPy's {value.name} without its parameters. Freeze it: "
                f"{value.name}({shapes}{scale})."
            )
        value = value.freeze()
    if not (hasattr(value, "support") and (hasattr(value, "ppf") or hasattr(value, "icdf"))):
        return value
    if isinstance(value, type):
        raise ModelError(f"{what} needs its parameters: write {value.__name__}(...).")
    result, lowest = FromScipy(value), value.support()[0]
    if getattr(lowest, "ndim", 0):
        raise ModelError(f"{what} is {result!r}, which draws arrays. Give it single numbers.")
    if isnan(lowest):
        raise ModelError(f"{what} is {result!r}, whose parameters are outside SciPy's ranges.")
    return result


def as_time(value: Any, what: str) -> Any:
    """As `adopted`, for a length of time."""
    value = adopted(value, what)
    if isinstance(value, Distribution) and (fault := value._evsim_why_no_time()):
        raise ModelError(f"{what} is a length of time, but {value!r} {fault}.")
    return value
