"""The arguments that comparisons and sweeps share."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from evsim.engine.time.ticks import to_ticks, to_time
from evsim.model import checks
from evsim.model.errors import ModelError, brief
from evsim.study.measuring.warmup import AUTO

MOST_RUNS = 100_000  # In one sweep or comparison.


def whole(value: Any, what: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ModelError(f"{what} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def warm_up(given: float | None, until: float) -> float:
    """The time at which the window starts."""
    end = to_time(to_ticks(until, "until"))
    warmup = 0.0 if given is None else checks.non_negative(given, "The warm-up")
    if warmup > until:
        raise ModelError(
            f"The warm-up, {warmup:g}, ends after the run, {until:g}. "
            "Give a shorter warmup (--warmup), or a later until (--until)."
        )
    return min(warmup, end)  # The last sample may fall a fraction of a tick early.


def statistic_names(given: Any) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise ModelError(
            f'statistics must be names, as in ["Serve.wait.mean"], not {brief(given)}.'
        )
    return tuple(dict.fromkeys(names))


def read_warmup(text: str) -> float | str:
    """As it is typed: a time, or "auto"."""
    try:
        return AUTO if text.strip().lower() == AUTO else float(text)
    except ValueError:
        raise ModelError(f"The warm-up must be a time or {AUTO!r}, not {brief(text)}.") from None
