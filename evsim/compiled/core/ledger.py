"""Claims, running totals and the trace, which is one row of a table per record."""

from typing import cast

from evsim.compiled.core.memory import (
    add_ticks,
    grow,
    link,
    links_of,
    own_links,
    refuse,
    take,
    unlink,
)
from evsim.compiled.layout import (
    CLAIM,
    NULL,
    OPEN,
    UNSET,
    Activity,
    Entry,
    Kernel,
    Life,
    Member,
    Rule,
    sizeof,
)

ENTRY_BYTES, LIFE_BYTES = sizeof(Entry), sizeof(Life)


def claim(k: Kernel, agent: Member, activity: Activity) -> None:
    if agent.claim or not agent.alive:
        refuse(k, CLAIM, agent.id)
    agent.claim = activity
    if activity.start != UNSET:
        agent.busy -= k.now


def release(k: Kernel, agent: Member) -> None:
    if agent.claim and agent.claim.start != UNSET:
        agent.busy += k.now
    agent.claim = NULL


def record(k: Kernel, activity: Activity) -> None:
    """Bring the activity's entry in the trace up to date."""
    if k.tracing:
        if activity.id == k.entries.size:
            grow(k, k.entries, ENTRY_BYTES)
        entry = k.entries[activity.id]
        entry.rule = activity.rule.index
        entry.kept = activity.kept
        entry.source = activity.source.id
        entry.target = activity.target.id if activity.target else UNSET
        entry.decided = activity.decided
        entry.start = activity.start
        entry.end = UNSET if activity.outcome == OPEN else k.now
        entry.outcome = activity.outcome
        entry.applied = activity.applied


def new_activity(k: Kernel, rule: Rule, source: Member) -> Activity:
    activity = cast(Activity, take(k, k.activities))
    activity.id = k.next_id
    k.next_id += 1
    activity.rule = rule
    activity.source = source
    activity.target = activity.tie = activity.nodes = activity.next = NULL
    activity.decided = k.now
    activity.start = activity.due = UNSET
    activity.outcome = OPEN
    activity.applied = activity.kept = activity.released = activity.waiting = False
    return activity


def open_record(k: Kernel, rule: Rule, source: Member) -> Activity:
    activity = new_activity(k, rule, source)
    claim(k, source, activity)
    rule.opened += 1
    record(k, activity)
    return activity


def tie(k: Kernel, activity: Activity, agent: Member) -> None:
    links = own_links(k, agent)
    activity.tie = link(k, links.ties, activity, agent)
    if not links.ties:
        links.ties = activity.tie


def start_record(k: Kernel, activity: Activity, target: Member) -> None:
    rule = activity.rule
    activity.start = k.now
    activity.source.busy -= k.now
    if target:
        activity.target = target
        if rule.holds:
            claim(k, target, activity)
        else:
            tie(k, activity, target)
    rule.started += 1
    add_ticks(rule.running_area, -k.now)
    if k.now != activity.decided:
        add_ticks(rule.total_wait, k.now - activity.decided)
        rule.longest_wait = max(rule.longest_wait, k.now - activity.decided)
    record(k, activity)


def keep(k: Kernel, ended: Activity) -> Activity:
    hold = new_activity(k, ended.rule, ended.source)
    hold.kept = True
    hold.target = ended.target
    hold.start = k.now
    release(k, hold.target)
    claim(k, hold.target, hold)
    tie(k, hold, hold.source)
    k.holds += 1
    record(k, hold)
    return hold


def close_record(k: Kernel, activity: Activity) -> None:
    if activity.tie:
        agent = activity.tie.agent
        links_of(k, agent).ties = unlink(k, links_of(k, agent).ties, activity.tie)
    if activity.kept:
        k.holds -= 1
    else:
        activity.rule.ended[activity.outcome] += 1
        if activity.start != UNSET:
            add_ticks(activity.rule.running_area, k.now)
    record(k, activity)
    activity.next = k.spent
    k.spent = activity


def enter(k: Kernel, agent: Member, parent: Activity) -> None:
    add_ticks(k.families[agent.family].living_area, -k.now)
    if parent:
        claim(k, agent, parent)
        node = link(k, parent.nodes, parent, agent)
        if not parent.nodes:
            parent.nodes = node
    if k.tracing:
        index = grow(k, k.lives, LIFE_BYTES)
        life = k.lives[index]
        life.family = agent.family
        life.born = k.now
        life.died = UNSET
        life.parent = parent.id if parent else UNSET


def leave(k: Kernel, agent: Member) -> None:
    family = k.families[agent.family]
    release(k, agent)
    agent.alive = agent.fresh = False
    agent.next = cast(Member, k.now)
    add_ticks(family.living_area, k.now)
    add_ticks(family.busy_of_removed, agent.busy)
    if k.tracing:
        k.lives[agent.id].died = k.now
