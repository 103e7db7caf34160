"""When each agent is asked. One queue serves every engine: in steps, times are already rounded."""

from typing import cast

from evsim.compiled.core.queue import DECISION, END, OFFER, SIGN, post, put, sift_up
from evsim.compiled.layout import (
    INHERITED,
    OPEN,
    UNSET,
    AgentState,
    Event,
    Kernel,
    OpenRecord,
    SortedQueue,
)
from evsim.engine.randomness import keys


def tie_order(agent: AgentState, tick: int) -> int:
    # With the top bit flipped, signed order is the Python kernel's unsigned order.
    return keys.tie_order(agent.key, tick) ^ SIGN


def round_up(k: Kernel, ticks: int) -> int:
    return ticks + -ticks % k.step if k.step else ticks


def move_to(k: Kernel, tick: int) -> None:
    if tick != k.now:
        k.now = tick
        k.soonest = round_up(k, tick)
        k.depth = 0


def rank_of(agent: AgentState, tick: int) -> int:
    return DECISION + agent.asked if agent.asked_at == tick else DECISION


def is_live(k: Kernel, event: Event) -> bool:
    """The subject's row may have been reused, but only for another of its kind."""
    if event.rank == OFFER:
        return cast(AgentState, event.subject).alive
    if event.rank >= DECISION:
        agent = cast(AgentState, event.subject)
        if event.tick <= k.inherited_until:
            # A fork has another key, so an inherited decision must not pass for a later one.
            if agent.next_decision == INHERITED - event.tick:
                return True
            if event.order != tie_order(agent, event.tick):
                return False
        return agent.next_decision == event.tick and rank_of(agent, event.tick) == event.rank
    record = cast(OpenRecord, event.subject)
    if record.outcome != OPEN:
        return False
    if event.rank == END:
        return record.id == event.order
    return record.waiting and record.line == event.order


def compact_queue(k: Kernel, queue: SortedQueue) -> int:
    events = queue.events
    size = events.size
    events.size = 0
    while queue.taken < size:
        event = events[queue.taken]
        if is_live(k, event):
            put(events[events.size], event.tick, event.rank, event.order, event.subject)
            events.size += 1
        queue.taken += 1
    queue.taken = 0
    queue.is_sorted &= events.size > 0
    return events.size


def compact(k: Kernel) -> int:
    """Clear out the dead events, and count the rest."""
    heap = k.heap
    size = heap.size
    heap.size = i = 0
    while i < size:
        event = heap[i]
        if is_live(k, event):
            sift_up(heap, heap.size, event.tick, event.rank, event.order, event.subject)
            heap.size += 1
        i += 1
    size = heap.size + compact_queue(k, k.ends) + compact_queue(k, k.decisions)
    k.until_compaction = size + 64
    return size


def note_dead(k: Kernel) -> None:
    k.until_compaction -= 1


def cancel_decision(k: Kernel, agent: AgentState) -> None:
    if k.families[agent.family].decides and agent.next_decision != UNSET:
        agent.next_decision = UNSET
        note_dead(k)


def ask(k: Kernel, agent: AgentState, delay: int) -> None:
    if k.families[agent.family].active:
        cancel_decision(k, agent)
        tick = agent.next_decision = k.soonest + delay
        agent.depth = 0 if delay else k.depth + 1
        post(k, tick, rank_of(agent, tick), tie_order(agent, tick), agent)


def offer(k: Kernel, agent: AgentState) -> None:
    post(k, k.soonest, OFFER, tie_order(agent, k.soonest), agent)


def review(k: Kernel, wait: OpenRecord, tick: int) -> None:
    post(k, tick, wait.level, wait.line, wait)
