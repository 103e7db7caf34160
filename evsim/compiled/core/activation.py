"""The queue. One heap serves every engine: in steps, each length of time is already rounded."""

from typing import Any, cast

from evsim.compiled.core.memory import grow
from evsim.compiled.core.primitives import shift_right
from evsim.compiled.layout import OPEN, UNSET, Activity, Event, Kernel, Member, sizeof
from evsim.engine import randomness

# Ranks. World processes come after the ends, and a decision adds the times that it was asked.
END, OFFER, REVIEW, DECISION = range(4)
EVENT_BYTES = sizeof(Event)
SIGN = -(2**63)
GOLDEN, MIX_1, MIX_2 = (c - 2**64 for c in (randomness.GOLDEN, randomness.MIX_1, randomness.MIX_2))


def tie_order(k: Kernel, agent: Member, tick: int) -> int:
    z = k.tie_key + agent.id * GOLDEN
    z = (z ^ shift_right(z, 30)) * MIX_1
    z = (z ^ shift_right(z, 27)) * MIX_2
    z = (z ^ shift_right(z, 31) ^ tick) * MIX_1
    # With the top bit flipped, signed order is the Python kernel's unsigned order.
    return (z ^ shift_right(z, 32)) * MIX_2 ^ SIGN


def round_up(k: Kernel, ticks: int) -> int:
    return ticks + -ticks % k.step if k.step else ticks


def move_to(k: Kernel, tick: int) -> None:
    if tick != k.now:
        k.now = tick
        k.soonest = round_up(k, tick)
        k.depth = 0


def precedes(a: Event, tick: int, rank: int, order: int) -> bool:
    # Speed: no branches, as ties in time would make them unpredictable.
    return (a.tick < tick) | (a.tick == tick) & (
        (a.rank < rank) | (a.rank == rank) & (a.order < order)
    )


def put(slot: Event, tick: int, rank: int, order: int, subject: Any) -> None:
    slot.tick = tick
    slot.rank = rank
    slot.order = order
    slot.subject = subject


def rise(k: Kernel, hole: int, tick: int, rank: int, order: int, subject: Any) -> None:
    queue = k.queue
    while hole:
        parent = queue[hole - 1 >> 1]
        if precedes(parent, tick, rank, order):
            break
        put(queue[hole], parent.tick, parent.rank, parent.order, parent.subject)
        hole = hole - 1 >> 1
    put(queue[hole], tick, rank, order, subject)


def post(k: Kernel, tick: int, rank: int, order: int, subject: Any) -> None:
    rise(k, grow(k, k.queue, EVENT_BYTES), tick, rank, order, subject)


def pop(k: Kernel) -> None:
    """Drop the first event: sink the hole to a leaf, and let the last event rise from there."""
    queue = k.queue
    size = queue.size = queue.size - 1
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        left = queue[child]
        if child + 1 < size:
            child += precedes(queue[child + 1], left.tick, left.rank, left.order)
        first = queue[child]
        put(queue[hole], first.tick, first.rank, first.order, first.subject)
        hole = child
    last = queue[size]
    rise(k, hole, last.tick, last.rank, last.order, last.subject)


def rank_of(agent: Member, tick: int) -> int:
    return DECISION + agent.asked if agent.asked_at == tick else DECISION


def is_live(event: Event) -> bool:
    """The subject's row may have been reused, but only for another of its kind."""
    if event.rank == OFFER:
        return cast(Member, event.subject).alive
    if event.rank >= DECISION:
        agent = cast(Member, event.subject)
        return agent.turn == event.tick and rank_of(agent, event.tick) == event.rank
    activity = cast(Activity, event.subject)
    if activity.id != event.order or activity.outcome != OPEN:
        return False
    return event.rank == END or activity.waiting


def compact(k: Kernel) -> None:
    size = k.queue.size
    k.queue.size = i = 0
    while i < size:
        event = k.queue[i]
        if is_live(event):
            post(k, event.tick, event.rank, event.order, event.subject)
        i += 1
    k.until_compaction = k.queue.size + 64


def note_dead(k: Kernel) -> None:
    k.until_compaction -= 1


def withdraw(k: Kernel, agent: Member) -> None:
    if k.families[agent.family].active and agent.turn != UNSET:
        agent.turn = UNSET
        note_dead(k)


def ask(k: Kernel, agent: Member, delay: int) -> None:
    if k.families[agent.family].active:
        withdraw(k, agent)
        tick = agent.turn = k.soonest + delay
        agent.depth = 0 if delay else k.depth + 1
        post(k, tick, rank_of(agent, tick), tie_order(k, agent, tick), agent)


def offer(k: Kernel, agent: Member) -> None:
    post(k, k.soonest, OFFER, tie_order(k, agent, k.soonest), agent)
