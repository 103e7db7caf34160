"""Time as whole ticks, so that sums of durations are exact and ties are real."""

from math import floor
from typing import Any

from evsim.model import checks
from evsim.model.errors import ModelError

# 2520 is divisible by 1 to 10, so thirds and sevenths are whole, as are millionths.
TICKS = 2520 * 10**6
LAST_TIME = 3.6e9
HORIZON = int(LAST_TIME) * TICKS  # Just under 2**63.
TICKS_AS_FLOAT = float(TICKS)


def to_time(ticks: int) -> float:
    return ticks / TICKS_AS_FLOAT


def nearest_tick(time: float) -> int:
    # The whole part goes apart: its product may be too large for a float to hold exactly.
    whole = floor(time)
    return whole * TICKS + floor((time - whole) * TICKS_AS_FLOAT + 0.5)


def to_ticks(span: Any, what: str) -> int:
    """A length of time in ticks. One above zero is at least a tick."""
    if type(span) is not float or not 0.0 <= span <= LAST_TIME:
        span = checks.non_negative(span, what)
        if span > LAST_TIME:
            raise beyond_horizon(what, span)
    return nearest_tick(span) or int(span > 0)


def period_ticks(period: Any, what: str) -> int:
    """A length of time that must be above zero, in ticks."""
    return to_ticks(checks.positive(period, what), what)


def beyond_horizon(what: str, span: float) -> ModelError:
    return ModelError(
        f"{what} is {span:g}, which goes past the clock's horizon of {LAST_TIME:g} units. "
        "Use a larger unit of time."
    )


def show(ticks: int) -> str:
    """A time as messages give it."""
    return f"{to_time(ticks):.12g}"
