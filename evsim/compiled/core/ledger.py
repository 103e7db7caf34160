"""Claims, running totals and the trace, which is one row of a table per record."""

from typing import cast

from evsim.compiled.core import tallies
from evsim.compiled.core.memory import (
    add_ticks,
    after,
    append,
    grow,
    links_of,
    own_links,
    push,
    refuse,
    sort_by_id,
    take,
    unlink,
)
from evsim.compiled.layout import (
    CANCELLED,
    CLAIM,
    DONE,
    FIRST_TARGETS,
    NULL,
    OPEN,
    UNSET,
    AgentState,
    Kernel,
    Life,
    Node,
    OpenRecord,
    Rule,
    StoredRecord,
    sizeof,
)

RECORD_BYTES, LIFE_BYTES = sizeof(StoredRecord), sizeof(Life)


def claim(k: Kernel, agent: AgentState, record: OpenRecord) -> None:
    if agent.claim or not agent.alive:
        refuse(k, CLAIM, agent.id)
    agent.claim = record
    if record.start != UNSET:
        agent.busy -= k.now


def release(k: Kernel, agent: AgentState) -> None:
    if agent.claim and agent.claim.start != UNSET:
        agent.busy += k.now
    agent.claim = NULL


def store(k: Kernel, record: OpenRecord) -> None:
    """Bring the record's row in the trace up to date."""
    if k.tracing:
        if record.id == k.entries.size:
            grow(k, k.entries, RECORD_BYTES)
        entry = k.entries[record.id]
        entry.rule = record.rule.index
        entry.kept = record.kept
        entry.source = record.source.id
        if not record.targets or record.start == UNSET:
            entry.target = record.target.id if record.target else UNSET
        entry.decided = record.decided
        entry.start = record.start
        entry.end = UNSET if record.outcome == OPEN else k.now
        entry.outcome = record.outcome
        entry.applied = record.applied


def new_record(k: Kernel, rule: Rule, source: AgentState) -> OpenRecord:
    record = cast(OpenRecord, take(k, k.records))
    record.id = k.next_id
    k.next_id += 1
    record.rule = rule
    record.source = source
    record.target = record.place = record.nodes = record.targets = record.next = NULL
    record.decided = k.now
    record.start = record.due = UNSET
    record.outcome = OPEN
    record.applied = record.kept = record.released = record.waiting = False
    return record


def open_record(k: Kernel, rule: Rule, source: AgentState) -> OpenRecord:
    record = new_record(k, rule, source)
    claim(k, source, record)
    rule.opened += 1
    store(k, record)
    return record


def add_involvement(k: Kernel, record: OpenRecord, agent: AgentState) -> Node:
    links = own_links(k, agent)
    links.involved_in = append(k, links.involved_in, record, agent)
    return links.involved_in.previous


def drop_involvement(k: Kernel, node: Node) -> None:
    links = links_of(k, node.agent)
    links.involved_in = unlink(k, links.involved_in, node)


def unused(k: Kernel, agent: AgentState) -> int:
    """The time, less what the agent's own total says of its time in use."""
    if agent.claim and agent.claim.start != UNSET:
        return -agent.busy
    return k.now - agent.busy


def share(k: Kernel, record: OpenRecord, agent: AgentState) -> Node:
    links = own_links(k, agent)
    if k.shared_is_use:
        if not links.shares:
            links.unused = unused(k, agent)
        links.shares += 1
    return add_involvement(k, record, agent)


def end_shares(k: Kernel, agent: AgentState, count: int) -> None:
    links = links_of(k, agent)
    if links.shares:
        links.shares -= count
        if not links.shares:
            agent.busy += unused(k, agent) - links.unused


def take_targets(k: Kernel, record: OpenRecord, first: int) -> None:
    """Take the targets from `k.found`, from `first` on."""
    sort_by_id(k.found, first)
    i = first
    while i < k.found.size:
        record.targets = append(k, record.targets, record, k.found[i])
        record.targets.previous.counterpart = NULL
        record.targets.previous.released = False
        i += 1
    k.found.size = first


