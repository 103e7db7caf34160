"""The world's methods, for compiled models and for Python alike."""

from math import atan2, cos, inf, sin
from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import activation, kernel, ledger, space, waiting
from evsim.compiled.core.memory import after, ask_host, links_of, push, refuse, sort_by_id, take
from evsim.compiled.core.primitives import bits_of, copy_bytes, float_of, peek, poke
from evsim.compiled.core.streams import new_key, next_double
from evsim.compiled.layout import NULL, OPEN, UNSET, AgentState, Current, Kernel, OpenRecord
from evsim.engine.randomness.keys import word
from evsim.engine.time.ticks import to_time
from evsim.space.geometry import centre


def check_writable(k: Kernel) -> None:
    if k.reading:
        refuse(k, layout.READING, 0.0)


def draw(k: Kernel) -> float:
    if k.rechecking:
        refuse(k, layout.SECOND_DRAW, 0.0)
    return next_double(k)


def spawn(k: Kernel, index: int, x: float, y: float) -> AgentState:
    check_writable(k)
    x = space.place(k, x, k.width, layout.BAD_X)
    y = space.place(k, y, k.height, layout.BAD_Y)
    return admit(k, index, x, y, new_key(k, k.families[index].label))


def admit(k: Kernel, index: int, x: float, y: float, key: int) -> AgentState:
    family = k.families[index]
    agent = cast(AgentState, take(k, family.pool))
    copy_bytes(agent, family.template, family.pool.row_bytes)
    agent.id = k.spawned
    k.spawned += 1
    agent.x = x
    agent.y = y
    agent.key = key
    agent.born = k.now
    push(k, family.members, agent)
    family.count += 1
    space.enter_cell(family, agent)
    parent = k.current
    if parent and not (parent.applied and parent.outcome == OPEN):
        parent = cast(OpenRecord, NULL)
    ledger.enter(k, agent, parent)
    waiting.announce(k, agent)
    if not parent:
        activation.ask(k, agent, 0)
    return agent


def tile(k: Kernel, index: int, keys: int) -> None:
    row = made = 0
    while row < k.height:
        column = 0
        while column < k.width:
            made += 1
            admit(k, index, centre(column, k.width), centre(row, k.height), word(keys, made))
            column += 1
        row += 1


def remove(k: Kernel, agent: AgentState) -> None:
    check_writable(k)
    if not agent.alive:
        return
    first = k.found.size
    node = links_of(k, agent).involved_in
    while node:
        push(k, k.found, node.record)
        node = after(links_of(k, agent).involved_in, node)
    claim = agent.claim
    if claim and claim.start == UNSET and claim.source != agent:
        claim.reserved -= 1
    elif claim:
        push(k, k.found, claim)
    if links_of(k, agent).free_wait:
        push(k, k.found, links_of(k, agent).free_wait)
    sort_by_id(k.found, first)
    family = k.families[agent.family]
    space.leave_cell(family, agent)
    family.count -= 1
    k.removals += 1
    ledger.leave(k, agent)
    activation.cancel_decision(k, agent)
    while links_of(k, agent).waiters:
        waiting.drop_candidate(k, links_of(k, agent).waiters)
    i = first
    while i < k.found.size:
        record = cast(OpenRecord, k.found[i])
        if record.outcome == OPEN and not record.applied:
            ledger.cut(k, record, layout.DONE if record.kept else layout.ABORTED)
        i += 1
    k.found.size = first
    kernel.close_cut(k)


def interrupt(k: Kernel, agent: AgentState) -> None:
    check_writable(k)
    kernel.cut_claim(k, agent)


def release(k: Kernel, agent: AgentState) -> None:
    check_writable(k)
    claim = agent.claim
    if claim and claim.target == agent:
        claim.released = True
        if claim.kept and claim.outcome == OPEN:
            kernel.close(k, claim, layout.DONE)
    elif claim:
        node = claim.targets
        while node and node.agent != agent:
            node = after(claim.targets, node)
        if node:
            node.released = True


def wake(k: Kernel, agent: AgentState) -> None:
    check_writable(k)
    if agent.claim:
        agent.unannounced = True
    elif agent.alive:
        waiting.announce(k, agent)
        activation.ask(k, agent, 0)


def ask_if_asleep(k: Kernel, agent: AgentState) -> None:
    if not agent.claim and k.families[agent.family].active and agent.next_decision == UNSET:
        activation.ask(k, agent, 0)


def move(k: Kernel, agent: AgentState, x: float, y: float) -> None:
    check_writable(k)
    space.relocate(k, agent, x, y)


def forward(k: Kernel, agent: AgentState, d: float) -> None:
    move(k, agent, agent.x + d * cos(agent.heading), agent.y + d * sin(agent.heading))


def distance(k: Kernel, a: AgentState, b: AgentState) -> float:
    space.need_space(k)
    return space.separation(k, a, b)


def bearing(k: Kernel, a: AgentState, b: AgentState) -> float:
    space.need_space(k)
    return atan2(space.offset(k, a.y, b.y, k.height), space.offset(k, a.x, b.x, k.width))


def count(k: Kernel, index: int) -> int:
    subfamilies = k.families[index].subfamilies
    total = i = 0
    while i < subfamilies.size:
        total += subfamilies[i].count
        i += 1
    return total


def gather(k: Kernel, index: int, centre: AgentState, within: float, is_distance: bool) -> int:
    """Find members, and give their number. They lie just past the end of `k.found`."""
    if is_distance and not 0.0 <= within < inf:
        refuse(k, layout.BAD_REACH, within)
    if within != layout.ANYWHERE:
        space.need_space(k)
    first = space.search(k, k.families[index], centre, within)
    size = k.found.size - first
    k.found.size = first
    return size


def read_field(k: Kernel, index: int, offset: int, out: int) -> None:
    """Copy one word from each of a class's own living members."""
    members = k.families[index].members
    i = 0
    while i < members.size:
        if members[i].alive:
            poke(out, 0, peek(members[i], offset))
            out += 8
        i += 1


def set_timer(k: Kernel, site: int, time: float) -> None:
    check_writable(k)
    ask_host(k, layout.SET_TIMER, site, bits_of(time), 0)


def observe(k: Kernel, site: int) -> None:
    check_writable(k)
    ask_host(k, layout.OBSERVE, site, 0, 0)


def current(k: Kernel) -> Current:
    record = k.current
    if not record:
        refuse(k, layout.NO_CURRENT, 0.0)
    shown = cast(Current, take(k, k.currents))
    shown.next = k.used_currents
    k.used_currents = shown
    shown.id = record.id
    shown.interaction = record.rule.name
    shown.occupancy = record.rule.occupancy
    shown.source = record.source.id
    shown.decided = to_time(record.decided)
    started = record.start != UNSET
    shown.start = to_time(record.start) if started else float_of(layout.MISSING)
    shown.end = float_of(layout.MISSING) if record.outcome == OPEN else to_time(k.now)
    shown.outcome = k.outcome_names[record.outcome]
    shown.applied = record.applied
    shown.duration = to_time(record.due - record.start) if started else 0.0
    return shown
