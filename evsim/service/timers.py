"""A process's timers and draws of time, in ticks. On a stepped engine they are nominal."""

from collections.abc import Callable
from math import inf
from typing import Any

from evsim.engine.processes.timers import Timer, start_timer
from evsim.engine.time.step_time import share_of_now
from evsim.engine.time.ticks import HORIZON, LAST_TIME, to_ticks
from evsim.model import checks
from evsim.model.process import ProcessRun
from evsim.service.distributions import Exponential

Length = float | Callable[[Any], float]

NEVER = 2**64  # It is past the horizon.
_MOST_DRAWS = 1000


def nominal_tick(world: Any) -> int:
    return int(world._evsim.clock.process_tick)


def set_timer(
    world: Any, tick: int, function: Callable[..., object], run: ProcessRun, *arguments: Any
) -> Timer | None:
    """Call `function(world, run, *arguments)` at a nominal tick, unless no run gets that far."""
    if tick > HORIZON:
        return None
    timer = start_timer(world._evsim, tick, None, function, run, *arguments)
    timer.stream = world._evsim.streams.of(run.label)  # All its timers continue one stream.
    return timer


def draw_ticks(length: Length, world: Any, what: str, at_least: int = 0) -> int:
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
