"""Claims, running totals and the trace, which is one row of a table per record."""

from typing import cast

from evsim.compiled.core import matching, tallies, trees, watchers
from evsim.compiled.core.memory import (
    add_ticks,
    after,
    append,
    clear,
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
    Family,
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
    agent.since = k.now


def release(k: Kernel, agent: AgentState) -> None:
    if agent.claim and agent.claim.start != UNSET:
        agent.busy += k.now - agent.since
    agent.claim = NULL
    agent.since = k.now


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
        entry.resumes = record.resumes


def new_record(k: Kernel, rule: Rule, source: AgentState) -> OpenRecord:
    record = cast(OpenRecord, take(k, rule.records))
    record.id = record.line = k.next_id
    k.next_id += 1
    record.rule = rule
    record.source = source
    record.target = record.place = record.nodes = record.targets = record.next = NULL
    record.decided = k.now
    record.start = record.due = record.resumes = UNSET
    record.reservations = NULL
    record.level = record.candidates = record.reserved = 0
    record.rejoins = record.passed_on = False
    record.outcome = OPEN
    record.applied = record.kept = record.released = record.waiting = False
    return record


def open_record(k: Kernel, rule: Rule, source: AgentState) -> OpenRecord:
    record = new_record(k, rule, source)
    if not rule.instant:
        claim(k, source, record)
    rule.opened += 1
    store(k, record)
    return record


def reopen(k: Kernel, ended: OpenRecord) -> OpenRecord:
    """Pass an interrupted interaction to a new record. Its source may have been removed."""
    source = ended.source
    record = new_record(k, ended.rule, source)
    record.resumes = ended.id
    record.earlier = ended
    record.level = ended.level
    record.line = ended.line
    record.applied = ended.applied
    record.released = ended.released
    ended.passed_on = True
    if source.claim == ended:
        release(k, source)
        claim(k, source, record)
    ended.rule.opened += 1
    store(k, record)
    return record


def add_reservation(k: Kernel, wait: OpenRecord, agent: AgentState) -> None:
    wait.reservations = append(k, wait.reservations, wait, agent)
    wait.reserved += 1
    own_links(k, agent).reservation = wait.reservations.previous


def drop_reservation(k: Kernel, agent: AgentState) -> None:
    links = links_of(k, agent)
    wait = links.reservation.record
    wait.reservations = unlink(k, wait.reservations, links.reservation)
    wait.reserved -= 1
    links.reservation = NULL


def add_involvement(k: Kernel, record: OpenRecord, agent: AgentState) -> Node:
    links = own_links(k, agent)
    links.involved_in = append(k, links.involved_in, record, agent)
    return links.involved_in.previous


def drop_involvement(k: Kernel, node: Node) -> None:
    links = links_of(k, node.agent)
    links.involved_in = unlink(k, links.involved_in, node)


def share(k: Kernel, record: OpenRecord, agent: AgentState) -> Node:
    links = own_links(k, agent)
    if k.shared_is_use and not links.shares:
        links.unused = k.now - tallies.busy_until(k, agent, k.now)
        links.off_so_far = tallies.off_until(k, agent, k.now)
        links.sharing = True
    links.shares += 1
    return add_involvement(k, record, agent)


def end_sharing(k: Kernel, agent: AgentState) -> None:
    links = links_of(k, agent)
    if links.sharing:
        links.sharing = False
        agent.busy += k.now - links.unused - tallies.busy_until(k, agent, k.now)
        links.time_off += links.off_so_far - tallies.off_until(k, agent, k.now)


def unshare(k: Kernel, node: Node) -> None:
    links = links_of(k, node.agent)
    links.shares -= 1
    if not links.shares:
        end_sharing(k, node.agent)
    drop_involvement(k, node)


def end_spell(k: Kernel, agent: AgentState) -> None:
    """Before its record closes, so that none of it counts as use."""
    own_links(k, agent).time_off += k.now - agent.since
    agent.since = k.now


def take_targets(k: Kernel, record: OpenRecord, first: int) -> None:
    """Take the targets from `k.found`, from `first` on."""
    sort_by_id(k.found, first)
    is_matched = bool(record.rule.places.size) and matching.match(k, record.rule, first, 0)
    i = first
    while i < k.found.size:
        agent = k.matched[i - first] if is_matched else cast(AgentState, k.found[i])
        record.targets = append(k, record.targets, record, agent)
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
            node.agent.since = k.now
            drop_reservation(k, node.agent)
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
    if target:
        record.target = target
        if rule.holds:
            claim(k, target, record)
        elif rule.begin or not rule.instant:  # Speed: otherwise nothing can cut it short.
            record.place = share(k, record, target)
    elif record.targets:
        start_targets(k, record)
    rule.started += 1
    add_ticks(rule.running_area, -k.now)
    if k.now != record.decided:
        record.source.since = k.now
    if k.now != record.decided and record.resumes == UNSET:
        add_ticks(rule.total_wait, k.now - record.decided)
        rule.longest_wait = max(rule.longest_wait, k.now - record.decided)
        push(k, rule.tallies.waits, k.now - record.decided)
    store(k, record)
    if k.use_is_watched:
        watchers.tell_of_use(k, record)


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
    if record.kept:
        drop_involvement(k, record.place)
    elif record.place:
        unshare(k, record.place)
    node = record.targets
    while node and node.counterpart:
        unshare(k, node.counterpart)
        node = after(record.targets, node)
    if record.kept:
        k.holds -= 1
    else:
        record.rule.ended[record.outcome] += 1
        if record.start != UNSET:
            add_ticks(record.rule.running_area, k.now)
        if record.outcome == DONE and not record.rule.off_duty:
            decided = record.decided if record.resumes == UNSET else record.first_decided
            push(k, record.rule.tallies.stays, k.now - decided)
    store(k, record)
    record.next = k.closed
    k.closed = record
    if k.use_is_watched:
        watchers.tell_of_use(k, record)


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
    if k.watched:
        watchers.tell(k, agent, False)


def change_family(k: Kernel, agent: AgentState, was: Family) -> None:
    """What the agent has done so far stays with the old one."""
    family = k.families[agent.family]
    busy = tallies.busy_until(k, agent, k.now)
    off = tallies.off_until(k, agent, k.now)
    add_leaver(was, k.now, busy, off)
    add_leaver(family, -k.now, -busy, -off)
    if not agent.claim:
        agent.since = k.now  # So that a store, which is a family, goes first in, first out.
    if k.tracing:
        push(k, k.roles, agent.id)
        push(k, k.roles, k.now)
        push(k, k.roles, agent.family)
    if k.watched:
        watchers.tell_those_of(k, was, agent, False)
        watchers.tell(k, agent, False)


def add_leaver(family: Family, now: int, busy: int, off: int) -> None:
    add_ticks(family.living_area, now)
    add_ticks(family.busy_of_removed, busy)
    add_ticks(family.off_of_removed, off)


def leave(k: Kernel, agent: AgentState) -> None:
    family = k.families[agent.family]
    if agent.claim and agent.claim.rule.off_duty:
        end_spell(k, agent)
    release(k, agent)
    if agent.links:
        end_sharing(k, agent)
        links = links_of(k, agent)
        add_ticks(family.off_of_removed, links.time_off)
        trees.free_entries(k, links.entries)
        clear(k, links.off)
        links.entries = links.off = NULL
    tallies.removed(k, agent)
    agent.alive = agent.unannounced = False
    agent.next = cast(AgentState, k.now)
    add_ticks(family.living_area, k.now)
    add_ticks(family.busy_of_removed, agent.busy)
    if k.tracing:
        k.lives[agent.id].died = k.now
    if k.watched:
        watchers.tell(k, agent, False)
