"""The Activation Unit: when each agent is asked.

All engines share its loop. With steps, the clock rounds the time of each event up to one.
"""

from heapq import heapify, heappop
from typing import Final

from evsim.engine.kernel.agenda import Agenda
from evsim.engine.kernel.agenda import Event as Event
from evsim.engine.kernel.calls import Errors
from evsim.engine.kernel.schedule import Order
from evsim.engine.kernel.state import AgentState, OpenRecord
from evsim.engine.kernel.totals import OPEN
from evsim.engine.layers import Observer
from evsim.engine.randomness.keys import tie_order
from evsim.engine.time.clock import Clock
from evsim.engine.time.ticks import HORIZON
from evsim.native import interpret
from evsim.space.grid import BY_ID

# The order within one instant. After the ends come the sample, and then world processes with
# SimPy's own priorities of -1, 0 and 1.
END: Final = -2
RATE: Final = 2
OFFER: Final = 3
PATIENCE: Final = 4
DECISION: Final = 5


class Try:
    """When the rows with a rate are next tried."""

    def __init__(self, tick: int) -> None:
        self.tick = tick
        self.live = True

    def __lt__(self, other: object) -> bool:
        return False  # Of those that tie in a queue, only one is live.


class Handler:
    """What is done in each phase. Speed: mypyc would call a protocol's methods by name."""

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

    The agents' events are in its agenda, and the world processes in the clock's queue.
    """

    def __init__(
        self,
        handler: Handler,
        clock: Clock,
        errors: Errors,
        observers: list[Observer],
        order: Order,
    ) -> None:
        self.agenda = Agenda(clock, is_live)
        self._order = order
        self._handler = handler
        self._clock = clock
        self._errors = errors
        self._observers = observers
        self._until_compaction = 0
        self._until_signals = 0

    def advance(self, until: int) -> None:
        """Do all that comes before the sample at `until`, unless the run pauses first."""
        errors, clock, agenda = self._errors, self._clock, self.agenda
        while not errors.paused:
            if agenda.ends:
                self._take_end()
            elif clock.tick == until:
                return
            elif clock.queue and self._next_process() <= clock.tick == clock.soonest:
                self._handler.run_process()
            elif agenda.ready or agenda.new or agenda.few:
                self._take_turn()
            else:
                self._move_on(until)

    def _take_end(self) -> None:
        agenda = self.agenda
        if not agenda.ends_in_order:
            agenda.ends.sort(key=BY_ID, reverse=True)
            agenda.ends_in_order = True
        record = agenda.ends.pop()
        if record.outcome is OPEN:
            self._handler.finish(record)

    def _take_turn(self) -> None:
        agenda = self.agenda
        if agenda.new or agenda.few:
            agenda.settle()
        event = agenda.ready.pop()
        phase: int = event[1]
        if phase == DECISION:
            agent: AgentState = event[3]
            if agent.next_decision is event:
                agent.next_decision, clock = None, self._clock
                agent.asked = agent.asked + 1 if agent.asked_at == clock.tick else 1
                agent.asked_at = clock.tick
                clock.depth = agent.depth
                self._handler.decide(agent)
        elif phase == OFFER:
            self._handler.offer(event[3])
        elif not is_live(event):
            return
        elif phase == RATE:
            self._clock.depth = 0
            self._handler.try_rates(event[3])
        else:
            self._handler.review(event[3])

    def _move_on(self, until: int) -> None:
        """Go to the next instant at which anything is due, or to `until` if that comes first."""
        clock, agenda = self._clock, self.agenda
        tick = min(clock.round(self._next_process()), until) if clock.queue else until
        if agenda.ticks:
            first: int = agenda.ticks[0]
            tick = min(first, tick)
        clock.move_to(tick)
        if agenda.ticks and agenda.ticks[0] == tick:
            agenda.arrive()
        # An extension module sees no Ctrl-C, and gives no other thread a turn, until Python runs.
        self._until_signals -= 1 + len(agenda.ends) + len(agenda.new)
        if self._until_signals < 0:
            self._until_signals = 1000
            interpret()

    def _next_process(self) -> int:
        """Its nominal time."""
        first: Event = self._clock.queue[0]
        tick: int = first[0]
        return tick

    def next_due(self) -> int:
        if self._clock.has_steps:
            return self._clock.soonest
        return min(first_live_tick(self._clock.queue), self.agenda.first_live_tick())

    def pending(self) -> list[Event]:
        """The events that are still to come, world processes included, in no order."""
        ends: list[Event] = [(tick, END, each.id, each) for tick, each in self.agenda.live_ends()]
        return [*filter(is_live, self._clock.queue), *ends, *self.agenda.live_turns()]

    def post(self, event: Event) -> None:
        if event[1] == END:
            self.agenda.add_end(event[0], event[3])
        else:
            self.agenda.add_turn(event[0], event)

    def order_of(self, agent: AgentState, tick: int) -> int:
        """The agent's place in the schedule's order at that tick."""
        return self._order.of(agent, tick)

    def ask(self, agent: AgentState, delay: int = 0) -> None:
        """Schedule the agent's next decision, in place of any that it had."""
        if agent.next_decision is not None:
            self.cancel_decision(agent)
        clock = self._clock
        if delay:
            tick, agent.depth = clock.soonest + delay, 0
        else:
            tick, agent.depth = clock.soonest, clock.depth + 1
        # Speed: the usual schedule spares itself a call.
        order = tie_order(agent.key, tick) if self._order.is_random else self.order_of(agent, tick)
        if agent.asked_at == tick:
            order += agent.asked << self._order.bits
        if agent.family.decides_first:
            order -= 1 << 128
        event: Event = (tick, DECISION, order, agent)
        agent.next_decision = event
        if tick == clock.tick:  # Speed: most decisions spare themselves a call.
            self.agenda.new.append(event)
        else:
            self.agenda.add_turn(event[0], event)

    def reorder(self, agent: AgentState) -> None:
        """Its place in the order has changed, but not the time of its next decision."""
        event = agent.next_decision
        if isinstance(event, tuple):
            self.ask(agent, event[0] - self._clock.soonest)

    def cancel_decision(self, agent: AgentState) -> None:
        agent.next_decision = None
        self.note_dead()
        for observer in self._observers:
            observer.decision_cancelled(agent)

    def offer(self, agent: AgentState) -> None:
        tick = self._clock.soonest
        event: Event = (tick, OFFER, self.order_of(agent, tick), agent)
        self.agenda.add_turn(event[0], event)

    def review(self, wait: OpenRecord, tick: int) -> None:
        self.agenda.add_turn(tick, (tick, PATIENCE, wait.rank, wait))

    def note_dead(self) -> None:
        """Count a cancelled event. Long timeouts would pile up if they waited for their time."""
        self._until_compaction -= 1
        if self._until_compaction < 0:
            self._until_compaction = compact(self._clock.queue) + self.agenda.compact() + 64
