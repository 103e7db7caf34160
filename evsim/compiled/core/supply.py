"""Which targets a source of a QUEUE row could have now. They go on `k.found`, from `first` on."""

from typing import cast

from evsim.compiled.core import rankings, trees
from evsim.compiled.core.calls import blamed, still_possible
from evsim.compiled.core.matching import has_room, is_a
from evsim.compiled.core.members import tidy
from evsim.compiled.core.memory import after, contains, push, push_agents
from evsim.compiled.core.policies import pick_one
from evsim.compiled.core.space import search
from evsim.compiled.core.waiting import is_ahead
from evsim.compiled.layout import (
    ANYWHERE,
    NULL,
    UNSET,
    AgentState,
    Family,
    Kernel,
    OpenRecord,
    Tree,
)
from evsim.engine.kernel.state import FREE, INTERRUPTING, WAITING


def find(k: Kernel, wait: OpenRecord) -> int:
    """How it could have enough targets. Or WAITING, with those to be had so far."""
    rule = wait.rule
    first = k.found.size
    if rule.holds:
        push_agents(k, wait.reservations)
        add(k, wait, first, rankings.IDLE, rule.most)
        if k.reserving:
            add(k, wait, first, rankings.RESERVED, rule.most)
    else:
        add(k, wait, first, rankings.ON_DUTY, rule.most)
    had = k.found.size - first
    if had >= rule.least:
        return FREE
    if rule.holds and rule.preempts:
        add(k, wait, first, rankings.INTERRUPTIBLE, rule.least)
        if k.found.size - first >= rule.least:
            spare_victims(k, wait, first, had)
            return INTERRUPTING
        k.found.size = first + had
    return WAITING


def fits(k: Kernel, wait: OpenRecord, agent: AgentState) -> bool:
    if agent == wait.source:
        return False
    return not wait.rule.selective or still_possible(k, wait, agent, False)


def list_in_reach(k: Kernel, wait: OpenRecord, family: Family) -> None:
    """In `k.left`."""
    i = first = search(k, family, wait.source, wait.rule.within)
    k.left.size = 0
    while i < k.found.size:
        push(k, k.left, k.found[i])
        i += 1
    k.found.size = first


def rank_nearby(k: Kernel, wait: OpenRecord, family: Family, kind: int) -> Tree:
    tree = k.nearby
    while tree.first:
        trees.free_entries(k, tree.first)
    tree.kind = kind
    list_in_reach(k, wait, family)
    while k.left.size:
        k.left.size -= 1
        agent = k.left[k.left.size]
        if rankings.has_key(k, agent, kind):
            rankings.list_by_key(k, trees.new_entry(k, tree, agent, NULL))
    return tree


def may_take(wait: OpenRecord, agent: AgentState, kind: int) -> bool:
    """From the record that has it."""
    if kind == rankings.RESERVED:
        return is_ahead(wait, agent.claim.level, agent.claim.line)
    return kind != rankings.INTERRUPTIBLE or wait.level < agent.claim.level


def add(k: Kernel, wait: OpenRecord, first: int, kind: int, most: int) -> None:
    rule = wait.rule
    index = 0
    while index < rule.families.size and k.found.size - first < most:
        if has_room(k, rule, first, rule.families[index]):
            add_from(k, wait, first, kind, most, index)
        index += 1


def add_from(k: Kernel, wait: OpenRecord, first: int, kind: int, most: int, index: int) -> None:
    rule = wait.rule
    family = rule.families[index]
    if rule.within == ANYWHERE:
        tree = rankings.ranking(k, family, kind)
    else:
        tree = rank_nearby(k, wait, family, kind)
    picks = rule.chooses and kind <= rankings.ON_DUTY
    k.left.size = 0
    entry = rankings.following(k, tree, NULL)
    while entry and may_take(wait, entry.subject, kind):
        agent = cast(AgentState, entry.subject)
        # Only as a member of an earlier family can it have been found with this key.
        if not (index and contains(k.found, first, agent)) and fits(k, wait, agent):
            if picks:
                push(k, k.left, agent)
            else:
                push(k, k.found, agent)
                if k.found.size - first == most or not has_room(k, rule, first, family):
                    return
        entry = rankings.following(k, tree, entry)
    while k.left.size and k.found.size - first < most and has_room(k, rule, first, family):
        k.reading = True
        push(k, k.found, pick_one(k, rule, wait.source))
        k.reading = False
        blamed(k, rule, wait.source, NULL)


