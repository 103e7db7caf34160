"""When each agent is asked. One queue serves every engine: in steps, times are already rounded."""

from typing import cast

from evsim.compiled.core.particulars import particulars_of
from evsim.compiled.core.queue import (
    ASKED,
    DECISION,
    END,
    OFFER,
    SIGN,
    add_to_heap,
    is_offer,
    post,
    put,
    sift_up,
)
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


def order_of(k: Kernel, agent: AgentState, tick: int) -> int:
    """Its place among those of its family's rank."""
    # With the top bit flipped, signed order is the Python kernel's unsigned order.
    return (agent.id if k.by_id else keys.tie_order(particulars_of(k, agent).key, tick)) ^ SIGN


def family_rank(k: Kernel, agent: AgentState) -> int:
    return k.families[agent.family].rank if k.by_family else 0


def round_up(k: Kernel, ticks: int) -> int:
    return ticks + -ticks % k.step if k.step else ticks


def move_to(k: Kernel, tick: int) -> None:
    if tick != k.now:
        k.now = tick
        k.soonest = round_up(k, tick)
        k.depth = 0


def rank_of(k: Kernel, agent: AgentState, tick: int) -> int:
    asked = agent.asked if agent.asked_at == tick else 0
    return DECISION + ASKED * asked + family_rank(k, agent)


def is_live(k: Kernel, event: Event) -> bool:
    """The subject's row may have been reused, but only for another of its kind."""
    if is_offer(event.rank):
        return cast(AgentState, event.subject).alive
    if event.rank >= DECISION:
        agent = cast(AgentState, event.subject)
        if event.tick <= k.inherited_until:
            # A fork has another key, so an inherited decision must not pass for a later one.
            if agent.next_decision == INHERITED - event.tick:
                return True
            if event.order != order_of(k, agent, event.tick):
                return False
        return agent.next_decision == event.tick and rank_of(k, agent, event.tick) == event.rank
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
    offers = k.new_offers.events
    while offers.size > k.new_offers.taken:
        offers.size -= 1
        event = offers[offers.size]
        add_to_heap(k, event.tick, event.rank, event.order, event.subject)
    offers.size = k.new_offers.taken = 0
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


def post_decision(k: Kernel, agent: AgentState, delay: int) -> None:
    cancel_decision(k, agent)
    tick = agent.next_decision = k.soonest + delay
    agent.depth = 0 if delay else k.depth + 1
    post(k, tick, rank_of(k, agent, tick), order_of(k, agent, tick), agent)


def ask(k: Kernel, agent: AgentState, delay: int) -> None:
    if k.families[agent.family].active:
        post_decision(k, agent, delay)


def reorder(k: Kernel, agent: AgentState) -> None:
    """Its place in the order has changed, but not the time of its next decision."""
    tick = agent.next_decision
    if tick != UNSET:
        post_decision(k, agent, (tick if tick >= 0 else INHERITED - tick) - k.soonest)


def offer(k: Kernel, agent: AgentState) -> None:
    post(k, k.soonest, OFFER + family_rank(k, agent), order_of(k, agent, k.soonest), agent)


def review(k: Kernel, wait: OpenRecord, tick: int) -> None:
    post(k, tick, wait.level, wait.line, wait)
