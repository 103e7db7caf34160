"""Carrying out the world process at the head of the clock's queue."""

from heapq import heappop
from typing import Any

import simpy

from evsim.engine.kernel.calls import Errors
from evsim.engine.processes.timers import Timer
from evsim.engine.time.clock import DEEP, Clock
from evsim.engine.time.step_time import Firing, step_time
from evsim.engine.time.ticks import show, to_time
from evsim.model.errors import add_context


def run_process(env: Any, clock: Clock, errors: Errors) -> None:
    """Its error is put aside."""
    firing: Firing | None = None
    tick: int = clock.queue[0][0]
    event = clock.queue[0][3]
    clock.depth = event._evsim_depth
    if clock.depth > DEEP and (stuck := clock.count_deep(_name(event))):
        errors.fail(stuck)
    if tick != clock.tick:
        firing = Firing()
        clock.late, clock.late_event = step_time(to_time(clock.tick), firing, 1), event
        clock.now = clock.late
    try:
        if isinstance(event, Timer):  # Speed: it needs nothing of SimPy's.
            heappop(clock.queue)
            clock.process_tick = tick
            if event.callbacks:
                event.callbacks = ()
                event._fire()
        else:
            simpy.Environment.step(env)
    except BaseException as error:
        env._active_proc = None  # SimPy leaves it set after an invalid yield.
        errors.fail(add_context(error, f"in {_name(event)} at time {show(clock.tick)}"))
    clock.process_tick, clock.late, clock.late_event = clock.tick, None, None
    if firing is not None:
        firing.over, clock.now = True, to_time(clock.tick)


def _name(event: Any) -> str:
    return repr(event) if isinstance(event, Timer) else "a SimPy process"
