"""The world's verbs, for compiled models and for Python alike."""

from math import atan2, cos, inf, sin
from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import activation, kernel, ledger, space, waiting
from evsim.compiled.core.memory import (
    after,
    ask_host,
    links_of,
    push,
    refuse,
    sort_by_id,
    take,
)
from evsim.compiled.core.primitives import bits_of, copy_bytes, float_of, next_double, peek, poke
from evsim.compiled.layout import (
    DONE,
    MISSING,
    NULL,
    OPEN,
    UNSET,
    Activity,
    Current,
    Kernel,
    Member,
)
from evsim.engine.time.ticks import to_time
from evsim.space.geometry import centre


def check_writable(k: Kernel) -> None:
    if k.reading:
        refuse(k, layout.READING, 0.0)


def draw(k: Kernel) -> float:
    if k.rechecking:
        refuse(k, layout.SECOND_DRAW, 0.0)
    return next_double(k)


def spawn(k: Kernel, index: int, x: float, y: float) -> Member:
    check_writable(k)
    x = space.place(k, x, k.width, layout.BAD_X)
    y = space.place(k, y, k.height, layout.BAD_Y)
    family = k.families[index]
    agent = cast(Member, take(k, family.pool))
    copy_bytes(agent, family.template, family.pool.row_bytes)
    agent.id = k.spawned
    k.spawned += 1
    agent.x = x
    agent.y = y
    agent.born = k.now
    push(k, family.members, agent)
    family.count += 1
    space.enter_cell(family, agent)
    parent = k.current
    if parent and not (parent.applied and parent.outcome == OPEN):
        parent = cast(Activity, NULL)
    ledger.enter(k, agent, parent)
    waiting.announce(k, agent)
    if not parent:
        activation.ask(k, agent, 0)
    return agent


def tile(k: Kernel, index: int) -> None:
    row = 0
    while row < k.height:
        column = 0
        while column < k.width:
            spawn(k, index, centre(column, k.width), centre(row, k.height))
            column += 1
        row += 1


def remove(k: Kernel, agent: Member) -> None:
    check_writable(k)
    if not agent.alive:
        return
    first = k.found.size
    node = links_of(k, agent).ties
    while node:
        push(k, k.found, node.activity)
        node = after(links_of(k, agent).ties, node)
    claim = agent.claim
    if claim and claim.start == UNSET and claim.source != agent:
        claim.reserved -= 1
    elif claim:
        push(k, k.found, claim)
    sort_by_id(k.found, first)
    family = k.families[agent.family]
    space.leave_cell(family, agent)
    family.count -= 1
    k.removals += 1
    ledger.leave(k, agent)
    activation.withdraw(k, agent)
    while links_of(k, agent).waiters:
        waiting.strike(k, links_of(k, agent).waiters)
    i = first
    while i < k.found.size:
        activity = cast(Activity, k.found[i])
        if activity.outcome == OPEN and not activity.applied:
            kernel.cut(k, activity, DONE if activity.kept else layout.ABORTED)
        i += 1
    k.found.size = first
    kernel.close_cut(k)


def interrupt(k: Kernel, agent: Member) -> None:
    check_writable(k)
    kernel.cut_claim(k, agent)


def release(k: Kernel, agent: Member) -> None:
    check_writable(k)
    claim = agent.claim
    if claim and claim.target == agent:
        claim.released = True
        if claim.kept and claim.outcome == OPEN:
            kernel.close(k, claim, DONE)
    elif claim:
        node = claim.team
        while node and node.agent != agent:
            node = after(claim.team, node)
        if node:
            node.released = True


def wake(k: Kernel, agent: Member) -> None:
    check_writable(k)
    if agent.claim:
        agent.fresh = True
    elif agent.alive:
        waiting.announce(k, agent)
        activation.ask(k, agent, 0)


def rouse(k: Kernel, agent: Member) -> None:
    if not agent.claim and k.families[agent.family].active and agent.turn == UNSET:
        activation.ask(k, agent, 0)


def move(k: Kernel, agent: Member, x: float, y: float) -> None:
    check_writable(k)
    space.relocate(k, agent, x, y)


def forward(k: Kernel, agent: Member, d: float) -> None:
    move(k, agent, agent.x + d * cos(agent.heading), agent.y + d * sin(agent.heading))


def distance(k: Kernel, a: Member, b: Member) -> float:
    space.need_space(k)
    return space.separation(k, a, b)


def bearing(k: Kernel, a: Member, b: Member) -> float:
    space.need_space(k)
    return atan2(space.offset(k, a.y, b.y, k.height), space.offset(k, a.x, b.x, k.width))


def count(k: Kernel, index: int) -> int:
    kin = k.families[index].kin
    total = i = 0
    while i < kin.size:
        total += kin[i].count
        i += 1
    return total


def gather(k: Kernel, index: int, centre: Member, within: float, is_distance: bool) -> int:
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


def current(k: Kernel) -> Current:
    activity = k.current
    if not activity:
        refuse(k, layout.NO_CURRENT, 0.0)
    record = cast(Current, take(k, k.currents))
    record.next = k.spent_currents
    k.spent_currents = record
    record.id = activity.id
    record.interaction = activity.rule.name
    record.occupancy = activity.rule.occupancy
    record.source = activity.source.id
    record.decided = to_time(activity.decided)
    started = activity.start != UNSET
    record.start = to_time(activity.start) if started else float_of(MISSING)
    record.end = float_of(MISSING) if activity.outcome == OPEN else to_time(k.now)
    record.outcome = k.words[activity.outcome]
    record.applied = activity.applied
    record.duration = to_time(activity.due - activity.start) if started else 0.0
    return record
