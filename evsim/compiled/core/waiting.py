"""Who waits for whom. `kernel` starts and ends the waits."""

from typing import cast

from evsim.compiled.core import ledger
from evsim.compiled.core.activation import ask, cancel_decision, note_dead, offer
from evsim.compiled.core.calls import still_possible
from evsim.compiled.core.memory import (
    add_ticks,
    after,
    append,
    clear,
    link,
    links_of,
    own_links,
    push,
    sort_by_id,
    unlink,
)
from evsim.compiled.core.queue import REVIEW, post
from evsim.compiled.core.space import search
from evsim.compiled.layout import ANYWHERE, NULL, UNSET, AgentState, Kernel, Node, OpenRecord, Rule


def add_candidate(k: Kernel, wait: OpenRecord, agent: AgentState, before: Node) -> None:
    """Put the wait in the agent's queue, in front of `before` or else last."""
    links = own_links(k, agent)
    place = link(k, before if before else links.waiters, wait, agent)
    if before == links.waiters:
        links.waiters = place
    links.waiter_count += 1
    wait.nodes = append(k, wait.nodes, wait, agent)
    wait.candidates += 1
    place.counterpart = wait.nodes.previous
    place.counterpart.counterpart = place


def unlink_candidate(k: Kernel, place: Node) -> None:
    wait = place.record
    agent = place.agent
    wait.nodes = unlink(k, wait.nodes, place.counterpart)
    wait.candidates -= 1
    links_of(k, agent).waiters = unlink(k, links_of(k, agent).waiters, place)
    links_of(k, agent).waiter_count -= 1


def free(k: Kernel, agent: AgentState, record: OpenRecord) -> None:
    if agent.claim == record:
        ledger.release(k, agent)
        if links_of(k, agent).waiters or agent.unannounced:
            offer(k, agent)
        ask(k, agent, 0)


def drop_candidate(k: Kernel, place: Node) -> None:
    """The waiter at this place in an agent's queue cannot use that agent."""
    wait = place.record
    agent = place.agent
    unlink_candidate(k, place)
    wait.reserved -= agent.claim == wait
    free(k, agent, wait)
    if wait.candidates < wait.rule.least or wait.rule.takes_all:
        post(k, k.soonest, REVIEW, wait.id, wait)


def reserve(k: Kernel, wait: OpenRecord, agent: AgentState) -> None:
    ledger.claim(k, agent, wait)
    wait.reserved += 1
    cancel_decision(k, agent)


def has_enough(wait: OpenRecord) -> bool:
    return wait.reserved >= (max(wait.candidates, 1) if wait.rule.takes_all else wait.rule.least)


def stop_if_enough(k: Kernel, wait: OpenRecord) -> bool:
    """If enough of those reserved still fit, fill the range and stop waiting."""
    if not has_enough(wait):
        return False
    node = wait.nodes
    left = wait.candidates
    while left:
        following = node.next
        if node.agent.claim == wait and not still_possible(k, wait, node.agent, False):
            drop_candidate(k, node.counterpart)
        node = following
        left -= 1
    if not has_enough(wait):
        return False
    node = wait.nodes
    while node and wait.reserved < wait.rule.most:
        due = not node.agent.claim and links_of(k, node.agent).waiters == node.counterpart
        if due and still_possible(k, wait, node.agent, False):
            reserve(k, wait, node.agent)
        node = after(wait.nodes, node)
    leave(k, wait)
    return True


def join(k: Kernel, wait: OpenRecord) -> None:
    """The candidates are this rule's targets in `k.tuples`."""
    rule = wait.rule
    wait.waiting = True
    wait.candidates = wait.reserved = 0
    rule.waiters = append(k, rule.waiters, wait, NULL)
    wait.place = rule.waiters.previous
    rule.waiter_count += 1
    add_ticks(rule.waiting_area, -k.now)
    i = 0
    while i < k.tuples.size:
        if k.tuples[i] == rule:
            agent = cast(AgentState, k.tuples[i + 1])
            add_candidate(k, wait, agent, NULL)
            if rule.many and not agent.claim:
                reserve(k, wait, agent)
        i += 2


def leave(k: Kernel, wait: OpenRecord) -> None:
    """Those that it reserved become its targets, whether it is to start or to end."""
    rule = wait.rule
    first = k.found.size
    while wait.nodes:
        if wait.reserved and wait.nodes.agent.claim == wait:
            push(k, k.found, wait.nodes.agent)
        unlink_candidate(k, wait.nodes.counterpart)
    if wait.reserved:
        ledger.take_targets(k, wait, first)
    rule.waiters = unlink(k, rule.waiters, wait.place)
    rule.waiter_count -= 1
    add_ticks(rule.waiting_area, k.now)
    wait.place = NULL
    wait.waiting = False
    if wait.due != UNSET:
        wait.due = UNSET
        note_dead(k)


def note_expired(k: Kernel, wait: OpenRecord) -> None:
    """Note that the source may not wait on this rule again at this instant."""
    links = own_links(k, wait.source)
    if links.expired_at != k.now:
        clear(k, links.expired)
        links.expired = NULL
        links.expired_at = k.now
    links.expired = append(k, links.expired, cast(OpenRecord, wait.rule), NULL)


def has_expired(k: Kernel, agent: AgentState, rule: Rule) -> bool:
    links = links_of(k, agent)
    if links.expired_at != k.now:
        return False
    node = links.expired
    while node and cast(Rule, node.record) != rule:
        node = after(links.expired, node)
    return bool(node)


def count_waiters(k: Kernel, agent: AgentState) -> int:
    """How many wait on rules that could have this agent as a target."""
    rules = k.families[agent.family].target_of
    count = i = 0
    while i < rules.size:
        count += rules[i].waiter_count
        i += 1
    return count


def announce(k: Kernel, agent: AgentState) -> None:
    if count_waiters(k, agent):
        agent.unannounced = True
        offer(k, agent)


def find_waits(k: Kernel, rule: Rule, agent: AgentState) -> None:
    """Add the rule's waits that have the agent in reach to `k.found`."""
    if rule.within == ANYWHERE:
        node = rule.waiters
        while node:
            push(k, k.found, node.record)
            node = after(rule.waiters, node)
    elif rule.waiters:
        i = search(k, rule.sources, agent, rule.within)
        last = k.found.size
        k.found.size = i
        while i < last:
            claim = cast(AgentState, k.found[i]).claim
            if claim and claim.waiting and claim.rule == rule and claim.source == k.found[i]:
                push(k, k.found, claim)
            i += 1


def show_to_waiters(k: Kernel, agent: AgentState) -> None:
    if links_of(k, agent).waiter_count == count_waiters(k, agent):
        return
    rules = k.families[agent.family].target_of
    first = k.found.size
    i = 0
    while i < rules.size:
        if not rules[i].takes_all:  # It would never catch up with the newcomers.
            find_waits(k, rules[i], agent)
        i += 1
    sort_by_id(k.found, first)
    last = k.found.size
    known = links_of(k, agent).waiters
    i = first
    while i < last:
        wait = cast(OpenRecord, k.found[i])
        while known and known.record.id < wait.id:
            known = after(links_of(k, agent).waiters, known)
        if not (known and known.record == wait) and still_possible(k, wait, agent, True):
            add_candidate(k, wait, agent, known)
        i += 1
    k.found.size = first
