"""`world.env`: a SimPy environment whose time and queue are the clock's."""

from math import inf
from numbers import Integral, Real
from typing import Any, NoReturn

import simpy
from simpy.events import NORMAL, EventPriority, Initialize

from evsim.engine.processes.timers import function_name
from evsim.engine.randomness.keys import label_of
from evsim.engine.randomness.streams import Stream, Streams
from evsim.engine.time.clock import FIRST_PROCESS, LAST_PROCESS, Clock
from evsim.engine.time.ticks import HORIZON, to_time
from evsim.model.errors import ModelError


class Environment(simpy.Environment):
    """It counts ticks inside, and shows floats outside."""

    def __init__(self, clock: Clock, streams: Streams) -> None:
        self._evsim = clock
        self._evsim_streams = streams
        self._evsim_process: Any = None
        self._evsim_outer: Any = None  # The stream that was running before that process.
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
    def _active_proc(self) -> Any:
        """SimPy's own name for the process in hand, which it sets around each resumption."""
        return self._evsim_process

    @_active_proc.setter
    def _active_proc(self, process: Any) -> None:
        streams = self._evsim_streams
        if self._evsim_process is not None:
            streams.running = self._evsim_outer
        if process is not None:
            self._evsim_outer, streams.running = streams.running, process._evsim_stream
        self._evsim_process = process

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
        if type(event) is Initialize:
            process = event.callbacks[0].__self__  # type: ignore[attr-defined]
            label = label_of("generator", function_name(process._generator))
            process._evsim_stream = Stream(self._evsim_streams.new_key(label))

    def step(self) -> NoReturn:
        self.run()

    def run(self, until: object = None) -> NoReturn:
        raise ModelError("The simulation drives world.env: call Simulation.run(until) instead.")
