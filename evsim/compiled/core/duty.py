"""Duty. A reason is known by the code of its text, which is its rule's name."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import activation, kernel, ledger, rankings, waiting
from evsim.compiled.core.memory import after, append, ask_host, links_of, own_links, unlink
from evsim.compiled.layout import NULL, UNSET, AgentState, Kernel, Node, OpenRecord, Rule


def rule_for(k: Kernel, reason: int) -> Rule:
    i = 0
    while i < k.reasons.size:
        if k.reasons[i].name == reason:
            return k.reasons[i]
        i += 1
    return cast(Rule, ask_host(k, layout.NEW_REASON, reason, 0, 0))


def node_for(k: Kernel, agent: AgentState, reason: int) -> Node:
    first = node = links_of(k, agent).off
    while node and cast(Rule, node.record).name != reason:
        node = after(first, node)
    return node


def go_off(k: Kernel, agent: AgentState, reason: int, interrupt: bool) -> None:
    rule = rule_for(k, reason)
    if not node_for(k, agent, reason):
        links = own_links(k, agent)
        links.off = append(k, links.off, cast(OpenRecord, rule), NULL)
    claim = agent.claim
    if not claim:
        waiting.end_free_wait(k, agent)
        waiting.begin_spell(k, agent)
    elif links_of(k, agent).reservation:
        waiting.unreserve(k, agent)
    elif interrupt or (claim.start == UNSET and claim.resumes == UNSET):
        kernel.cut_claim(k, agent)
    kernel.close_cut(k)


def come_on(k: Kernel, agent: AgentState, reason: int) -> None:
    node = node_for(k, agent, reason)
    if not node:
        return
    links = links_of(k, agent)
    links.off = unlink(k, links.off, node)
    claim = agent.claim
    if claim and claim.rule.off_duty:
        if claim.rule.name == reason:  # If a reason is left, a spell of that name follows.
            ledger.end_spell(k, agent)
            kernel.close(k, claim, layout.DONE)
    elif not links.off:
        show_to_queues(k, agent)
        if links_of(k, agent).waiters:  # Some may share it.
            activation.offer(k, agent)


def show_to_queues(k: Kernel, agent: AgentState) -> None:
    """Though it is held: some rows share their targets, and some pre-empt."""
    rankings.note(k, agent)
    if waiting.wanted(k, agent):
        activation.offer(k, agent)
