"""The queue of events: a heap, and two sorted lanes that spare it the commonest cases.

When durations are equal, ends are posted in the order in which they fall due, so they can simply
line up. The decisions of one instant are posted before the first is taken, so they can be sorted
once, and by counting, since their order is a uniform hash. A lane also shows what comes next, which
lets a large run fetch its agents from memory early.
"""

from typing import Any, cast

from evsim.compiled.core.memory import grow, reserve
from evsim.compiled.core.primitives import copy_bytes, prefetch, shift_right
from evsim.compiled.layout import NULL, Activity, Event, Kernel, Lane, Table, sizeof

# Ranks. World processes come after the ends, and a decision adds the times that it was asked.
END, OFFER, REVIEW, DECISION = range(4)
EVENT_BYTES = sizeof(Event)
SIGN = -(2**63)


def precedes(a: Event, tick: int, rank: int, order: int) -> bool:
    # Speed: no branches, as ties in time would make them unpredictable.
    within_instant = (a.rank < rank) | (a.rank == rank) & (a.order < order)
    return (a.tick < tick) | (a.tick == tick) & within_instant


def put(slot: Event, tick: int, rank: int, order: int, subject: Any) -> None:
    slot.tick = tick
    slot.rank = rank
    slot.order = order
    slot.subject = subject


def rise(heap: Table[Event], hole: int, tick: int, rank: int, order: int, subject: Any) -> None:
    while hole:
        parent = heap[hole - 1 >> 1]
        if precedes(parent, tick, rank, order):
            break
        copy_bytes(heap[hole], parent, EVENT_BYTES)
        hole = hole - 1 >> 1
    put(heap[hole], tick, rank, order, subject)


def post(k: Kernel, tick: int, rank: int, order: int, subject: Any) -> None:
    ends = k.ends.events
    if rank == END and (not ends.size or precedes(ends[ends.size - 1], tick, rank, order)):
        index = grow(k, ends, EVENT_BYTES)
        put(ends[index], tick, rank, order, subject)
    elif rank == DECISION and tick == k.soonest and not k.turns.is_sorted:
        index = grow(k, k.turns.events, EVENT_BYTES)
        put(k.turns.events[index], tick, rank, order, subject)
    else:
        rise(k.heap, grow(k, k.heap, EVENT_BYTES), tick, rank, order, subject)


def earlier(first: Event, lane: Lane) -> Event:
    if lane.events.size:
        head = lane.events[lane.taken]
        if not first or precedes(head, first.tick, first.rank, first.order):
            return head
    return first


def first_event(k: Kernel) -> Event:
    """None if there is none."""
    first = earlier(cast(Event, k.heap[0] if k.heap.size else NULL), k.ends)
    if k.turns.events.size and not k.turns.is_sorted:
        if first and precedes(first, k.turns.events[0].tick, DECISION, SIGN):
            return first
        sort_turns(k)
    return earlier(first, k.turns)


def drop_first(k: Kernel, first: Event) -> None:
    if k.ends.events.size and first == k.ends.events[k.ends.taken]:
        step_along(k.ends)
        if k.ends.taken + 4 < k.ends.events.size:
            prefetch(cast(Activity, k.ends.events[k.ends.taken + 4].subject).source)
    elif k.turns.events.size and first == k.turns.events[k.turns.taken]:
        step_along(k.turns)
    else:
        pop(k.heap)


def step_along(lane: Lane) -> None:
    events = lane.events
    taken = lane.taken = lane.taken + 1
    if taken + 8 < events.size:
        prefetch(events[taken + 8].subject)
        prefetch(events[taken + 8].subject + 64)
    if 2 * taken >= events.size:
        events.size -= taken
        copy_bytes(events[0], events[taken], events.size * EVENT_BYTES)
        lane.taken = 0
        lane.is_sorted &= events.size > 0


def pop(heap: Table[Event]) -> None:
    """Sink the hole at the top to a leaf, and let the last event rise from there."""
    size = heap.size = heap.size - 1
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        left = heap[child]
        if child + 1 < size:
            child += precedes(heap[child + 1], left.tick, left.rank, left.order)
        copy_bytes(heap[hole], heap[child], EVENT_BYTES)
        hole = child
    last = heap[size]
    rise(heap, hole, last.tick, last.rank, last.order, last.subject)


def sort_turns(k: Kernel) -> None:
    turns = k.turns.events
    k.turns.is_sorted = True
    if turns.size > 8:
        spread(k, turns)
    i = 1
    while i < turns.size:
        order = turns[i].order
        subject = turns[i].subject
        j = i
        while j and turns[j - 1].order > order:
            turns[j].order = turns[j - 1].order
            turns[j].subject = turns[j - 1].subject
            j -= 1
        turns[j].order = order
        turns[j].subject = subject
        i += 1


def spread(k: Kernel, turns: Table[Event]) -> None:
    """Nearly sort by the top bits of the order, with about one bucket to an event."""
    size = turns.size
    bits = 3
    while 1 << bits < size:
        bits += 1
    # The stack of search results is empty between events. It holds the counts, then a copy.
    scratch = k.found
    buckets = 1 << bits
    reserve(k, scratch, buckets + 1 + 2 * size, 8)
    i = 0
    while i <= buckets:
        scratch[i] = 0
        i += 1
    i = 0
    while i < size:
        scratch[buckets + 1 + 2 * i] = turns[i].order
        scratch[buckets + 2 + 2 * i] = turns[i].subject
        scratch[shift_right(turns[i].order ^ SIGN, 64 - bits) + 1] += 1
        i += 1
    i = 0
    while i < buckets:
        scratch[i + 1] += scratch[i]
        i += 1
    i = 0
    while i < size:
        order = scratch[buckets + 1 + 2 * i]
        bucket = shift_right(order ^ SIGN, 64 - bits)
        turns[scratch[bucket]].order = order
        turns[scratch[bucket]].subject = scratch[buckets + 2 + 2 * i]
        scratch[bucket] += 1
        i += 1