def start_from_last(k: Kernel, family: Family) -> None:
    i = 0
    while i < family.subfamilies.size:
        kind = family.subfamilies[i]
        tidy(k, kind)
        kind.cursor = kind.members.size
        i += 1


def previous_member(family: Family) -> AgentState:
    """By falling id, and removed ones too. None after the first."""
    agent = cast(AgentState, NULL)
    latest = family
    i = 0
    while i < family.subfamilies.size:
        kind = family.subfamilies[i]
        if kind.cursor and (not agent or kind.members[kind.cursor - 1].id > agent.id):
            agent = kind.members[kind.cursor - 1]
            latest = kind
        i += 1
    if agent:
        latest.cursor -= 1
    return agent


def needs_a_waiter(k: Kernel, wait: OpenRecord) -> bool:
    """Whether it cannot have enough without an agent that is itself waiting."""
    rule = wait.rule
    first = k.found.size
    lacks_a_waiter = False
    index = 0
    while index < rule.families.size:
        family = rule.families[index]
        if rule.within == ANYWHERE:
            start_from_last(k, family)
        else:
            list_in_reach(k, wait, family)
        passed_over = False
        i = 0
        while k.found.size - first < rule.least and has_room(k, rule, first, family):
            if rule.within == ANYWHERE:
                agent = previous_member(family)
            else:
                agent = k.left[i] if i < k.left.size else cast(AgentState, NULL)
                i += 1
            if not agent:
                break
            is_new = agent.alive and not (index and contains(k.found, first, agent))
            if is_new and fits(k, wait, agent):
                claim = agent.claim
                if claim and claim.start == UNSET and claim.source == agent:
                    passed_over = True
                else:
                    push(k, k.found, agent)
        if passed_over and has_room(k, rule, first, family):
            lacks_a_waiter = True
        index += 1
    others = k.found.size - first
    k.found.size = first
    return lacks_a_waiter and others < rule.least


def list_victims(k: Kernel, first: int) -> None:
    """The most urgent first, and of equals the earliest started."""
    victims = k.victims
    victims.size = 0
    while first < k.found.size:
        victim = cast(AgentState, k.found[first]).claim
        first += 1
        if not contains(victims, 0, victim):
            i = victims.size
            push(k, victims, victim)
            while i and loses_more(victim, victims[i - 1]):
                victims[i] = victims[i - 1]
                i -= 1
            victims[i] = victim


def loses_more(a: OpenRecord, b: OpenRecord) -> bool:
    if a.level != b.level:
        return a.level < b.level
    return a.start < b.start if a.start != b.start else a.line < b.line


def spare_victims(k: Kernel, wait: OpenRecord, first: int, had: int) -> None:
    """An interruption frees all of its targets, which may make another needless."""
    list_victims(k, first + had)
    victims = k.victims
    least = wait.rule.least
    index = 0
    while victims.size > 1 and index < victims.size:
        without = k.found.size
        i = 0
        while i < had:
            push(k, k.found, k.found[first + i])
            i += 1
        i = 0
        while i < victims.size:
            if victims[i] and i != index:
                add_freed(k, wait, victims[i], first, without)
            i += 1
        if k.found.size - without == least:
            victims[index] = NULL
            i = 0
            while i < least:
                k.found[first + i] = k.found[without + i]
                i += 1
        k.found.size = without
        index += 1


def add_freed(k: Kernel, wait: OpenRecord, victim: OpenRecord, first: int, without: int) -> None:
    add_if_it_helps(k, wait, victim, victim.target, without)
    node = victim.targets
    while node:
        add_if_it_helps(k, wait, victim, node.agent, without)
        node = after(victim.targets, node)
    while first < without:
        if k.found[first] == victim.source:
            add_if_it_helps(k, wait, victim, victim.source, without)
        first += 1


def add_if_it_helps(
    k: Kernel, wait: OpenRecord, victim: OpenRecord, agent: AgentState, first: int
) -> None:
    rule = wait.rule
    if not agent or agent.claim != victim or k.found.size - first >= rule.least:
        return
    if not rankings.is_interruptible(k, agent) or contains(k.found, first, agent):
        return
    i = 0
    while i < rule.families.size:
        if is_a(k, agent, rule.families[i]) and has_room(k, rule, first, rule.families[i]):
            if fits(k, wait, agent):
                push(k, k.found, agent)
            return
        i += 1
