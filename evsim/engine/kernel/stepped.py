"""Activation in steps: at each step, ask the free agents in the schedule's order."""

from collections.abc import Callable, Iterable
from heapq import heapify, heappop, heappush
from itertools import chain
from typing import Any

from sortedcontainers import SortedDict

from evsim.engine.kernel.activation import (
    DECISION,
    END,
    OFFER,
    Activation,
    Event,
    Handler,
    compact,
    is_live,
)
from evsim.engine.kernel.calls import Errors
from evsim.engine.kernel.schedule import Order
from evsim.engine.layers import Observer
from evsim.engine.time.clock import DEEP, Clock


class SteppedActivation(Activation):
    """The clock's queue holds only the world processes, at their nominal times."""

    def __init__(
        self,
        handler: Handler,
        clock: Clock,
        errors: Errors,
        observers: list[Observer],
        order: Order,
    ) -> None:
        super().__init__(handler, clock, errors, observers, order)
        self._agenda: list[Event] = []  # What is left of this step, as a heap.
        self._calendar: SortedDict[int, list[Event]] = SortedDict()  # Later steps.
        self.rounds: Any = None  # Under the schedule "synchronous".
        self.post = self.post_soon = self._post

    def next_due(self) -> int:
        return self._clock.soonest

    def advance(self, until: int) -> None:
        clock, processes = self._clock, self._clock.queue
        take: Callable[[Event], None] = self._handle if self.rounds is None else self._open_round
        while not self._errors.paused:
            agenda, now = self._agenda, clock.tick
            if agenda and agenda[0][1] == END:
                take(heappop(agenda))
            elif now == until:
                return
            elif processes and processes[0][0] <= now and now == clock.soonest:
                self._handler.run_process()
            elif agenda:
                take(heappop(agenda))
            else:
                self._next_step(until)

    def _open_round(self, first: Event) -> None:
        heappush(self._agenda, first)
        self.rounds.run(self._take_round)
        if first[1] >= OFFER:
            self._put_off_turns()

    def _put_off_turns(self) -> None:
        """Whoever the landing has freed or woken would act on this step's own changes."""
        turns = [event for event in self._agenda if event[1] in (OFFER, DECISION)]
        self._agenda = [event for event in self._agenda if event[1] not in (OFFER, DECISION)]
        heapify(self._agenda)
        step = self._clock.round(1)
        for event in turns:
            tick, agent = event[0] + step, event[3]
            if event[1] == OFFER:
                self._post((tick, OFFER, self.order_of(agent, tick), agent))
            elif is_live(event):
                self.ask(agent, step)

    def _take_round(self) -> None:
        """One phase, or all from the offers on. Only an endless loop stops a round midway."""
        agenda = self._agenda
        phase = min(agenda[0][1], OFFER)
        while agenda and min(agenda[0][1], OFFER) == phase:
            self._handle(heappop(agenda))
            if self._errors.paused and self._clock.depth > DEEP:
                return

    def _next_step(self, until: int) -> None:
        """Go to the next step at which anything is due, or to `until` if that comes first."""
        due = [until]
        if self._calendar:
            due.append(self._calendar.peekitem(0)[0])
        if self._clock.queue:
            due.append(self._clock.round(self._clock.queue[0][0]))
        self._clock.move_to(min(due))
        self._agenda = self._calendar.pop(min(due), [])
        heapify(self._agenda)

    def _post(self, event: Event) -> None:
        step = event[0]
        if step == self._clock.tick:
            heappush(self._agenda, event)
        elif (later := self._calendar.get(step)) is not None:
            later.append(event)
        else:
            self._calendar[step] = [event]

    def _queued(self) -> Iterable[Event]:
        return chain(self._clock.queue, self._agenda, *self._calendar.values())

    def _compact(self) -> int:
        for step, events in list(self._calendar.items()):
            events[:] = [event for event in events if is_live(event)]
            if not events:
                del self._calendar[step]
        later = sum(map(len, self._calendar.values()))
        return later + compact(self._agenda) + compact(self._clock.queue)
