"""Starting and ending the waits of WAIT rows."""

from typing import cast

from evsim.compiled.core import ledger, waiting
from evsim.compiled.core.calls import blamed, still_possible, triage
from evsim.compiled.core.kernel import close, expire, start
from evsim.compiled.core.memory import after, links_of, node_of, push, push_agents, push_records
from evsim.compiled.core.primitives import float_of
from evsim.compiled.core.wants import is_wanted_ahead
from evsim.compiled.layout import CANCELLED, NULL, UNSET, AgentState, Kernel, Node, OpenRecord, Rule


def serve(k: Kernel, agent: AgentState, level: int, line: int) -> None:
    """Give the agent, if it is free, to its oldest waiter that can use it, up to a rank."""
    if not links_of(k, agent).waiters:
        return
    k.serves += 1
    share(k, agent)
    while not agent.claim:
        first = place = links_of(k, agent).waiters
        while place and not place.record.rule.holds:
            place = after(first, place)
        if not place or not waiting.is_ahead(place.record, level, line):
            return
        if place.record.rule.triage:
            place = most_urgent(k, place.record.rule, agent)
        wait = place.record
        if not still_possible(k, wait, agent, False):
            waiting.drop_candidate(k, place)
        elif not wait.rule.many:
            waiting.leave(k, wait)
            start(k, wait, agent)
        else:
            waiting.reserve(k, wait, agent)
            start_if_enough(k, wait)


def most_urgent(k: Kernel, rule: Rule, agent: AgentState) -> Node:
    """Its place among the agent's waiters. The values last while the highest is still there."""
    triaged = rule.triaged
    if rule.triaged_in == k.serves and triaged.size:
        node = node_of(take_highest(rule).nodes, agent)
        if node and node.record.waiting:
            return node.counterpart
    rule.triaged_in = k.serves
    triaged.size = 0
    first = node = links_of(k, agent).waiters
    while node:
        if node.record.rule == rule:
            push(k, triaged, node.record)
        node = after(first, node)
    evaluate(k, rule, agent)
    return node_of(take_highest(rule).nodes, agent).counterpart


def evaluate(k: Kernel, rule: Rule, agent: AgentState) -> None:
    """The triage of each in `rule.triaged`. After an error, all are equal."""
    triaged = rule.triaged
    k.parts = rule.parts
    k.parts.size = i = 0
    while i < triaged.size and not k.fault:
        triage(k, triaged[i], agent)
        i += 1
    rule.width = rule.parts.size // triaged.size
    if blamed(k, rule, triaged[0].source, agent):
        rule.width = i = 0
        while i < triaged.size:
            triaged[i].triage = 0.0
            i += 1


def is_higher(rule: Rule, a: OpenRecord, b: OpenRecord) -> bool:
    """Of equals, the first in line is."""
    ours = a.triage
    theirs = b.triage
    i = 1
    while ours == theirs and i < rule.width:
        ours = float_of(rule.parts[a.parts + i])
        theirs = float_of(rule.parts[b.parts + i])
        i += 1
    return a.line < b.line if ours == theirs else ours > theirs


def take_highest(rule: Rule) -> OpenRecord:
    triaged = rule.triaged
    best = i = 0
    while i < triaged.size:
        if is_higher(rule, triaged[i], triaged[best]):
            best = i
        i += 1
    wait = triaged[best]
    triaged.size -= 1
    triaged[best] = triaged[triaged.size]
    return wait


def share(k: Kernel, agent: AgentState) -> None:
    """Start the waits that need not hold the agent, whoever else has it."""
    rules = k.families[agent.family].target_of
    i = 0
    while i < rules.size and (rules[i].holds or not rules[i].waiters):
        i += 1
    if i == rules.size:
        return
    i = first = k.found.size
    push_records(k, links_of(k, agent).waiters)
    while i < k.found.size:
        wait = cast(OpenRecord, k.found[i])
        i += 1
        if wait.rule.holds or not wait.waiting or links_of(k, agent).off:
            continue
        node = node_of(wait.nodes, agent)
        if node and wait.rule.many:
            start_if_on_duty(k, wait)
        elif node and still_possible(k, wait, agent, False):
            waiting.leave(k, wait)
            start(k, wait, agent)
        elif node:
            waiting.drop_candidate(k, node.counterpart)
    k.found.size = first


def start_on_found(k: Kernel, wait: OpenRecord, first: int) -> None:
    ledger.take_targets(k, wait, first)
    waiting.leave(k, wait)
    start(k, wait, NULL)


def start_if_on_duty(k: Kernel, wait: OpenRecord) -> bool:
    """For several targets that it need not hold."""
    rule = wait.rule
    waiting.drop_unfit(k, wait)
    if wait.candidates < rule.least:
        waiting.drop_candidates(k, wait)
        return False
    first = k.found.size
    node = wait.nodes
    while node and k.found.size - first < rule.most:
        if not links_of(k, node.agent).off:
            push(k, k.found, node.agent)
        node = after(wait.nodes, node)
    if k.found.size - first < (wait.candidates if rule.takes_all else rule.least):
        k.found.size = first
        return False
    start_on_found(k, wait, first)
    return True


def has_enough(wait: OpenRecord) -> bool:
    return wait.reserved >= (max(wait.candidates, 1) if wait.rule.takes_all else wait.rule.least)


def start_if_enough(k: Kernel, wait: OpenRecord) -> bool:
    """If enough of those reserved still fit, fill the range and start."""
    if not has_enough(wait):
        return False
    waiting.drop_unfit(k, wait)
    if not has_enough(wait):
        return False
    node = wait.nodes
    while node and wait.reserved < wait.rule.most:
        agent = node.agent
        due = not agent.claim and links_of(k, agent).waiters == node.counterpart
        if due and not is_wanted_ahead(k, agent, wait) and still_possible(k, wait, agent, False):
            waiting.reserve(k, wait, agent)
        node = after(wait.nodes, node)
    first = k.found.size
    push_agents(k, wait.reservations)
    start_on_found(k, wait, first)
    return True


def review(k: Kernel, wait: OpenRecord) -> None:
    rule = wait.rule
    too_few = wait.candidates < rule.least
    if too_few and not rule.keeps_place:
        close(k, wait, CANCELLED)
        return
    if wait.reserved and start_if_enough(k, wait):
        return
    if rule.many and not (rule.holds or too_few) and start_if_on_duty(k, wait):
        return
    if wait.due != UNSET and wait.due <= k.now:
        expire(k, wait)
    elif too_few and wait.source.claim == wait:
        waiting.set_free(k, wait)
