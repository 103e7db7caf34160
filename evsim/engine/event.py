"""Activation in continuous time: the agents' events share SimPy's queue with world processes."""

from __future__ import annotations

from functools import partial
from heapq import heappop, heappush
from typing import TYPE_CHECKING

from evsim.engine.activation import END, OFFER, SAMPLE, Activation, compact, run_process
from evsim.engine.clock import Clock

if TYPE_CHECKING:
    from evsim.engine.kernel import Kernel


class EventActivation(Activation):
    def __init__(self, kernel: Kernel, clock: Clock) -> None:
        super().__init__(kernel, clock)
        self.post = partial(heappush, clock._queue)

    def advance(self, until: int) -> None:
        kernel, clock, queue, handle = self._kernel, self._clock, self._clock._queue, self._handle
        while not kernel.paused:
            tick, phase, _, _ = queue[0] if queue else (until, SAMPLE, 0, None)
            if tick > until or (tick == until and phase != END):
                if clock.tick != until:
                    clock.move_to(until)
                return
            if tick != clock.tick:
                clock.move_to(tick)
            if END < phase < OFFER:
                run_process(clock, kernel.fail)
            else:
                # Speed: the agents' events skip SimPy's event objects and callback lists.
                handle(heappop(queue))

    def round(self, ticks: int, is_duration: bool = False) -> int:
        return ticks

    def _compact(self) -> int:
        return compact(self._clock._queue)
