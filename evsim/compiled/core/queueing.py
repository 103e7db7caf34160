"""Queues: a waiter on a QUEUE row waits for the service, whoever gives it.

The targets that have been found for a waiter are on `k.found`, from `first` on.
"""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import activation, kernel, ledger, serving, supply, trees, waiting, wants
from evsim.compiled.core.matching import can_undergo, match
from evsim.compiled.core.memory import links_of, push, push_agents
from evsim.compiled.core.particulars import particulars_of
from evsim.compiled.core.rankings import is_interruptible
from evsim.compiled.core.waiting import review_soon
from evsim.compiled.layout import NEVER, NULL, OPEN, UNSET, AgentState, Kernel, OpenRecord
from evsim.engine.kernel.state import FREE, WAITING


def enter(k: Kernel, record: OpenRecord, way: int, plan: int) -> None:
    """Carry out a decision."""
    record.level = k.plans[plan]
    record.lingers_until = UNSET
    first = k.found.size
    while k.found.size - first < k.plans[plan + 1]:
        push(k, k.found, k.plans[plan + 2 + k.found.size - first])
    if way != WAITING and overlooked(k, record, first):
        way = WAITING
        k.found.size = first
        review_soon(k, record)
    if way != WAITING:
        take(k, record, way, first)
    if record.outcome == OPEN and record.start == UNSET:
        kernel.wait(k, record)
        if way != WAITING:
            review_soon(k, record)
        elif record.outcome == OPEN and record.rule.many:
            hold(k, record, first)
            lingers(k, record, k.found.size - first)
    k.found.size = first


def offer(k: Kernel, agent: AgentState) -> None:
    """Go down one order of all who wait for it, on any row, until it is taken."""
    held = agent.claim
    if not held or particulars_of(k, agent).born == k.now:
        waiting.show_to_waiters(k, agent)
    k.offers += 1
    wait = wants.next_waiter(k, agent, wants.FRONT, 0, wants.NOT_PASSED)
    while wait:
        next_id = k.next_id
        known = links_of(k, agent).waiter_count
        if known:
            serving.serve(k, agent, wait.level, wait.line)
        if not agent.alive or links_of(k, agent).off:
            return
        changed = links_of(k, agent).waiter_count < known
        if not changed:
            offer_to(k, wait, agent)
        # A start may have changed whom it fits, or have put somebody back at its old place.
        level = wants.FRONT if changed or next_id != k.next_id else wait.level
        wait = wants.next_waiter(k, agent, level, wait.line, wants.NOT_PASSED)
    serving.serve(k, agent, NEVER, 0)
    if held and agent.claim == held and is_interruptible(k, agent):
        rules = k.families[agent.family].queued_for
        i = 0
        while i < rules.size:
            if rules[i].preempts:
                waiting.review_all(k, rules[i], held.level)
            i += 1


def review(k: Kernel, wait: OpenRecord) -> None:
    """Let a waiter look for targets, and end its wait if its patience has run out."""
    i = first = k.found.size
    if wait.rule.selective:
        push_agents(k, wait.reservations)
    while i < k.found.size:
        if not supply.fits(k, wait, k.found[i]):
            waiting.unreserve(k, k.found[i])
        i += 1
    k.found.size = first
    way = supply.find(k, wait)
    impatient = wait.due != UNSET and wait.due <= k.now
    if way == FREE and not impatient and lingers(k, wait, k.found.size - first):
        hold(k, wait, first)
    elif way != WAITING:
        take(k, wait, way, first)
        if wait.waiting:
            review_soon(k, wait)
    elif impatient:
        kernel.expire(k, wait)
    else:
        hold(k, wait, first)
        lingers(k, wait, k.found.size - first)
    k.found.size = first


def offer_to(k: Kernel, wait: OpenRecord, agent: AgentState) -> None:
    rule = wait.rule
    first = k.found.size
    if not rule.many:
        while can_take(k, wait, agent):  # A shared target may serve several.
            best = by_triage(k, wait, agent) if rule.triage else wait
            push(k, k.found, agent)
            take(k, best, FREE, first)
    elif can_take(k, wait, agent):
        takes = wants.reserves(k, wait) or supply.find(k, wait) != WAITING
        k.found.size = first
        if takes:
            if rule.holds:
                waiting.reserve(k, wait, agent)
            review_soon(k, wait)
        elif not rule.selective:
            rule.passed = k.offers


def still_fits(k: Kernel, wait: OpenRecord, agent: AgentState) -> bool:
    """For one that may have changed its family since it was found."""
    return (not k.changing or can_undergo(k, agent, wait.rule)) and supply.fits(k, wait, agent)


