"""The distributions of `evsim.service`, with the arithmetic of `world.random`, bit for bit."""

from math import cos, exp, floor, log, pi, sqrt

from evsim.compiled import layout
from evsim.compiled.core.memory import bisect_right
from evsim.compiled.core.primitives import bits_of, float_of
from evsim.compiled.core.streams import next_double
from evsim.compiled.layout import Distribution, Kernel, Vector


def exponential(k: Kernel, mean: float) -> float:
    return mean * (0.0 - log(1.0 - next_double(k)))


def normal(k: Kernel, mean: float, sd: float) -> float:
    radius = sqrt(exponential(k, 2.0))
    return mean + sd * radius * cos(2.0 * pi * next_double(k))


def triangular(k: Kernel, low: float, mode: float, high: float) -> float:
    u = next_double(k)
    width = high - low
    if u * width < mode - low:
        return low + sqrt(u * width * (mode - low))
    return high - sqrt((1.0 - u) * width * (high - mode))


def gamma(k: Kernel, shape: float, scale: float) -> float:
    boost = exp(-exponential(k, 1.0) / shape) if shape < 1 else 1.0
    d = (shape + 1.0 if shape < 1 else shape) - 1.0 / 3.0
    while True:
        z = normal(k, 0.0, 1.0)
        root = 1.0 + z / sqrt(9.0 * d)
        v = root * root * root
        if v > 0 and -exponential(k, 1.0) < 0.5 * z * z + d - d * v + d * log(v):
            return scale * boost * d * v


def log_gamma(k: Kernel, shape: float) -> float:
    return log(gamma(k, shape + 1.0, 1.0)) - exponential(k, 1.0) / shape


def by_chance(k: Kernel, sums: Vector[int]) -> int:
    return bisect_right(sums, bits_of(next_double(k) * float_of(sums[sums.size - 1])))


def continuous(k: Kernel, kind: int, a: float, b: float, c: float, d: float) -> float:
    if kind == layout.EXPONENTIAL:
        return exponential(k, a)
    if kind == layout.LOGNORMAL:
        return a * exp(normal(k, b, c))
    if kind == layout.FLAT:
        return a + (b - a) * next_double(k)
    if kind == layout.TRIANGULAR:
        return triangular(k, a, b, c)
    if kind == layout.NORMAL:
        return max(c, normal(k, a, b))
    if kind == layout.GAMMA:
        return gamma(k, a, b)
    if kind == layout.WEIBULL:
        unit = exponential(k, 1.0)
        return b * exp(log(unit) / a) if unit > 0 else 0.0
    x = log_gamma(k, a)
    return c + d * (1.0 / (1.0 + exp(min(log_gamma(k, b) - x, 700.0))))


def draw_word(k: Kernel, of: Distribution) -> int:
    if of.kind == layout.DISCRETE:
        return of.values[by_chance(k, of.sums)]
    if of.kind == layout.EMPIRICAL:
        return of.values[floor(of.values.size * next_double(k))]
    return bits_of(continuous(k, of.kind, of.a, of.b, of.c, of.d))
