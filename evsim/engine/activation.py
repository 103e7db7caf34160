"""The Activation Unit: when each agent is asked. This is what all engines share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from heapq import heapify
from typing import TYPE_CHECKING, Any

from evsim.engine.clock import DEEP, Clock
from evsim.engine.randomness import tie_order
from evsim.engine.state import OPEN, Activity, State
from evsim.engine.ticks import show
from evsim.engine.timers import Timer
from evsim.model.errors import add_context

if TYPE_CHECKING:
    from evsim.engine.kernel import Kernel

# The order within one instant. After the ends come the sample, and then world processes with
# SimPy's own priorities of -1, 0 and 1.
END, OFFER, PATIENCE, DECISION = -2, 2, 3, 4

# (tick, phase, order within the phase, subject): the shape of an item of SimPy's queue.
Event = tuple[int, int, int, Any]


def is_live(event: Event) -> bool:
    """Whether an event still has something to do. A queue cannot take one back."""
    _, phase, _, subject = event
    if phase == DECISION:
        return subject.turn is event
    if phase == END:
        return subject.outcome is OPEN
    if phase == PATIENCE:
        return subject.candidates is not None
    return phase == OFFER or not isinstance(subject, Timer) or bool(subject.callbacks)


def compact(queue: list[Event]) -> int:
    """Clear the dead events out of a heap, and count the rest."""
    queue[:] = filter(is_live, queue)
    heapify(queue)
    return len(queue)


class Activation(ABC):
    """Takes the kernel's requests, and calls it back in the order of time."""

    post: Callable[[Event], None]

    def __init__(self, kernel: Kernel, clock: Clock) -> None:
        self._kernel = kernel
        self._clock = clock
        self._until_compaction = 0
        self._handlers = {
            END: self._on_end,
            OFFER: self._on_offer,
            PATIENCE: self._on_patience,
            DECISION: self._on_decision,
        }

    @abstractmethod
    def advance(self, until: int) -> None:
        """Do all that comes before the sample at `until`, unless the kernel pauses first."""

    @abstractmethod
    def _compact(self) -> int:
        """Clear out the dead events, and count the rest."""

    def _queued(self) -> Iterable[Event]:
        return self._clock._queue

    def pending(self) -> list[Event]:
        """The events that are still to come, world processes included, in no order."""
        return [*filter(is_live, self._queued())]

    def ask(self, agent: State, delay: int = 0) -> None:
        """Schedule the agent's next decision, in place of any that it had."""
        if agent.turn is not None:
            self.withdraw(agent)
        tick = self._clock.soonest
        if delay:  # Speed: one object for the instant, which the queue then compares by identity.
            tick += delay
        order = tie_order(agent.salt, tick)
        if agent.asked_at == tick:
            order += agent.asked << 64
        if agent.family.first:
            order -= 1 << 128
        agent.depth = 0 if delay else self._clock.depth + 1
        agent.turn = event = (tick, DECISION, order, agent)
        self.post(event)

    def withdraw(self, agent: State) -> None:
        """Cancel the agent's next decision."""
        agent.turn = None
        self.note_dead()

    def offer(self, agent: State) -> None:
        tick = self._clock.soonest
        self.post((tick, OFFER, tie_order(agent.salt, tick), agent))

    def review(self, wait: Activity, tick: int) -> None:
        self.post((tick, PATIENCE, wait.id, wait))

    def note_dead(self) -> None:
        """Count a cancelled event. Long timeouts would pile up if they waited for their time."""
        self._until_compaction -= 1
        if self._until_compaction < 0:
            self._until_compaction = self._compact() + 64

    def _on_end(self, event: Event) -> None:
        if event[3].outcome is OPEN:
            self._kernel.finish(event[3])

    def _on_offer(self, event: Event) -> None:
        self._kernel.waiting.offer(event[3])

    def _on_patience(self, event: Event) -> None:
        if is_live(event):
            self._kernel.waiting.review(event[3])

    def _on_decision(self, event: Event) -> None:
        tick, _, _, agent = event
        if agent.turn is event:
            agent.turn = None
            agent.asked = agent.asked + 1 if agent.asked_at == tick else 1
            agent.asked_at = tick
            self._clock.depth = agent.depth
            self._kernel.decide(agent)


def run_process(clock: Clock, fail: Callable[[BaseException], None]) -> None:
    """Carry out the world process's event at the head of the queue, and put aside its error."""
    event = clock._queue[0][3]
    name = repr(event) if isinstance(event, Timer) else "a SimPy process"
    clock.depth = event._depth
    if clock.depth > DEEP and (stuck := clock.count_deep(name)):
        fail(stuck)
    try:
        clock.fire()
    except BaseException as error:
        fail(add_context(error, f"in {name} at time {show(clock.tick)}"))
