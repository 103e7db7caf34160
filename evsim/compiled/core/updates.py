"""Updates: a visit to each agent, in the schedule's order. Python keeps their timers."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core.activation import family_rank, order_of
from evsim.compiled.core.calls import run_hook
from evsim.compiled.core.matching import is_a
from evsim.compiled.core.memory import ask_host, grow, sort_by_id
from evsim.compiled.core.particulars import particulars_of
from evsim.compiled.core.primitives import peek, poke
from evsim.compiled.core.queue import EVENT_BYTES, put, sort_turns
from evsim.compiled.core.space import drop_repeats, search
from evsim.compiled.core.streams import count_at
from evsim.compiled.layout import ANYWHERE, NULL, AgentState, Hook, Kernel, Visit


def list_visited(k: Kernel) -> None:
    """The members of the families of `k.visits`."""
    several = False
    i = 0
    while i < k.visits.size:
        if not i or k.visits[i].family != k.visits[0].family:
            search(k, k.visits[i].family, NULL, ANYWHERE)
            several = i > 0
        i += 1
    if several:
        sort_by_id(k.found, 0)
        drop_repeats(k, 0)
    tick = ~(k.now - k.lag)  # Not the order of that instant's decisions.
    k.visited.size = 0
    while k.visited.size < k.found.size:
        i = grow(k, k.visited, EVENT_BYTES)
        agent = cast(AgentState, k.found[i])
        put(k.visited[i], 0, family_rank(k, agent), order_of(k, agent, tick), agent)
    k.found.size = 0
    sort_turns(k, k.visited)


def ask(k: Kernel, visit: Visit, hook: Hook, agent: AgentState) -> bool:
    if not hook:
        return True
    visit.called = hook
    return run_hook(k, hook, agent, NULL, 0.0) != 0.0


def perform(k: Kernel, visit: Visit, agent: AgentState) -> bool:
    """True if it is the agent's last update at this time."""
    count = count_at(k, agent, visit.label)
    k.updated = agent
    k.update_label = visit.label
    k.stream = particulars_of(k, agent).key + visit.label
    k.drawn = peek(count, 0)
    is_possible = ask(k, visit, visit.trigger, agent) and ask(k, visit, visit.prerequisite, agent)
    if is_possible:
        ask(k, visit, visit.action, agent)
    poke(count, 0, k.drawn)
    k.updated = NULL
    if k.fault:
        ask_host(k, layout.BLAME_UPDATE, visit.number, agent, visit.called.unit.number)
        k.fault = 0
        return False
    return is_possible and visit.is_exclusive


def run_updates(k: Kernel) -> None:
    i = 0
    while i < k.visited.size:
        agent = cast(AgentState, k.visited[i].subject)
        j = 0
        while j < k.visits.size and agent.alive:
            if is_a(k, agent, k.visits[j].family) and perform(k, k.visits[j], agent):
                break
            j += 1
        i += 1
