"""What `world.random` and `world.stream` give: distributions over a stream's uniform draws.

Each is plain arithmetic on those draws, so a seed's results do not change with numpy's choice of
algorithms. A compiled run makes its machine code from this module's bytecode.
"""

from collections.abc import Callable, MutableSequence, Sequence
from math import cos, exp, inf, log, pi, sqrt
from typing import Any, NoReturn, TypeVar

from evsim.engine.randomness.keys import label_of
from evsim.model.errors import ModelError

T = TypeVar("T")


def refuse(rule: str, *values: float) -> NoReturn:
    raise ModelError(f"world.random.{rule}, but got {', '.join(map(repr, values))}.")


def refuse_second_draw() -> NoReturn:
    raise ModelError(
        "A prerequisite or a reach is being checked again, so it cannot use world.random: a "
        "chance p would become p squared. Put the chance in the trigger, which is asked once."
    )


class Random:
    """What `world.random` is. Its methods from `random` on are the modeller's."""

    def __init__(self, draw: Callable[[], float]) -> None:
        self.draw = draw  # Something else while the model may not draw afresh.

    def random(self) -> float:
        """Uniform in [0, 1)."""
        return self.draw()

    def uniform(self, a: float, b: float) -> float:
        """Uniform between `a` and `b`."""
        return a + (b - a) * self.draw()

    def integers(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, with `high` excluded."""
        if not 0 < high - low <= 2**53 or low != int(low) or high != int(high):
            refuse("integers needs whole numbers low < high, at most 2**53 apart", low, high)
        return int(low) + int((high - low) * self.draw())

    def choice(self, seq: Sequence[T]) -> T:
        """One item of a sequence."""
        if len(seq) == 0:
            refuse("choice needs a length above zero", 0)
        return seq[int(len(seq) * self.draw())]

    def shuffle(self, items: MutableSequence[Any]) -> None:
        """Put a list in random order, in place."""
        for i in range(len(items) - 1, 0, -1):
            j = int((i + 1) * self.draw())
            items[i], items[j] = items[j], items[i]

    def exponential(self, mean: float) -> float:
        """The time to an event whose rate is 1 / `mean`."""
        if not 0 <= mean < inf:
            refuse("exponential needs a finite mean of zero or more", mean)
        return mean * (0.0 - log(1.0 - self.draw()))

    def normal(self, mean: float, sd: float) -> float:
        """Gaussian. It can be negative, which a duration cannot."""
        if not 0 <= sd < inf:
            refuse("normal needs a finite sd of zero or more", sd)
        radius = sqrt(self.exponential(2.0))
        return mean + sd * radius * cos(2.0 * pi * self.draw())

    def lognormal(self, mu: float, sigma: float) -> float:
        """A value whose logarithm has mean `mu` and standard deviation `sigma`."""
        if not 0 <= sigma < inf:
            refuse("lognormal needs a finite sigma of zero or more", sigma)
        return exp(self.normal(mu, sigma))

    def triangular(self, low: float, mode: float, high: float) -> float:
        """Between `low` and `high`, and most likely at `mode`."""
        if not low <= mode <= high:
            refuse("triangular needs low <= mode <= high", low, mode, high)
        u, width = self.draw(), float(high - low)
        if u * width < mode - low:
            return low + sqrt(u * width * (mode - low))
        return high - sqrt((1.0 - u) * width * (high - mode))

    def weibull(self, shape: float, scale: float) -> float:
        """A lifetime whose hazard rises (`shape` > 1) or falls (`shape` < 1) with age."""
        if not (0 < shape < inf and 0 < scale < inf):
            refuse("weibull needs a finite shape and scale above zero", shape, scale)
        unit = self.exponential(1.0)
        return scale * exp(log(unit) / shape) if unit > 0 else 0.0

    def gamma(self, shape: float, scale: float) -> float:
        """With mean `shape` * `scale`. A whole `shape` gives the Erlang distribution."""
        if not (0 < shape < inf and 0 < scale < inf):
            refuse("gamma needs a finite shape and scale above zero", shape, scale)
        # Marsaglia and Tsang (2000), with their boost for shapes below one.
        boost = exp(-self.exponential(1.0) / shape) if shape < 1 else 1.0
        d = (shape + 1.0 if shape < 1 else float(shape)) - 1.0 / 3.0
        while True:
            z = self.normal(0.0, 1.0)
            root = 1.0 + z / sqrt(9.0 * d)
            v = root * root * root
            if v > 0 and -self.exponential(1.0) < 0.5 * z * z + d - d * v + d * log(v):
                return scale * boost * d * v


class NamedRandom(Random):
    """What `world.stream` gives."""

    def __init__(self, world: Any, name: str) -> None:
        self._world, self._label = world, label_of("stream", name)

    def draw(self) -> float:
        kernel = self._world._evsim  # Through `world.random`, so as to be refused where that is.
        return float(kernel.streams.using(kernel.streams.of(self._label), kernel.random.draw))