def can_take(k: Kernel, wait: OpenRecord, agent: AgentState) -> bool:
    is_open = wait.waiting and agent.alive and wants.is_open_to(k, wait.rule, agent)
    return is_open and still_fits(k, wait, agent)


def by_triage(k: Kernel, first: OpenRecord, agent: AgentState) -> OpenRecord:
    """Of the row's waiters that are as urgent and that fit, the one with the highest key."""
    rule = first.rule
    rule.triaged.size = 0
    push(k, rule.triaged, first)
    entry = trees.first_after(rule.lacking[0], first.level, first.line)
    while entry and entry.a == first.level:
        if supply.fits(k, entry.subject, agent):
            push(k, rule.triaged, entry.subject)
        entry = entry.next
    serving.evaluate(k, rule, agent)
    return serving.take_highest(rule)


def lingers(k: Kernel, wait: OpenRecord, has: int) -> bool:
    """Whether it waits for more. That time starts when it has the least."""
    rule = wait.rule
    if (not rule.linger and rule.fixed_linger == UNSET) or wait.resumes != UNSET:
        return False
    if not rule.least <= has < rule.most:
        wait.lingers_until = UNSET
        return False
    if wait.lingers_until == UNSET:
        ticks = kernel.span_of(k, wait, NULL, rule.fixed_linger, rule.linger, layout.LINGER)
        wait.lingers_until = k.now + max(ticks, 0)
        activation.review(k, wait, wait.lingers_until)
    return wait.lingers_until > k.now


def hold(k: Kernel, wait: OpenRecord, first: int) -> None:
    """What it has reserved is always among those found."""
    if k.found.size == first or not wants.reserves(k, wait):
        while wait.reservations:
            waiting.unreserve(k, wait.reservations.agent)
        return
    while first < k.found.size:
        agent = cast(AgentState, k.found[first])
        if agent.claim != wait:
            waiting.take_from_later(k, agent, wait)
            waiting.reserve(k, wait, agent)
        first += 1


def clear_the_way(k: Kernel, wait: OpenRecord, first: int) -> bool:
    """Interrupt those found. False if a victim's `abandon` has spoilt any."""
    last = k.found.size
    # Sources first, or one would rejoin its queue when its target is taken.
    i = first
    while i < last:
        agent = cast(AgentState, k.found[i])
        if agent.claim and agent.claim.source == agent:
            push(k, k.found, agent)
        i += 1
    i = first
    while i < last:
        push(k, k.found, k.found[i])
        i += 1
    while i < k.found.size:
        agent = cast(AgentState, k.found[i])
        if wait.outcome == OPEN and agent.claim and agent.claim.start != UNSET:
            kernel.cut_claim(k, agent)
        i += 1
    k.found.size = last
    i = first
    while wait.outcome == OPEN and i < last and is_had(k, wait, k.found[i]):
        i += 1
    return i == last and (not wait.rule.places.size or match(k, wait.rule, first, 0))


def is_had(k: Kernel, wait: OpenRecord, agent: AgentState) -> bool:
    is_free = not agent.claim or bool(links_of(k, agent).reservation)
    return agent.alive and is_free and still_fits(k, wait, agent)


def take(k: Kernel, wait: OpenRecord, way: int, first: int) -> None:
    """Start on those found, unless interrupting them spoils that. They leave `k.found`."""
    rule = wait.rule
    if way != FREE and not clear_the_way(k, wait, first):
        k.found.size = first
        return
    i = first
    while i < k.found.size:
        agent = cast(AgentState, k.found[i])
        if not rule.holds and not agent.claim:
            agent.since = k.now  # So that shared targets take turns.
        elif rule.holds and agent.claim:
            waiting.take_from_later(k, agent, wait)
        i += 1
    if wait.waiting:
        waiting.leave(k, wait)
    target = cast(AgentState, NULL if rule.many else k.found[first])
    if rule.many:
        ledger.take_targets(k, wait, first)
    k.found.size = first
    kernel.start(k, wait, target)


def overlooked(k: Kernel, record: OpenRecord, first: int) -> bool:
    """Whether a free target has come to fit somebody ahead, with nothing to tell of it."""
    while record.rule.holds and first < k.found.size:
        agent = cast(AgentState, k.found[first])
        first += 1
        if not agent.claim and waiting.wanted(k, agent):
            wait = wants.first_to_fit(k, agent)
            if wait and waiting.is_ahead(wait, record.level, record.line):
                wait.rule.overlooked += 1
                activation.offer(k, agent)
                return True
    return False
