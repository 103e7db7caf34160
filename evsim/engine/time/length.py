"""Refusing, before it starts, a run that could never finish."""

from evsim.engine.settings import Settings
from evsim.engine.time.ticks import show
from evsim.model.errors import ModelError

MOST_SAMPLES = 10**8  # They are kept in memory, at some tens of bytes for each measure.
MOST_STEPS = 10**9  # An agent with nothing to do is asked again at each.


def check_length(settings: Settings, last: int) -> None:
    """Of a run that is sampled from time 0 to the tick `last`."""
    check_count(last, settings.every, MOST_SAMPLES, "samples", "every (--every)")
    check_steps(settings, last)


def check_steps(settings: Settings, ticks: int) -> None:
    if settings.step is not None:
        check_count(ticks, settings.step, MOST_STEPS, "steps", "step (--step)")


def check_count(ticks: int, period: int, most: int, things: str, option: str) -> None:
    if (count := ticks // period) > most:
        raise ModelError(
            f"A run of length {show(ticks)} would take {count:,} {things}, and the limit is "
            f"{most:,}. Make the run shorter, or give a larger {option}."
        )
