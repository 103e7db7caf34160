"""A process's timers and draws of time, in ticks. On a stepped engine they are nominal."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import pairwise
from math import fsum, inf
from operator import mul
from typing import Any, Final

from evsim.engine.kernel.rates import exponential_of
from evsim.engine.processes.timers import Timer, start_timer
from evsim.engine.time.clock import Clock
from evsim.engine.time.step_time import share_of_now
from evsim.engine.time.ticks import HORIZON, LAST_TIME, nearest_tick, to_ticks, to_time
from evsim.model import checks
from evsim.model.process import ProcessRun
from evsim.service.distributions import Exponential

Length = float | Callable[[Any], float]

NEVER: Final = 2**64  # It is past the horizon.
_MOST_DRAWS = 1000


def nominal_tick(world: Any) -> int:
    clock: Clock = world._evsim.clock
    return clock.process_tick


def set_timer(
    world: Any, tick: int, function: Callable[..., object], run: ProcessRun, *arguments: Any
) -> Timer | None:
    """Call `function(world, run, *arguments)` at a nominal tick, unless no run gets that far."""
    if tick > HORIZON:
        return None
    timer = start_timer(world._evsim, tick, None, function, run, *arguments)
    timer.stream = world._evsim.streams.of(run.label)  # All its timers continue one stream.
    return timer


def draw_ticks(length: Any, world: Any, what: str, at_least: int = 0) -> int:
    """One value of a length of time. With `at_least`, given that it has already lasted so long."""
    if at_least and isinstance(length, Exponential):  # It has no memory, however long that was.
        return at_least + draw_ticks(length, world, what)
    for _ in range(_MOST_DRAWS):
        value = length(world) if callable(length) else length
        if value == inf or checks.non_negative(value, what) > LAST_TIME:
            return NEVER
        ticks, clock = to_ticks(value, what), world._evsim.clock
        if share_of_now(value) == -1:  # Some time less `world.now`, which is the step's time.
            ticks += clock.tick - clock.process_tick
        if ticks >= at_least:
            return ticks
    return at_least


def entry_at(table: Any, tick: int) -> tuple[Any, int]:
    """What `Timetable.at` gives. Speed: here it is part of the native kernel."""
    starts: tuple[int, ...] = table.starts
    if len(starts) == 1:
        return table.values[0], NEVER
    period: int = table.period or 0
    within = tick % period if period else tick
    following = bisect_right(starts, within)
    end = starts[following] if following < len(starts) else period or NEVER
    return table.values[following - 1], tick - within + end


def expected_per_period(rates: Any) -> float:
    """The integral of a rate that repeats, over one period."""
    lengths = [to_time(b - a) for a, b in pairwise((*rates.starts, rates.period))]
    return fsum(map(mul, rates.values, lengths))


def next_arrival(rates: Any, tick: int, draw: float) -> int:
    """Of a Poisson process, for a uniform draw."""
    return when_expected(rates, tick, exponential_of(draw))


def when_expected(rates: Any, tick: int, amount: float) -> int:
    """The tick at which the integral of the rate from `tick` reaches `amount`."""
    values: tuple[float, ...] = rates.values
    if len(values) == 1 and amount < LAST_TIME * values[0]:  # Speed: most rates never change.
        return tick + nearest_tick(amount / values[0])
    began = tick
    while tick <= HORIZON:
        entry: tuple[float, int] = entry_at(rates, tick)
        rate, end = entry
        expected = rate * to_time(end - tick)
        if amount < expected:
            # Rounding must not carry an arrival into a period whose rate may be zero.
            return min(tick + nearest_tick(amount / rate), end - 1)
        amount, tick = amount - expected, end
        if rates.period and tick - began > rates.period:  # Speed: whole cycles go at once.
            each = expected_per_period(rates)
            if amount * rates.period >= each * HORIZON:
                break
            cycles, amount = divmod(amount, each)
            began = tick = tick + int(cycles) * rates.period
    return NEVER
