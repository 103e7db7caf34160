"""The Selection Unit."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core.calls import blamed, is_true
from evsim.compiled.core.memory import push
from evsim.compiled.core.space import search
from evsim.compiled.core.waiting import has_expired
from evsim.compiled.layout import NULL, AgentState, Kernel, Rule
from evsim.engine.kernel.state import DROPPED, EXPIRED_NOW, FREE, INTERRUPTING, WAITING

FAULT = -1  # In place of a way.


def way_to(k: Kernel, rule: Rule, agent: AgentState, target: AgentState) -> int:
    claim = target.claim
    if not claim or not rule.holds:
        return FREE
    if rule.when_busy == layout.WAIT:
        return EXPIRED_NOW if has_expired(k, agent, rule) else WAITING
    if rule.when_busy == layout.INTERRUPT and claim.decided < k.now:
        return INTERRUPTING if claim.rule.interruptible and not claim.kept else DROPPED
    return DROPPED


def choose(k: Kernel, agent: AgentState) -> int:
    """Fill `k.tuples` with the (rule, target) pairs to draw from. Gives how they can be had."""
    options = k.families[agent.family].options
    best = WAITING
    k.uses_policy = False
    k.tuples.size = index = 0
    while index < options.size:
        option = options[index]
        rule = option.rule
        if rule.targets:
            first = search(k, rule.targets, agent, rule.within)
        else:
            first = k.found.size
            push(k, k.found, NULL)
        if rule.uses_policy:
            best = add_for_policy(k, rule, agent, first, best)
        else:
            best = add_each(k, rule, agent, first, best)
        k.found.size = first
        if best == FAULT:
            k.tuples.size = 0
            break
        if option.ends_level and k.tuples.size:
            break
        index += 1
    return best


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
