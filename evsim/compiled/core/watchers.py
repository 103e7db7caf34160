"""Telling rosters and breakdowns of their members.

They run in Python. But a clock that counts time in use stops and starts with each service, so the
core keeps it, from a member's first use to its failure.
"""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core.matching import is_a
from evsim.compiled.core.memory import after, ask_host, links_of, own_links, push, take
from evsim.compiled.core.timers import free_timer, new_timer, set_at
from evsim.compiled.layout import (
    NULL,
    UNSET,
    AgentState,
    Family,
    Kernel,
    Node,
    OpenRecord,
    Uptime,
    Watch,
)
from evsim.engine.time.ticks import HORIZON

FAILED = 2  # Python's answer to LOOK_AT, after an error in the model.


def tell(k: Kernel, agent: AgentState, of_use: bool) -> None:
    tell_those_of(k, k.families[agent.family], agent, of_use)


def tell_those_of(k: Kernel, family: Family, agent: AgentState, of_use: bool) -> None:
    lineage = family.lineage
    i = 0
    while i < lineage.size:
        watches = lineage[i].watches
        j = 0
        while j < watches.size:
            if watches[j].keeps_clocks:
                note_change(k, watches[j], agent)
            elif watches[j].wants_use or not of_use:
                ask_host(k, layout.TELL, watches[j].number, agent, of_use)
            j += 1
        i += 1


def tell_of_ring(k: Kernel, first: Node) -> None:
    node = first
    while node:
        tell(k, node.agent, True)
        node = after(first, node)


def tell_of_use(k: Kernel, record: OpenRecord) -> None:
    tell(k, record.source, True)
    if record.target:
        tell(k, record.target, True)
    if record.start != UNSET:
        tell_of_ring(k, record.targets)
        tell_of_ring(k, record.nodes)


def note_change(k: Kernel, watch: Watch, agent: AgentState) -> None:
    uptime = links_of(k, agent).uptimes
    while uptime and uptime.watch != watch:
        uptime = uptime.sibling
    if not uptime:
        uptime = cast(Uptime, take(k, k.uptimes))
        uptime.agent = agent
        uptime.watch = watch
        uptime.timer = NULL
        uptime.adopted = uptime.changed = False
        uptime.sibling = links_of(k, agent).uptimes
        own_links(k, agent).uptimes = uptime
    if not uptime.changed:
        uptime.changed = True
        push(k, watch.changed, uptime)
    review_soon(k, watch)


def review_soon(k: Kernel, watch: Watch) -> None:
    if not watch.review:
        watch.review = new_timer(k, layout.CLOCK_REVIEW, watch)
        set_at(k, watch.review, k.now - k.lag)


def review_clocks(k: Kernel, watch: Watch) -> None:
    watch.review = NULL
    i = 0
    while i < watch.changed.size:
        uptime = watch.changed[i]
        is_ours = uptime.adopted and uptime.agent.alive and is_a(k, uptime.agent, watch.family)
        if not is_ours and ask_host(k, layout.LOOK_AT, uptime, 0, 0) == FAILED:
            review_soon(k, watch)
            return
        if uptime.adopted:
            look_at(k, uptime)
        i += 1
    while watch.changed.size:
        watch.changed.size -= 1
        watch.changed[watch.changed.size].changed = False


def look_at(k: Kernel, uptime: Uptime) -> None:
    if uptime.timer:
        free_timer(k, uptime.timer)
        uptime.timer = NULL
    if uptime.since != UNSET:
        uptime.age += k.now - uptime.since
        uptime.since = UNSET
    claim = uptime.agent.claim
    at_work = bool(claim) and claim.start != UNSET and not claim.rule.off_duty
    left = uptime.up - uptime.age
    if at_work or links_of(k, uptime.agent).shares or left <= 0:
        uptime.since = k.now
        if left <= HORIZON - k.now:
            uptime.timer = new_timer(k, layout.FAILURE, uptime)
            set_at(k, uptime.timer, max(k.now + left, k.now - k.lag))
