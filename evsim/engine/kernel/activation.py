"""The Activation Unit: when each agent is asked. This is what all engines share."""

from collections.abc import Callable, Iterable
from heapq import heapify, heappop
from typing import Any, Final, Protocol

from evsim.engine.kernel.calls import Errors
from evsim.engine.kernel.schedule import Order
from evsim.engine.kernel.state import AgentState, OpenRecord
from evsim.engine.kernel.totals import OPEN
from evsim.engine.layers import Observer
from evsim.engine.randomness.keys import tie_order
from evsim.engine.time.clock import Clock
from evsim.engine.time.ticks import HORIZON
from evsim.native import interpret

# The order within one instant. After the ends come the sample, and then world processes with
# SimPy's own priorities of -1, 0 and 1.
END: Final = -2
RATE: Final = 2
OFFER: Final = 3
PATIENCE: Final = 4
DECISION: Final = 5

# (tick, phase, order within the phase, subject), as in SimPy's queue. Of no fixed length, or a
# compiled build would copy it, and a decision's event is known by its identity.
Event = tuple[Any, ...]


class Try:
    """When the rows with a rate are next tried."""

    def __init__(self, tick: int) -> None:
        self.tick = tick
        self.live = True

    def __lt__(self, other: object) -> bool:
        return False  # Of those that tie in a queue, only one is live.


class Handler(Protocol):
    """What is done in each phase."""

    def finish(self, record: OpenRecord) -> None: ...
    def run_process(self) -> None: ...
    def try_rates(self, due: Try | None) -> None: ...
    def offer(self, agent: AgentState) -> None: ...
    def review(self, wait: OpenRecord) -> None: ...
    def decide(self, agent: AgentState) -> None: ...


def is_live(event: Event) -> bool:
    """Whether an event still has something to do. A queue cannot take one back."""
    _, phase, _, subject = event
    if phase == DECISION:
        return subject.next_decision is event
    if phase == END:
        return subject.outcome is OPEN
    if phase == PATIENCE:
        return subject.candidates is not None
    if phase == RATE:
        return subject is None or subject.live
    return bool(phase == OFFER or subject.callbacks != ())  # Those of a cancelled timer.


def compact(queue: list[Event]) -> int:
    """Clear the dead events out of a heap, and count the rest."""
    queue[:] = [event for event in queue if is_live(event)]
    heapify(queue)
    return len(queue)


def first_live_tick(queue: list[Event]) -> int:
    """Of a heap. The horizon, if it has no live event."""
    while queue and not is_live(queue[0]):
        heappop(queue)
    return min(int(queue[0][0]), HORIZON) if queue else HORIZON


class Activation:
    """Takes the kernel's requests, and calls it back in the order of time.

    An engine is a subclass that has `post`, `post_soon`, `advance` and a queue.
    """

    post: Callable[[Event], None]
    post_soon: Callable[[Event], None]  # The same, for an event at the agents' next instant.

    def __init__(
        self,
        handler: Handler,
        clock: Clock,
        errors: Errors,
        observers: list[Observer],
        order: Order,
    ) -> None:
        self._order = order
        self._handler = handler
        self._clock = clock
        self._errors = errors
        self._observers = observers
        self._until_compaction = 0
        self._until_signals = 0
        self._last_tick = 0
        self._last_tick_object: object = 0

    def advance(self, until: int) -> None:
        """Do all that comes before the sample at `until`, unless the run pauses first."""
        raise NotImplementedError

    def pending(self) -> list[Event]:
        """The events that are still to come, world processes included, in no order."""
        return [event for event in self._queued() if is_live(event)]

    def order_of(self, agent: AgentState, tick: int) -> int:
        """The agent's place in the schedule's order at that tick."""
        return self._order.of(agent, tick)

    def ask(self, agent: AgentState, delay: int = 0) -> None:
        """Schedule the agent's next decision, in place of any that it had."""
        if agent.next_decision is not None:
            self.cancel_decision(agent)
        tick = self._clock.soonest + delay
        if tick != self._last_tick:  # Speed: the queue compares one object by identity.
            self._last_tick = self._last_tick_object = tick
        # Speed: the usual schedule spares itself a call.
        order = tie_order(agent.key, tick) if self._order.is_random else self.order_of(agent, tick)
        if agent.asked_at == tick:
            order += agent.asked << self._order.bits
        if agent.family.decides_first:
            order -= 1 << 128
        agent.depth = 0 if delay else self._clock.depth + 1
        event: Event = (self._last_tick_object, DECISION, order, agent)
        agent.next_decision = event
        (self.post if delay else self.post_soon)(event)

    def reorder(self, agent: AgentState) -> None:
        """Its place in the order has changed, but not the time of its next decision."""
        event: Any = agent.next_decision
        if event is not None:
            self.ask(agent, event[0] - self._clock.soonest)

    def cancel_decision(self, agent: AgentState) -> None:
        agent.next_decision = None
        self.note_dead()
        for observer in self._observers:
            observer.decision_cancelled(agent)

    def offer(self, agent: AgentState) -> None:
        tick = self._clock.soonest
        self.post_soon((tick, OFFER, self.order_of(agent, tick), agent))

    def review(self, wait: OpenRecord, tick: int) -> None:
        self.post((tick, PATIENCE, wait.rank, wait))

    def next_due(self) -> int:
        raise NotImplementedError

    def note_dead(self) -> None:
        """Count a cancelled event. Long timeouts would pile up if they waited for their time."""
        self._until_compaction -= 1
        if self._until_compaction < 0:
            self._until_compaction = self._compact() + 64

    def _handle(self, event: Event) -> None:
        # An extension module sees no Ctrl-C, and gives no other thread a turn, until Python runs.
        self._until_signals -= 1
        if self._until_signals < 0:
            self._until_signals = 1000
            interpret()
        tick: int = event[0]
        phase: int = event[1]
        subject = event[3]
        if phase == DECISION:
            agent: AgentState = subject
            if agent.next_decision is event:
                agent.next_decision = None
                agent.asked = agent.asked + 1 if agent.asked_at == tick else 1
                agent.asked_at = tick
                self._clock.depth = agent.depth
                self._handler.decide(agent)
        elif phase == END:
            if subject.outcome is OPEN:
                self._handler.finish(subject)
        elif phase == OFFER:
            self._handler.offer(subject)
        elif not is_live(event):
            return
        elif phase == RATE:
            self._clock.depth = 0
            self._handler.try_rates(subject)
        else:
            self._handler.review(subject)

    def _queued(self) -> Iterable[Event]:
        raise NotImplementedError

    def _compact(self) -> int:
        """Clear out the dead events, and count the rest."""
        raise NotImplementedError
