"""Who waits for whom. `kernel` starts and ends the waits."""

from typing import cast

from evsim.compiled.core import ledger, tallies
from evsim.compiled.core.activation import ask, cancel_decision, note_dead, offer
from evsim.compiled.core.calls import has_motive, still_possible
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
from evsim.compiled.layout import (
    ANYWHERE,
    CANCELLED,
    NULL,
    UNSET,
    AgentState,
    Kernel,
    Node,
    OpenRecord,
    Rule,
)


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


def drop_candidates(k: Kernel, wait: OpenRecord) -> None:
    while wait.nodes:
        drop_candidate(k, wait.nodes.counterpart)


def drop_unfit(k: Kernel, wait: OpenRecord) -> None:
    """Of those that it has reserved, or of all if it holds none."""
    node = wait.nodes
    left = wait.candidates
    while left:
        following = node.next
        at_hand = node.agent.claim == wait or not wait.rule.holds
        if at_hand and not still_possible(k, wait, node.agent, False):
            drop_candidate(k, node.counterpart)
        node = following
        left -= 1


def end_free_wait(k: Kernel, agent: AgentState) -> None:
    wait = links_of(k, agent).free_wait
    if wait:
        links_of(k, agent).free_wait = NULL
        ledger.cut(k, wait, CANCELLED)


def lacks_members(k: Kernel, rule: Rule, agent: AgentState) -> bool:
    kinds = rule.targets.subfamilies
    others = i = 0
    while i < kinds.size:
        others += kinds[i].count - (kinds[i] == k.families[agent.family])
        i += 1
    return others < rule.least and not has_expired(k, agent, rule) and has_motive(k, rule, agent)


def set_free(k: Kernel, wait: OpenRecord) -> None:
    drop_candidates(k, wait)
    own_links(k, wait.source).free_wait = wait
    free(k, wait.source, wait)


def hold_again(k: Kernel, wait: OpenRecord) -> None:
    links_of(k, wait.source).free_wait = NULL
    ledger.claim(k, wait.source, wait)
    cancel_decision(k, wait.source)


def waits_behind(agent: AgentState, wait: OpenRecord) -> bool:
    """Whether a younger wait holds the agent, as its source or in reserve."""
    claim = agent.claim
    return bool(claim) and claim.start == UNSET and claim.id > wait.id


def go_on(k: Kernel, wait: OpenRecord, first: int) -> bool:
    """The targets that fit the free waiter are in `k.found`, from `first` on."""
    rule = wait.rule
    last = i = search(k, rule.targets, wait.source, ANYWHERE)
    while i < k.found.size:
        agent = cast(AgentState, k.found[i])
        if agent.claim:
            agent.unannounced = True
        i += 1
    k.found.size = i = first
    while i < last:
        agent = cast(AgentState, k.found[i])
        if not (rule.holds and waits_behind(agent, wait) and agent.claim.source == agent):
            push(k, k.found, agent)
        i += 1
    enough = k.found.size - first >= rule.least
    if enough:
        hold_again(k, wait)
    i = first
    while enough and i < k.found.size:
        agent = cast(AgentState, k.found[i])
        add_candidate(k, wait, agent, first_younger(k, agent, wait))
        if rule.holds and waits_behind(agent, wait):
            agent.claim.reserved -= 1
            free(k, agent, agent.claim)
        if not agent.claim or not rule.holds:
            announce(k, agent)
        i += 1
    k.found.size = first
    return enough


def first_younger(k: Kernel, agent: AgentState, wait: OpenRecord) -> Node:
    """In the agent's queue. From the back, which is where most go."""
    first = links_of(k, agent).waiters
    younger = cast(Node, NULL)
    node = first
    while younger != first and node.previous.record.id > wait.id:
        younger = node = node.previous
    return younger


def try_again(k: Kernel, wait: OpenRecord) -> None:
    last = i = first = search(k, wait.rule.targets, wait.source, ANYWHERE)
    while i < k.found.size:
        if still_possible(k, wait, k.found[i], True):
            k.found[last] = k.found[i]
            last += 1
        i += 1
    k.found.size = last
    go_on(k, wait, first)


def first_that_shares(k: Kernel, agent: AgentState) -> Node:
    """The place of the agent's oldest waiter that need not hold it."""
    rules = k.families[agent.family].target_of
    i = 0
    while i < rules.size and (rules[i].holds or not rules[i].waiters):
        i += 1
    node = links_of(k, agent).waiters if i < rules.size else cast(Node, NULL)
    while node and node.record.rule.holds:
        node = after(links_of(k, agent).waiters, node)
    return node


def stop_to_share(k: Kernel, wait: OpenRecord) -> bool:
    """For several targets that it need not hold: stop waiting if enough of them still fit."""
    drop_unfit(k, wait)
    if wait.candidates < wait.rule.least:
        drop_candidates(k, wait)
        return False
    first = k.found.size
    node = wait.nodes
    while node and k.found.size - first < wait.rule.most:
        push(k, k.found, node.agent)
        node = after(wait.nodes, node)
    ledger.take_targets(k, wait, first)
    leave(k, wait)
    return True


def reserve(k: Kernel, wait: OpenRecord, agent: AgentState) -> None:
    ledger.claim(k, agent, wait)
    end_free_wait(k, agent)
    wait.reserved += 1
    cancel_decision(k, agent)


def has_enough(wait: OpenRecord) -> bool:
    return wait.reserved >= (max(wait.candidates, 1) if wait.rule.takes_all else wait.rule.least)


def stop_if_enough(k: Kernel, wait: OpenRecord) -> bool:
    """If enough of those reserved still fit, fill the range and stop waiting."""
    if not has_enough(wait):
        return False
    drop_unfit(k, wait)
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
    tallies.change_queue(k, rule, 1)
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
    if links_of(k, wait.source).free_wait == wait:
        links_of(k, wait.source).free_wait = NULL
        if wait.source.alive:
            ask(k, wait.source, 0)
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
    tallies.change_queue(k, rule, -1)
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
        if wait.source != agent and not (known and known.record == wait):
            show(k, wait, agent, known)
        i += 1
    k.found.size = first


def show(k: Kernel, wait: OpenRecord, agent: AgentState, younger: Node) -> None:
    is_free = links_of(k, wait.source).free_wait == wait
    if is_free and links_of(k, wait.source).waiters:
        ask(k, wait.source, 0)
    elif is_free and wait.rule.many:
        try_again(k, wait)
    # One that waits for all would never catch up with the newcomers.
    elif not wait.rule.takes_all and still_possible(k, wait, agent, True):
        if is_free:
            hold_again(k, wait)
        add_candidate(k, wait, agent, younger)
