"""When each agent is asked. One queue serves every engine: in steps, times are already rounded."""

from typing import cast

from evsim.compiled.core.primitives import shift_right
from evsim.compiled.core.queue import DECISION, END, OFFER, SIGN, post, put, rise
from evsim.compiled.layout import (
    INHERITED,
    OPEN,
    UNSET,
    AgentState,
    Event,
    Kernel,
    Lane,
    OpenRecord,
)
from evsim.engine.randomness import stream

GOLDEN, MIX_1, MIX_2 = (c - 2**64 for c in (stream.GOLDEN, stream.MIX_1, stream.MIX_2))


def tie_order(k: Kernel, agent: AgentState, tick: int) -> int:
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


def rank_of(agent: AgentState, tick: int) -> int:
    return DECISION + agent.asked if agent.asked_at == tick else DECISION


def is_live(k: Kernel, event: Event) -> bool:
    """The subject's row may have been reused, but only for another of its kind."""
    if event.rank == OFFER:
        return cast(AgentState, event.subject).alive
    if event.rank >= DECISION:
        agent = cast(AgentState, event.subject)
        if event.tick <= k.inherited_until:
            # A fork has another key, so a turn that it inherited must not pass for a later one.
            if agent.next_decision == INHERITED - event.tick:
                return True
            if event.order != tie_order(k, agent, event.tick):
                return False
        return agent.next_decision == event.tick and rank_of(agent, event.tick) == event.rank
    record = cast(OpenRecord, event.subject)
    if record.id != event.order or record.outcome != OPEN:
        return False
    return event.rank == END or record.waiting


def compact_lane(k: Kernel, lane: Lane) -> int:
    events = lane.events
    size = events.size
    events.size = 0
    while lane.taken < size:
        event = events[lane.taken]
        if is_live(k, event):
            put(events[events.size], event.tick, event.rank, event.order, event.subject)
            events.size += 1
        lane.taken += 1
    lane.taken = 0
    lane.is_sorted &= events.size > 0
    return events.size


def compact(k: Kernel) -> int:
    """Clear out the dead events, and count the rest."""
    heap = k.heap
    size = heap.size
    heap.size = i = 0
    while i < size:
        event = heap[i]
        if is_live(k, event):
            rise(heap, heap.size, event.tick, event.rank, event.order, event.subject)
            heap.size += 1
        i += 1
    size = heap.size + compact_lane(k, k.ends) + compact_lane(k, k.decisions)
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
        post(k, tick, rank_of(agent, tick), tie_order(k, agent, tick), agent)


def offer(k: Kernel, agent: AgentState) -> None:
    post(k, k.soonest, OFFER, tie_order(k, agent, k.soonest), agent)
