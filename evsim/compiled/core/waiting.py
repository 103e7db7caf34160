"""Who waits for whom. `kernel` starts and ends the waits."""

from typing import cast

from evsim.compiled.core.activation import note_dead, offer
from evsim.compiled.core.hooks import fits
from evsim.compiled.core.memory import (
    add_ticks,
    after,
    link,
    links_of,
    own_links,
    push,
    sort_by_id,
    unlink,
)
from evsim.compiled.core.primitives import poke
from evsim.compiled.core.queue import REVIEW, post
from evsim.compiled.core.space import search
from evsim.compiled.layout import ANYWHERE, NULL, UNSET, Activity, Kernel, Member, Node, Rule


def add_candidate(k: Kernel, wait: Activity, agent: Member, before: Node) -> None:
    """Put the wait in the agent's queue, in front of `before` or else last."""
    links = own_links(k, agent)
    place = link(k, before if before else links.waiters, wait, agent)
    if before == links.waiters:
        links.waiters = place
    links.waiter_count += 1
    twin = link(k, wait.nodes, wait, agent)
    if not wait.nodes:
        wait.nodes = twin
    place.twin = twin
    twin.twin = place


def drop_candidate(k: Kernel, place: Node) -> None:
    wait = place.activity
    agent = place.agent
    wait.nodes = unlink(k, wait.nodes, place.twin)
    links_of(k, agent).waiters = unlink(k, links_of(k, agent).waiters, place)
    links_of(k, agent).waiter_count -= 1


def pass_over(k: Kernel, agent: Member) -> None:
    """The agent's oldest waiter cannot use it."""
    wait = links_of(k, agent).waiters.activity
    drop_candidate(k, links_of(k, agent).waiters)
    if not wait.nodes:
        post(k, k.soonest, REVIEW, wait.id, wait)


def join(k: Kernel, wait: Activity) -> None:
    """The candidates are this rule's targets in `k.tuples`."""
    rule = wait.rule
    wait.waiting = True
    wait.tie = link(k, rule.waiters, wait, NULL)
    if not rule.waiters:
        rule.waiters = wait.tie
    rule.waiter_count += 1
    add_ticks(rule.waiting_area, -k.now)
    i = 0
    while i < k.tuples.size:
        if k.tuples[i] == rule:
            add_candidate(k, wait, k.tuples[i + 1], NULL)
        i += 2


def stop_waiting(k: Kernel, wait: Activity) -> None:
    rule = wait.rule
    while wait.nodes:
        drop_candidate(k, wait.nodes.twin)
    rule.waiters = unlink(k, rule.waiters, wait.tie)
    rule.waiter_count -= 1
    add_ticks(rule.waiting_area, k.now)
    wait.tie = NULL
    wait.waiting = False
    if wait.due != UNSET:
        wait.due = UNSET
        note_dead(k)


def bar(k: Kernel, wait: Activity) -> None:
    """Note that the source may not wait on this rule again at this instant."""
    options = k.families[wait.source.family].options
    i = 0
    while options[i].rule != wait.rule:
        i += 1
    poke(wait.source, options[i].expired_at, k.now)


def seekers(k: Kernel, agent: Member) -> int:
    """How many wait on rules that could have this agent as a target."""
    rules = k.families[agent.family].sought_by
    count = i = 0
    while i < rules.size:
        count += rules[i].waiter_count
        i += 1
    return count


def announce(k: Kernel, agent: Member) -> None:
    if seekers(k, agent):
        agent.fresh = True
        offer(k, agent)


def find_waits(k: Kernel, rule: Rule, agent: Member) -> None:
    """Add the rule's waits that have the agent in reach to `k.found`."""
    if rule.within == ANYWHERE:
        node = rule.waiters
        while node:
            push(k, k.found, node.activity)
            node = after(rule.waiters, node)
    elif rule.waiters:
        i = search(k, rule.sources, agent, rule.within)
        last = k.found.size
        k.found.size = i
        while i < last:
            claim = cast(Member, k.found[i]).claim
            if claim and claim.waiting and claim.rule == rule:
                push(k, k.found, claim)
            i += 1


def enlist(k: Kernel, agent: Member) -> None:
    if links_of(k, agent).waiter_count == seekers(k, agent):
        return
    rules = k.families[agent.family].sought_by
    first = k.found.size
    i = 0
    while i < rules.size:
        find_waits(k, rules[i], agent)
        i += 1
    sort_by_id(k.found, first)
    last = k.found.size
    known = links_of(k, agent).waiters
    i = first
    while i < last:
        wait = cast(Activity, k.found[i])
        while known and known.activity.id < wait.id:
            known = after(links_of(k, agent).waiters, known)
        if not (known and known.activity == wait) and fits(k, wait, agent, True):
            add_candidate(k, wait, agent, known)
        i += 1
    k.found.size = first
