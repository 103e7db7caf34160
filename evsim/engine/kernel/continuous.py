"""Activation in continuous time: the agents' events share one queue with world processes."""

from collections.abc import Iterable
from functools import partial
from heapq import heappop, heappush
from typing import Final

from evsim.engine.kernel.activation import (
    END,
    RATE,
    Activation,
    Event,
    Handler,
    compact,
    first_live_tick,
)
from evsim.engine.kernel.calls import Errors
from evsim.engine.kernel.schedule import Order
from evsim.engine.kernel.state import OpenRecord
from evsim.engine.kernel.totals import OPEN
from evsim.engine.layers import Observer
from evsim.engine.time.clock import Clock

_NOTHING: Final[Event] = (2**64, END, 0, None)  # Later than any time.


class ContinuousActivation(Activation):
    def __init__(
        self,
        handler: Handler,
        clock: Clock,
        errors: Errors,
        observers: list[Observer],
        order: Order,
    ) -> None:
        super().__init__(handler, clock, errors, observers, order)
        self.post = partial(heappush, clock.queue)
        # Speed: these would each climb to the top of the long heap, only to be taken off again.
        self._soon: list[Event] = []
        self.post_soon = partial(heappush, self._soon)

    def next_due(self) -> int:
        return min(first_live_tick(self._clock.queue), first_live_tick(self._soon))

    def advance(self, until: int) -> None:
        errors, clock, later, soon = self._errors, self._clock, self._clock.queue, self._soon
        while not errors.paused:
            queue = soon if soon and (not later or soon[0] < later[0]) else later
            event: Event = queue[0] if queue else _NOTHING
            tick: int = event[0]
            phase: int = event[1]
            if tick != clock.tick:
                if tick > until:
                    if clock.tick != until:
                        clock.move_to(until)
                    return
                clock.move_to(tick)
            if phase == END:  # Speed: half of all events, which spare themselves `_handle`.
                heappop(queue)
                record: OpenRecord = event[3]
                if record.outcome is OPEN:
                    self._handler.finish(record)
            elif tick == until:
                return
            elif phase < RATE:
                self._handler.run_process()
            else:
                self._handle(heappop(queue))

    def _queued(self) -> Iterable[Event]:
        return self._clock.queue + self._soon

    def _compact(self) -> int:
        return compact(self._clock.queue) + compact(self._soon)
