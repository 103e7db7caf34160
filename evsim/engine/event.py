"""Activation in continuous time: the agents' events share SimPy's queue with world processes."""

from __future__ import annotations

from functools import partial
from heapq import heappop, heappush
from typing import TYPE_CHECKING

from evsim.engine.activation import END, OFFER, Activation, compact, run_process
from evsim.engine.clock import Clock

if TYPE_CHECKING:
    from evsim.engine.kernel import Kernel


_NOTHING = (2**64, END, 0, None)  # Later than any time.


class EventActivation(Activation):
    def __init__(self, kernel: Kernel, clock: Clock) -> None:
        super().__init__(kernel, clock)
        self.post = partial(heappush, clock._queue)

    def advance(self, until: int) -> None:
        kernel, clock, queue = self._kernel, self._clock, self._clock._queue
        while not kernel.paused:
            tick, phase, _, _ = queue[0] if queue else _NOTHING
            if tick != clock.tick:
                if tick > until:
                    if clock.tick != until:
                        clock.move_to(until)
                    return
                clock.move_to(tick)
            if phase != END:
                if tick == until:
                    return
                if phase < OFFER:
                    run_process(clock, kernel.fail)
                    continue
            # Speed: the agents' events skip SimPy's event objects and callback lists.
            self._handlers[phase](heappop(queue))

    def _compact(self) -> int:
        return compact(self._clock._queue)
