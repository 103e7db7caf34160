"""The queue of events: a heap, and three sorted queues that spare it the commonest cases.

When durations are equal, ends are posted in the order in which they fall due, so they need no
sorting. Nor does an offer that comes alone, which would rise through the whole heap and sink again.
The decisions of one instant are posted before the first is taken, so they can be sorted
once, and by counting, since their order is evenly spread. A sorted queue also shows what comes
next, which lets a large run fetch its agents from memory early.
"""

from typing import Any, cast

from evsim.compiled.core.memory import grow, reserve, shrink
from evsim.compiled.core.primitives import copy_bytes, prefetch
from evsim.compiled.layout import NULL, Event, Kernel, OpenRecord, SortedQueue, Table, sizeof

# Ranks. World processes and rates come after the ends. An offer or a decision adds its family's
# rank, and a decision ASKED for each time that it has been asked. That of a review is its wait's
# level, which lies between -DECISION and DECISION, the bits of infinity.
DECISION, ASKED = 0x7FF0 << 48, 1 << 20
OFFER = -DECISION - ASKED
END = OFFER - 1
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
    if rank < OFFER + ASKED:
        events = k.ends.events if rank == END else k.new_offers.events
        fits = not events.size or precedes(events[events.size - 1], tick, rank, order)
    else:
        events = k.decisions.events
        is_first = DECISION <= rank < DECISION + ASKED and tick == k.soonest
        fits = is_first and not k.decisions.is_sorted
    if fits:
        index = grow(k, events, EVENT_BYTES)
        put(events[index], tick, rank, order, subject)
    else:
        add_to_heap(k, tick, rank, order, subject)


def add_to_heap(k: Kernel, tick: int, rank: int, order: int, subject: Any) -> None:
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
    first = earlier(first, k.new_offers)
    if k.decisions.events.size and not k.decisions.is_sorted:
        if first and precedes(first, k.decisions.events[0].tick, DECISION, SIGN):
            return first
        k.decisions.is_sorted = True
        if k.decisions.events.size > 1:
            sort_turns(k, k.decisions.events)
    return earlier(first, k.decisions)


def drop_first(k: Kernel, first: Event) -> None:
    if first == k.heap[0]:
        pop(k.heap)
    elif first.rank == END:
        take_first(k, k.ends)
        if k.ends.taken + 4 < k.ends.events.size:
            prefetch(cast(OpenRecord, k.ends.events[k.ends.taken + 4].subject).source)
    else:
        take_first(k, k.decisions if first.rank >= DECISION else k.new_offers)


def take_first(k: Kernel, queue: SortedQueue) -> None:
    events = queue.events
    taken = queue.taken = queue.taken + 1
    if taken + 8 < events.size:
        prefetch(events[taken + 8].subject)
        prefetch(events[taken + 8].subject + 64)
    if taken == events.size:
        events.size = queue.taken = 0
        queue.is_sorted = False
    elif 2 * taken >= events.size:
        drop_taken(k, queue)


def drop_taken(k: Kernel, queue: SortedQueue) -> None:
    events = queue.events
    events.size -= queue.taken
    copy_bytes(events[0], events[queue.taken], events.size * EVENT_BYTES)
    queue.taken = 0
    shrink(k, events, EVENT_BYTES)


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


def is_offer(rank: int) -> bool:
    return OFFER <= rank < OFFER + ASKED


def follows(turn: Event, rank: int, order: int) -> bool:
    return (turn.rank > rank) | (turn.rank == rank) & (turn.order > order)


def sort_turns(k: Kernel, turns: Table[Event]) -> None:
    """Events of one tick. Shell's sort does what the buckets leave."""
    fullest = bucket_sort(k, turns) if turns.size > 8 else 0
    gap = 1
    while gap * 27 < fullest:
        gap = 3 * gap + 1
    while gap:
        i = gap
        while i < turns.size:
            rank = turns[i].rank
            order = turns[i].order
            subject = turns[i].subject
            j = i
            while j >= gap and follows(turns[j - gap], rank, order):
                copy_bytes(turns[j], turns[j - gap], EVENT_BYTES)
                j -= gap
            put(turns[j], turns[j].tick, rank, order, subject)
            i += 1
        gap //= 3


def bucket_sort(k: Kernel, turns: Table[Event]) -> int:
    """Nearly sort, with about one bucket to an event of each rank. Gives the fullest's size."""
    size = turns.size
    bits = 3
    while 1 << bits < size:
        bits += 1
    first = last = turns[0].rank
    low = SIGN
    high = ~SIGN
    if k.by_id or k.by_family:
        low = high = turns[0].order
        i = 1
        while i < size:
            first = min(first, turns[i].rank)
            last = max(last, turns[i].rank)
            low = min(low, turns[i].order)
            high = max(high, turns[i].order)
            i += 1
    shift = 64 - bits
    while shift and not high - low >> shift - 1 + bits:
        shift -= 1
    # The stack of search results is empty between events. It holds the counts, then a copy.
    scratch = k.found
    buckets = last - first + 1 << bits
    reserve(k, scratch, buckets + 1 + 3 * size, 8)
    i = 0
    while i <= buckets:
        scratch[i] = 0
        i += 1
    i = 0
    while i < size:
        turn = turns[i]
        bucket = turn.rank - first << bits | turn.order - low >> shift
        scratch[buckets + 1 + 3 * i] = bucket
        scratch[buckets + 2 + 3 * i] = turn.order
        scratch[buckets + 3 + 3 * i] = turn.subject
        scratch[bucket + 1] += 1
        i += 1
    fullest = i = 0
    while i < buckets:
        fullest = max(fullest, scratch[i + 1])
        scratch[i + 1] += scratch[i]
        i += 1
    i = 0
    while i < size:
        bucket = scratch[buckets + 1 + 3 * i]
        turn = turns[scratch[bucket]]
        turn.rank = first + (bucket >> bits)
        turn.order = scratch[buckets + 2 + 3 * i]
        turn.subject = scratch[buckets + 3 + 3 * i]
        scratch[bucket] += 1
        i += 1
    shrink(k, scratch, 8)
    return fullest
