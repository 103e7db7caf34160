"""Fitting agents to a tuple of families. The agents are on `k.found`, from `first` on."""

from evsim.compiled.core.memory import contains, push
from evsim.compiled.layout import NULL, AgentState, Family, Kernel, Rule


def is_a(k: Kernel, agent: AgentState, family: Family) -> bool:
    lineage = k.families[agent.family].lineage
    i = 0
    while i < lineage.size and lineage[i] != family:
        i += 1
    return i < lineage.size


def can_undergo(k: Kernel, agent: AgentState, rule: Rule) -> bool:
    return contains(k.families[agent.family].target_of, 0, rule)


def has_rule(k: Kernel, agent: AgentState, rule: Rule) -> bool:
    family = k.families[agent.family]
    i = 0
    while i < family.options.size and family.options[i].rule != rule:
        i += 1
    return i < family.options.size or contains(family.rated, 0, rule)


def match(k: Kernel, rule: Rule, first: int, left_out: int) -> bool:
    """Whether each has a place, in `k.matched`. `left_out` has a bit for each that is not open."""
    k.matched.size = 0
    while k.matched.size < rule.places.size:
        push(k, k.matched, NULL)
    while first < k.found.size:
        k.tried = left_out
        if not find_place(k, rule, k.found[first], left_out):
            return False
        first += 1
    return True


def find_place(k: Kernel, rule: Rule, agent: AgentState, left_out: int) -> bool:
    places = rule.places
    i = 0
    while i < places.size:
        if not (k.matched[i] or left_out >> i & 1) and is_a(k, agent, places[i]):
            k.matched[i] = agent
            return True
        i += 1
    i = 0
    while i < places.size:
        if not k.tried >> i & 1 and is_a(k, agent, places[i]):
            k.tried |= 1 << i
            if find_place(k, rule, k.matched[i], left_out):
                k.matched[i] = agent
                return True
        i += 1
    return False


def has_room(k: Kernel, rule: Rule, first: int, family: Family) -> bool:
    """Whether a member of that family could join them."""
    if not rule.places.size:
        return k.found.size - first < rule.most
    i = 0
    while rule.places[i] != family:
        i += 1
    return match(k, rule, first, 1 << i)
