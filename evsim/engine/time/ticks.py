"""Time as whole ticks, so that sums of durations are exact and ties are real."""

from math import floor
from typing import Any, Final

from evsim.model import checks
from evsim.model.errors import ModelError

# 2520 is divisible by 1 to 10, so thirds and sevenths are whole, as are millionths.
TICKS: Final = 2520 * 10**6
LAST_TIME: Final = 3.6e9
HORIZON: Final = int(LAST_TIME) * TICKS  # Just under 2**63.
TICKS_AS_FLOAT: Final = float(TICKS)


def to_time(ticks: int) -> float:
    return float(ticks) / TICKS_AS_FLOAT


def nearest_tick(time: float) -> int:
    # The whole part goes apart: its product may be too large for a float to hold exactly.
    whole = floor(time)
    return whole * TICKS + floor((time - float(whole)) * TICKS_AS_FLOAT + 0.5)


def to_ticks(span: Any, what: str) -> int:
    """A length of time in ticks. One above zero is at least a tick."""
    time: float = span if type(span) is float else -1.0
    if not 0.0 <= time <= LAST_TIME:
        time = checks.non_negative(span, what)
        if time > LAST_TIME:
            raise beyond_horizon(what, time)
    return nearest_tick(time) or (1 if time > 0 else 0)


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