def start_targets(k: Kernel, record: OpenRecord) -> None:
    place = k.target_ids.size
    if k.tracing:
        k.entries[record.id].target = FIRST_TARGETS - place
        push(k, k.target_ids, 0)
    node = record.targets
    while node:
        if node.agent.claim == record:  # Reserved, which was no use of it.
            node.agent.busy -= k.now
        elif record.rule.holds:
            claim(k, node.agent, record)
        else:
            node.counterpart = share(k, record, node.agent)
        if k.tracing:
            push(k, k.target_ids, node.agent.id)
            k.target_ids[place] = k.target_ids.size - place - 1
        node = after(record.targets, node)


def start_record(k: Kernel, record: OpenRecord, target: AgentState) -> None:
    rule = record.rule
    record.start = k.now
    record.source.busy -= k.now
    if target:
        record.target = target
        if rule.holds:
            claim(k, target, record)
        else:
            record.place = share(k, record, target)
    elif record.targets:
        start_targets(k, record)
    rule.started += 1
    add_ticks(rule.running_area, -k.now)
    if k.now != record.decided:
        add_ticks(rule.total_wait, k.now - record.decided)
        rule.longest_wait = max(rule.longest_wait, k.now - record.decided)
        push(k, rule.tallies.waits, k.now - record.decided)
    store(k, record)


def keep(k: Kernel, ended: OpenRecord, target: AgentState) -> OpenRecord:
    hold = new_record(k, ended.rule, ended.source)
    hold.kept = True
    hold.target = target
    hold.start = k.now
    release(k, hold.target)
    claim(k, hold.target, hold)
    hold.place = add_involvement(k, hold, hold.source)
    k.holds += 1
    store(k, hold)
    return hold


def close_record(k: Kernel, record: OpenRecord) -> None:
    if record.place:
        if not record.kept:
            end_shares(k, record.target, 1)
        drop_involvement(k, record.place)
    node = record.targets
    while node and node.counterpart:
        end_shares(k, node.agent, 1)
        drop_involvement(k, node.counterpart)
        node = after(record.targets, node)
    if record.kept:
        k.holds -= 1
    else:
        record.rule.ended[record.outcome] += 1
        if record.start != UNSET:
            add_ticks(record.rule.running_area, k.now)
        if record.outcome == DONE:
            push(k, record.rule.tallies.stays, k.now - record.decided)
    store(k, record)
    record.next = k.closed
    k.closed = record


def cut(k: Kernel, record: OpenRecord, outcome: int) -> None:
    """Settle the outcome, and leave the record for the kernel to close."""
    record.outcome = CANCELLED if record.start == UNSET else outcome
    if k.cut_first:
        k.cut_last.next = record
    else:
        k.cut_first = record
    k.cut_last = record


def enter(k: Kernel, agent: AgentState, parent: OpenRecord) -> None:
    add_ticks(k.families[agent.family].living_area, -k.now)
    if parent:
        claim(k, agent, parent)
        parent.nodes = append(k, parent.nodes, parent, agent)
    if k.tracing:
        index = grow(k, k.lives, LIFE_BYTES)
        life = k.lives[index]
        life.family = agent.family
        life.born = k.now
        life.died = UNSET
        life.parent = parent.id if parent else UNSET


def leave(k: Kernel, agent: AgentState) -> None:
    family = k.families[agent.family]
    release(k, agent)
    end_shares(k, agent, links_of(k, agent).shares)
    tallies.removed(k, agent)
    agent.alive = agent.unannounced = False
    agent.next = cast(AgentState, k.now)
    add_ticks(family.living_area, k.now)
    add_ticks(family.busy_of_removed, agent.busy)
    if k.tracing:
        k.lives[agent.id].died = k.now
