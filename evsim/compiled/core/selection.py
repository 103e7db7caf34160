"""The Selection Unit."""

from math import inf
from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import supply
from evsim.compiled.core.calls import blamed, call_keyed, is_true, reject
from evsim.compiled.core.matching import has_room, is_a
from evsim.compiled.core.memory import contains, links_of, push, sort_by_id
from evsim.compiled.core.primitives import bits_of
from evsim.compiled.core.space import drop_repeats, search
from evsim.compiled.core.waiting import has_expired
from evsim.compiled.layout import NULL, UNSET, AgentState, Kernel, Rule
from evsim.engine.kernel.state import DROPPED, EXPIRED_NOW, FREE, INTERRUPTING, WAITING

FAULT = -1  # In place of a way.


def way_to(k: Kernel, rule: Rule, agent: AgentState, target: AgentState) -> int:
    claim = target.claim
    if not claim:
        return FREE
    on_duty = not links_of(k, target).off
    if on_duty and not rule.holds:
        return FREE
    if rule.when_busy == layout.WAIT:
        return EXPIRED_NOW if has_expired(k, agent, rule) else WAITING
    if rule.when_busy == layout.INTERRUPT and claim.decided < k.now and on_duty:
        return INTERRUPTING if claim.rule.interruptible and not claim.kept else DROPPED
    return DROPPED


def choose(k: Kernel, agent: AgentState) -> int:
    """Fill `k.tuples` with the (rule, target) pairs to draw from. Gives how they can be had."""
    options = k.families[agent.family].options
    best = WAITING
    k.uses_policy = False
    k.tuples.size = k.plans.size = index = 0
    while index < options.size:
        option = options[index]
        rule = option.rule
        if not rule.step or (agent.place and agent.place.step == rule.step):
            best = add_tuples(k, rule, agent, best)
        if best == FAULT:
            k.tuples.size = 0
            break
        if option.ends_level and k.tuples.size:
            break
        index += 1
    return best


def add_tuples(k: Kernel, rule: Rule, agent: AgentState, best: int) -> int:
    """Gives the best way so far."""
    first = k.found.size
    if rule.queues:
        best = add_plan(k, rule, agent, best)
    else:
        if rule.places.size:
            search_families(k, rule, agent)
        elif rule.targets:
            search(k, rule.targets, agent, rule.within)
        else:
            push(k, k.found, NULL)
        if rule.uses_policy:
            best = add_for_policy(k, rule, agent, first, best)
        else:
            best = add_each(k, rule, agent, first, best)
    k.found.size = first
    return best


def search_families(k: Kernel, rule: Rule, agent: AgentState) -> None:
    first = k.found.size
    i = 0
    while i < rule.families.size:
        search(k, rule.families[i], agent, rule.within)
        i += 1
    sort_by_id(k.found, first)
    drop_repeats(k, first)


def add_plan(k: Kernel, rule: Rule, agent: AgentState, best: int) -> int:
    """A QUEUE row counts as one tuple, which has a place in `k.plans` for a target."""
    if not is_true(k, rule.trigger, agent, NULL):
        return FAULT if blamed(k, rule, agent, NULL) else best
    probe = k.probe
    probe.level = rule.fixed_level
    if rule.urgency:
        urgency = call_keyed(k, rule.urgency, agent, NULL, 0.0)
        if not -inf < urgency < inf:
            reject(k, layout.BAD_URGENCY, urgency, NULL)
        if blamed(k, rule, agent, NULL):
            return FAULT
        probe.level = -bits_of(urgency) if urgency > 0 else bits_of(0.0 - urgency)
    probe.rule = rule
    probe.source = agent
    probe.line = k.next_id
    first = k.found.size
    way = supply.find(k, probe)
    k.reading = True
    lingers = bool(rule.linger) or rule.fixed_linger != UNSET
    if way == FREE and lingers and k.found.size - first < rule.most:
        way = WAITING
    if way > best or (way == WAITING and has_expired(k, agent, rule)):
        return best
    if way < best:
        k.tuples.size = 0
    push(k, k.tuples, rule)
    push(k, k.tuples, k.plans.size)
    push(k, k.plans, probe.level)
    push(k, k.plans, k.found.size - first)
    while first < k.found.size:
        push(k, k.plans, k.found[first])
        first += 1
    return way


def can_fill(k: Kernel, rule: Rule, agent: AgentState, first: int, last: int) -> bool:
    """Whether those targets have a free one for each family of the row's tuple."""
    taken = k.found.size
    index = 0
    while index < rule.families.size:
        family = rule.families[index]
        i = first
        while i < last and has_room(k, rule, taken, family):
            target = cast(AgentState, k.found[i])
            is_free = way_to(k, rule, agent, target) == FREE
            if is_free and is_a(k, target, family) and not contains(k.found, taken, target):
                push(k, k.found, target)
            i += 1
        index += 1
    return k.found.size - taken == rule.least


def add_each(k: Kernel, rule: Rule, agent: AgentState, i: int, best: int) -> int:
    """Add the tuples of the targets in `k.found`, from `i` on. Gives the best way so far."""
    last = k.found.size
    served = False
    dropped = 0
    while i < last:
        target = cast(AgentState, k.found[i])
        if is_true(k, rule.trigger, agent, target) and is_true(k, rule.prerequisite, agent, target):
            way = way_to(k, rule, agent, target) if target else FREE
            if way < best:
                best = way
                k.tuples.size = 0
            if way == best:
                push(k, k.tuples, rule)
                push(k, k.tuples, target)
            served |= way <= WAITING
            dropped += way == DROPPED
        elif blamed(k, rule, agent, target):
            return FAULT
        i += 1
    if rule.targets:
        add_to_totals(rule, served, dropped)
    return best


def add_for_policy(k: Kernel, rule: Rule, agent: AgentState, first: int, best: int) -> int:
    """As `add_each`, for a row with a count or a policy. Its targets are had in one way."""
    # How many can be had in each way or a better one.
    free = interrupting = waiting = dropped = expired = 0
    last = i = first
    while i < k.found.size:
        target = cast(AgentState, k.found[i])
        if is_true(k, rule.trigger, agent, target) and is_true(k, rule.prerequisite, agent, target):
            way = way_to(k, rule, agent, target)
            free += way == FREE
            interrupting += way <= INTERRUPTING
            waiting += way <= WAITING
            dropped += way == DROPPED
            expired += way == EXPIRED_NOW
            k.found[last] = target
            last += 1
        elif blamed(k, rule, agent, target):
            return FAULT
        i += 1
    least = max(waiting + expired, 1) if rule.takes_all else rule.least
    if rule.places.size and not can_fill(k, rule, agent, first, last):
        waiting = 0
    add_to_totals(rule, waiting >= least, dropped if last - first >= rule.least else 0)
    way = FREE if free >= least else INTERRUPTING if interrupting >= least else WAITING
    if waiting < least or way > best:
        return best
    if way < best:
        k.tuples.size = 0
    k.uses_policy = True
    while first < last:
        if way_to(k, rule, agent, k.found[first]) <= way:
            push(k, k.tuples, rule)
            push(k, k.tuples, k.found[first])
        first += 1
    return way


def add_to_totals(rule: Rule, served: bool, dropped: int) -> None:
    rule.served += served
    rule.dropped += dropped
    rule.starved += dropped > 0 and not served
