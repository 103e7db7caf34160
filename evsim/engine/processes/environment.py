"""`world.env`: a SimPy environment whose time and queue are the clock's."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any, NoReturn

import simpy
from simpy.events import NORMAL, EventPriority

from evsim.engine.processes.timers import Timer
from evsim.engine.time.clock import DEEP, FIRST_PROCESS, LAST_PROCESS, Clock
from evsim.engine.time.step_time import Firing, step_time
from evsim.engine.time.ticks import HORIZON, show, to_time
from evsim.model.errors import ModelError, add_context


class Environment(simpy.Environment):
    """It counts ticks inside, and shows floats outside."""

    def __init__(self, clock: Clock) -> None:
        self._evsim = clock
        super().__init__()
        self._queue = clock.queue

    @property
    def _now(self) -> Any:
        """SimPy's own name for its time, which it sets as it takes an event."""
        return self._evsim.process_tick

    @_now.setter
    def _now(self, tick: Any) -> None:
        self._evsim.process_tick = tick

    @property
    def now(self) -> float:
        return to_time(self._evsim.process_tick)

    def peek(self) -> float:
        """When the next world process is due. Only some engines keep agents' events here."""
        ticks = (
            tick
            for tick, phase, _, event in self._evsim.queue
            if FIRST_PROCESS <= phase <= LAST_PROCESS and event.callbacks != ()  # Not cancelled.
        )
        return min(map(to_time, ticks), default=inf)

    def schedule(
        self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0
    ) -> None:
        clock = self._evsim
        if type(priority) is not int and not isinstance(priority, Integral):  # Speed: int first.
            raise ModelError(f"A SimPy priority must be a whole number, not {priority!r}.")
        if isinstance(delay, float | int | Real) and delay > to_time(HORIZON - clock.process_tick):
            clock.check_writable("schedule an event")  # No run gets that far, so it is never due.
        else:
            clock.post(event, clock.after(delay, "A SimPy delay"), int(priority))

    def step(self) -> NoReturn:
        self.run()

    def run(self, until: object = None) -> NoReturn:
        raise ModelError("The simulation drives world.env: call Simulation.run(until) instead.")


def run_process(env: Environment, fail: Callable[[BaseException], None]) -> None:
    """Let SimPy carry out the event at the head of the queue, and put aside its error."""
    clock, firing = env._evsim, None
    tick, _, _, event = clock.queue[0]
    name = repr(event) if isinstance(event, Timer) else "a SimPy process"
    clock.depth = event._evsim_depth
    if clock.depth > DEEP and (stuck := clock.count_deep(name)):
        fail(stuck)
    if tick != clock.tick:
        clock.late, clock.late_event = step_time(to_time(clock.tick), firing := Firing(), 1), event
    try:
        simpy.Environment.step(env)
    except BaseException as error:
        fail(add_context(error, f"in {name} at time {show(clock.tick)}"))
    clock.process_tick, clock.late, clock.late_event = clock.tick, None, None
    if firing is not None:
        firing.over = True
