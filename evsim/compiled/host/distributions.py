"""The distributions of `evsim.service`, as the core draws from them."""

from collections.abc import Callable
from ctypes import addressof
from itertools import accumulate
from math import inf
from numbers import Real
from typing import Any

from evsim.compiled import layout
from evsim.compiled.host.memory import Memory
from evsim.compiled.kinds import bits_of
from evsim.service.distributions import (
    Beta,
    Discrete,
    Empirical,
    Exponential,
    Gamma,
    Lognormal,
    Normal,
    Pert,
    Triangular,
    Uniform,
    Weibull,
)

# By exact class, as a subclass may draw in its own way.
_CONTINUOUS: dict[type, tuple[int, Callable[[Any], tuple[float, ...]]]] = {
    Exponential: (layout.EXPONENTIAL, lambda of: (of.mean,)),
    Uniform: (layout.FLAT, lambda of: (of.low, of.high)),
    Triangular: (layout.TRIANGULAR, lambda of: (of.low, of.mode, of.high)),
    Normal: (layout.NORMAL, lambda of: (of.centre, of.sd, -inf if of.floor is None else of.floor)),
    Lognormal: (layout.LOGNORMAL, Lognormal._evsim_parameters),
    Gamma: (layout.GAMMA, lambda of: (of.shape, of.scale)),
    Weibull: (layout.WEIBULL, lambda of: (of.shape, of.scale)),
    Beta: (layout.BETA, lambda of: (of.alpha, of.beta, of.low, of.high - of.low)),
    Pert: (layout.BETA, Pert._evsim_parameters),
}


def is_continuous(of: Any) -> bool:
    return type(of) in _CONTINUOUS


def is_listed(of: Any) -> bool:
    return type(of) in (Discrete, Empirical)


def draws_numbers(of: Any) -> bool:
    """Whether the core can draw a length of time or an urgency from it."""
    return is_continuous(of) or (is_listed(of) and all(isinstance(v, Real) for v in of.values))


def sums_of(chances: Any) -> list[int]:
    return [*map(bits_of, accumulate(chances))]


def place_distribution(memory: Memory, of: Any, encode: Callable[[Any], int] = bits_of) -> int:
    """Its address. `encode` gives the word for each of the values that it lists."""
    if is_continuous(of):
        kind, parameters = _CONTINUOUS[type(of)]
        named = dict(zip("abcd", parameters(of), strict=False))
        return addressof(memory.new(layout.Distribution, kind=kind, **named))
    is_weighted = type(of) is Discrete
    raw = memory.new(layout.Distribution, kind=layout.DISCRETE if is_weighted else layout.EMPIRICAL)
    memory.fill(raw.values, [*map(encode, of.values)])
    memory.fill(raw.sums, sums_of(of.probabilities) if is_weighted else [])
    return addressof(raw)


def drawing_hook(memory: Memory, of: Any, label: int) -> int:
    return addressof(
        memory.new(layout.Hook, parameters=place_distribution(memory, of), label=label)
    )
