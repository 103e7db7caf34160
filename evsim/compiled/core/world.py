"""The world's methods, for compiled models and for Python alike."""

from math import atan2, ceil, cos, inf, sin
from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import (
    activation,
    duty,
    indexes,
    kernel,
    ledger,
    rankings,
    space,
    timers,
    waiting,
)
from evsim.compiled.core.calls import still_possible, ticks_in
from evsim.compiled.core.members import tidy
from evsim.compiled.core.memory import allocate, ask_host, links_of, push, refuse, take
from evsim.compiled.core.particulars import bare_bytes, particulars_in
from evsim.compiled.core.primitives import bits_of, copy_bytes, float_of, peek, poke
from evsim.compiled.core.streams import new_key, next_double
from evsim.compiled.kinds import code_of
from evsim.compiled.layout import NULL, OPEN, UNSET, AgentState, Current, Family, Kernel, OpenRecord
from evsim.engine.randomness.keys import word
from evsim.engine.time.ticks import HORIZON, LAST_TIME, to_time
from evsim.space.geometry import centre

NO_TEXT = code_of("")
LARGEST_VALUE = 1e100  # That can be observed.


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


def meet(k: Kernel, agent: AgentState) -> None:
    """Tell the schedule of a new member of a family."""
    if k.has_own_timers or (k.by_family and not k.families[agent.family].is_ranked):
        ask_host(k, layout.MEET, agent, agent.family, 0)


def admit(k: Kernel, index: int, x: float, y: float, key: int) -> AgentState:
    family = k.families[index]
    agent = cast(AgentState, take(k, family.pool))
    copy_bytes(agent, family.template, bare_bytes(family))
    own = particulars_in(k, family, cast(int, agent))
    own.key = key
    own.born = k.now
    own.counts = own.place = NULL
    enter(k, family, agent, x, y)
    return agent


def enter(k: Kernel, family: Family, agent: AgentState, x: float, y: float) -> None:
    agent.id = k.spawned
    k.spawned += 1
    agent.x = x
    agent.y = y
    agent.since = k.now
    push(k, family.members, agent)
    family.count += 1
    space.enter_cell(family, agent)
    if k.indexed:
        indexes.note(k, agent, 1, False)
    rankings.note(k, agent)
    meet(k, agent)
    parent = k.current
    if parent and not (parent.applied and parent.outcome == OPEN):
        parent = cast(OpenRecord, NULL)
    ledger.enter(k, agent, parent)
    waiting.announce(k, agent)
    if not parent:
        activation.ask(k, agent, 0)


def tile(k: Kernel, index: int, keys: int) -> None:
    family = k.families[index]
    is_bare = not (family.decides or family.tiling_start)
    if is_bare:
        size = ceil(k.width) * ceil(k.height) * bare_bytes(family)
        family.tiling_start = allocate(k, size)
        family.tiling_end = family.tiling_start + size
        family.tiling_keys = keys
        family.tiled_at = k.now
    row = made = 0
    while row < k.height:
        column = 0
        while column < k.width:
            x = centre(column, k.width)
            y = centre(row, k.height)
            if is_bare:
                agent = cast(AgentState, family.tiling_start + made * bare_bytes(family))
                copy_bytes(agent, family.template, bare_bytes(family))
                enter(k, family, agent, x, y)
            else:
                admit(k, index, x, y, word(keys, made + 1))
            made += 1
            column += 1
        row += 1


def remove(k: Kernel, agent: AgentState) -> None:
    check_writable(k)
    if agent.alive:
        kernel.remove_agent(k, agent)


def interrupt(k: Kernel, agent: AgentState) -> None:
    check_writable(k)
    if agent.alive:
        kernel.cut_claim(k, agent)


def release(k: Kernel, agent: AgentState) -> None:
    check_writable(k)
    kernel.release_hold(k, agent)


def announce(k: Kernel, agent: AgentState) -> None:
    """Show the agent to the waiters, now or when it comes free."""
    if agent.claim:
        agent.unannounced = True
        if links_of(k, agent).reservation and waiting.wanted(k, agent):
            waiting.unreserve(k, agent)  # It may now fit an earlier waiter.
        else:
            duty.show_to_queues(k, agent)
    elif agent.alive:
        waiting.announce(k, agent)


