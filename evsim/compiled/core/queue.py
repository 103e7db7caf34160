"""The queue of events: a heap, and two sorted queues that spare it the commonest cases.

When durations are equal, ends are posted in the order in which they fall due, so they need no
sorting. The decisions of one instant are posted before the first is taken, so they can be sorted
once, and by counting, since their order is a uniform hash. A sorted queue also shows what comes
next, which lets a large run fetch its agents from memory early.
"""

from typing import Any, cast

from evsim.compiled.core.memory import grow, reserve
from evsim.compiled.core.primitives import copy_bytes, prefetch
from evsim.compiled.layout import NULL, Event, Kernel, OpenRecord, SortedQueue, Table, sizeof

# Ranks. World processes come after the ends, and a decision adds the times that it was asked.
# That of a review is its wait's level, which lies between these: DECISION is the bits of infinity.
DECISION = 0x7FF0 << 48
END, OFFER = -DECISION - 1, -DECISION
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


def sift_up(heap: Table[Event], hole: int, tick: int, rank: int, order: int, subject: Any) -> None:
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
    elif rank == DECISION and tick == k.soonest and not k.decisions.is_sorted:
        index = grow(k, k.decisions.events, EVENT_BYTES)
        put(k.decisions.events[index], tick, rank, order, subject)
    else:
        sift_up(k.heap, grow(k, k.heap, EVENT_BYTES), tick, rank, order, subject)


def earlier(first: Event, queue: SortedQueue) -> Event:
    if queue.events.size:
        head = queue.events[queue.taken]
        if not first or precedes(head, first.tick, first.rank, first.order):
            return head
    return first


def first_event(k: Kernel) -> Event:
    """None if there is none."""
    first = earlier(cast(Event, k.heap[0] if k.heap.size else NULL), k.ends)
    if k.decisions.events.size and not k.decisions.is_sorted:
        if first and precedes(first, k.decisions.events[0].tick, DECISION, SIGN):
            return first
        sort_decisions(k)
    return earlier(first, k.decisions)


def drop_first(k: Kernel, first: Event) -> None:
    if k.ends.events.size and first == k.ends.events[k.ends.taken]:
        take_first(k.ends)
        if k.ends.taken + 4 < k.ends.events.size:
            prefetch(cast(OpenRecord, k.ends.events[k.ends.taken + 4].subject).source)
    elif k.decisions.events.size and first == k.decisions.events[k.decisions.taken]:
        take_first(k.decisions)
    else:
        pop(k.heap)


def take_first(queue: SortedQueue) -> None:
    events = queue.events
    taken = queue.taken = queue.taken + 1
    if taken + 8 < events.size:
        prefetch(events[taken + 8].subject)
        prefetch(events[taken + 8].subject + 64)
    if 2 * taken >= events.size:
        events.size -= taken
        if events.size:
            copy_bytes(events[0], events[taken], events.size * EVENT_BYTES)
        queue.taken = 0
        queue.is_sorted &= events.size > 0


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
    sift_up(heap, hole, last.tick, last.rank, last.order, last.subject)


def sort_decisions(k: Kernel) -> None:
    decisions = k.decisions.events
    k.decisions.is_sorted = True
    if decisions.size > 8:
        bucket_sort(k, decisions)
    i = 1
    while i < decisions.size:
        order = decisions[i].order
        subject = decisions[i].subject
        j = i
        while j and decisions[j - 1].order > order:
            decisions[j].order = decisions[j - 1].order
            decisions[j].subject = decisions[j - 1].subject
            j -= 1
        decisions[j].order = order
        decisions[j].subject = subject
        i += 1


def bucket_sort(k: Kernel, decisions: Table[Event]) -> None:
    """Nearly sort by the top bits of the order, with about one bucket to an event."""
    size = decisions.size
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
        scratch[buckets + 1 + 2 * i] = decisions[i].order
        scratch[buckets + 2 + 2 * i] = decisions[i].subject
        scratch[((decisions[i].order ^ SIGN) >> 64 - bits) + 1] += 1
        i += 1
    i = 0
    while i < buckets:
        scratch[i + 1] += scratch[i]
        i += 1
    i = 0
    while i < size:
        order = scratch[buckets + 1 + 2 * i]
        bucket = (order ^ SIGN) >> 64 - bits
        decisions[scratch[bucket]].order = order
        decisions[scratch[bucket]].subject = scratch[buckets + 2 + 2 * i]
        scratch[bucket] += 1
        i += 1
