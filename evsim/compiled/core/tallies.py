"""What a run's statistics need beyond the totals. Python takes the values from time to time."""

from evsim.compiled.core.memory import add_ticks, after, links_of, push
from evsim.compiled.layout import UNSET, AgentState, Area, Kernel, Rule


def change_queue(k: Kernel, rule: Rule, by: int) -> None:
    tallies = rule.tallies
    if tallies.length > tallies.longest and k.now > tallies.since:
        tallies.longest = tallies.length
    tallies.since = k.now
    tallies.length += by


def removed(k: Kernel, agent: AgentState) -> None:
    push(k, k.lifetimes, agent.family)
    push(k, k.lifetimes, agent.id)
    push(k, k.lifetimes, k.now - agent.born)
    record = k.current
    if k.effects_at_start and record and record.applied and record.due != k.now:
        node = record.targets
        while node and node.agent != agent:
            node = after(record.targets, node)
        if node or record.source == agent or record.target == agent:
            families = record.rule.tallies.left_early
            i = 0
            while i < families.size and families[i] != agent.family:
                i += 1
            if i == families.size:
                push(k, families, agent.family)


def add_time_in_use(k: Kernel, index: int, tick: int, total: Area) -> None:
    """That of a class's own living members."""
    members = k.families[index].members
    i = 0
    while i < members.size:
        agent = members[i]
        i += 1
        if not agent.alive:
            continue
        if links_of(k, agent).shares:
            add_ticks(total, tick - links_of(k, agent).unused)
        elif agent.claim and agent.claim.start != UNSET:
            add_ticks(total, agent.busy + tick)
        else:
            add_ticks(total, agent.busy)