def wake(k: Kernel, agent: AgentState) -> None:
    check_writable(k)
    announce(k, agent)
    claim = agent.claim
    if claim and claim.rule.queues and claim.waiting:
        waiting.review_soon(k, claim)
    elif not claim and agent.alive:
        activation.ask(k, agent, 0)


def check_reason(k: Kernel, reason: int) -> None:
    if reason == NO_TEXT:
        ask_host(k, layout.NEW_REASON, reason, 0, 0)
    check_writable(k)


def off_duty(k: Kernel, agent: AgentState, reason: int, interrupt: bool) -> None:
    check_reason(k, reason)
    if agent.alive:
        duty.go_off(k, agent, reason, interrupt)


def on_duty(k: Kernel, agent: AgentState, reason: int) -> None:
    check_reason(k, reason)
    duty.come_on(k, agent, reason)


def is_on_duty(k: Kernel, agent: AgentState) -> bool:
    return agent.alive and not links_of(k, agent).off


def would_fit(k: Kernel, wait: OpenRecord, target: AgentState) -> bool:
    return still_possible(k, wait, target, False)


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
    return find(k, index, centre, within)


def gather_in(
    k: Kernel, index: int, centre: AgentState, kind: int, distance: float, angle: float
) -> int:
    """The same for a shape."""
    if not 0.0 <= distance < inf:
        refuse(k, layout.BAD_REACH, distance)
    space.need_space(k)
    shape = k.regions[0]
    shape.kind = kind
    shape.distance = distance
    shape.angle = angle
    return find(k, index, centre, layout.FIRST_REGION)


def gather_linked(k: Kernel, index: int, centre: AgentState, site: int) -> int:
    """The same for the `Links` that compiled code names at a site."""
    return find(k, index, centre, layout.FIRST_REGION - cast(int, k.hook.unit.calls[site]))


def find(k: Kernel, index: int, centre: AgentState, within: float) -> int:
    first = space.search(k, k.families[index], centre, within)
    size = k.found.size - first
    k.found.size = first
    return size


def read_field(k: Kernel, index: int, offset: int, out: int) -> None:
    """Copy one word from each of a class's own living members."""
    tidy(k, k.families[index])
    members = k.families[index].members
    i = 0
    while i < members.size:
        if members[i].alive:
            poke(out, 0, peek(members[i], offset))
            if k.changing and peek(out, 0) == layout.ABSENT:
                poke(out, 0, peek(members[i].role.defaults, offset))
            out += 8
        i += 1


def tick_for(k: Kernel, time: float, is_delay: bool) -> int:
    """When a timer is due. UNSET for a time that is to be refused."""
    nominal = k.now - k.lag
    if not 0.0 <= time <= LAST_TIME:
        return UNSET
    ticks = ticks_in(time, int(time > 0))
    if is_delay:
        return nominal + ticks if ticks <= HORIZON - nominal else UNSET
    # Late in a long run a float is coarser than a tick, and now may not survive the trip.
    if time == to_time(nominal):
        return nominal
    if time == to_time(k.now):
        return k.now
    return ticks if ticks >= nominal else UNSET


def set_timer(k: Kernel, site: int, time: float, is_delay: bool) -> None:
    """Python sets it, unless its function has been compiled."""
    check_writable(k)
    unit = k.hook.unit
    call = unit.calls[site]
    tick = tick_for(k, time, is_delay) if call else UNSET
    if tick == UNSET:
        ask_host(k, layout.SET_TIMER, site, bits_of(time), unit.number)
        return
    timer = timers.new_timer(k, layout.CALL, call)
    timer.key = new_key(k, call.hook.label)
    copy_bytes(cast(int, timer) + timers.ARGUMENTS_AT, unit.arguments, 8 * call.count)
    timers.set_at(k, timer, tick)


def observe(k: Kernel, site: int, name: int, value: float) -> None:
    """Python takes the first value of each name, and any that is to be refused."""
    check_writable(k)
    i = 0
    while i < k.observed.size and -LARGEST_VALUE <= value <= LARGEST_VALUE:
        if k.observed[i].name == name:
            push(k, k.observed[i].values, bits_of(value))
            k.observations += 1
            return
        i += 1
    ask_host(k, layout.OBSERVE, site, 0, k.hook.unit.number)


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
    shown.resumes = layout.MISSING
    if record.resumes != UNSET:
        shown.resumes = record.resumes
        shown.decided = to_time(record.first_decided)
        shown.start = to_time(record.first_start)
        shown.duration = to_time(record.duration)
    return shown
