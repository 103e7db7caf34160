"""Freeing removed agents. A row is reused only once nothing can reach it, as in Python.

It runs between events, so no model's method holds an agent in a local variable.
"""

from typing import cast

from evsim.compiled.core.activation import compact
from evsim.compiled.core.members import prune
from evsim.compiled.core.memory import after, free_links, give_back, push
from evsim.compiled.core.primitives import peek
from evsim.compiled.core.queue import END
from evsim.compiled.core.streams import free_counts
from evsim.compiled.core.timers import ARGUMENTS_AT
from evsim.compiled.layout import (
    ABSENT,
    CALL,
    CLOCK_REVIEW,
    AgentState,
    Call,
    Event,
    Kernel,
    Node,
    OpenRecord,
    Rule,
    Table,
    Timer,
    Vector,
    Watch,
)

FREED = -1  # In place of a family's index.


def mark(k: Kernel, agent: AgentState) -> None:
    if agent and not agent.alive and not agent.unannounced:
        agent.unannounced = True
        push(k, k.found, agent)


def mark_fields(k: Kernel, agent: AgentState) -> None:
    references = k.families[agent.family].references
    i = 0
    while i < references.size:
        if peek(agent, references[i]) != ABSENT:
            mark(k, peek(agent, references[i]))
        i += 1


def mark_ring(k: Kernel, first: Node) -> None:
    node = first
    while node:
        mark(k, node.agent)
        node = after(first, node)


def pin(k: Kernel, addresses: int, count: int) -> None:
    """Mark the agents that Python holds. Call it just before `collect`."""
    while count:
        count -= 1
        mark(k, peek(addresses, 8 * count))


def mark_families(k: Kernel) -> int:
    work = index = 0
    while index < k.families.size:
        family = k.families[index]
        if family.references.size or family.members.size > family.count:
            work += family.count
            prune(k, family)
        i = 0
        while family.references.size and i < family.count:
            mark_fields(k, family.members[i])
            i += 1
        if k.effects_at_start:
            mark_resumers(k, family.queued_for)
        index += 1
    return work


def mark_resumers(k: Kernel, rules: Vector[Rule]) -> None:
    """An interaction whose effect has run waits to go on, even without its source."""
    i = 0
    while i < rules.size:
        node = rules[i].waiters
        while node and rules[i].rejoins:
            mark(k, node.record.source)
            node = after(rules[i].waiters, node)
        i += 1


def mark_timers(k: Kernel) -> int:
    work = 0
    entry = k.timers.first
    while entry:
        timer = cast(Timer, entry.subject)
        i = 0
        while timer.kind == CALL and i < cast(Call, timer.subject).count:
            if cast(Call, timer.subject).agents >> i & 1:
                mark(k, peek(timer, ARGUMENTS_AT + 8 * i))
            i += 1
        while timer.kind == CLOCK_REVIEW and i < cast(Watch, timer.subject).changed.size:
            mark(k, cast(Watch, timer.subject).changed[i].agent)
            i += 1
        work += 1
        entry = entry.next
    return work


def mark_running(k: Kernel, events: Table[Event]) -> None:
    """Only an interaction whose effect came at the start outlives a participant."""
    i = 0
    while k.effects_at_start and i < events.size:
        if events[i].rank == END:
            record = cast(OpenRecord, events[i].subject)
            mark(k, record.source)
            mark(k, record.target)
            mark_ring(k, record.nodes)
            mark_ring(k, record.targets)
        i += 1


def collect(k: Kernel) -> int:
    """Gives a measure of the work that it took."""
    work = compact(k) + mark_families(k) + mark_timers(k)
    mark_running(k, k.heap)
    mark_running(k, k.ends.events)
    while k.found.size:
        k.found.size -= 1
        mark_fields(k, k.found[k.found.size])
    size = k.removed.size
    k.removed.size = k.removals = i = 0
    while i < size:
        agent = k.removed[i]
        if agent.unannounced:
            agent.unannounced = False
            push(k, k.removed, agent)
        else:
            free_links(k, agent)
            free_counts(k, agent)
            give_back(k.families[agent.family].pool, agent)
            agent.family = FREED
        i += 1
    return work + k.removed.size
