"""The loop that takes the events in order, and what it does with a decision and with a timer."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import (
    activation,
    kernel,
    ledger,
    pathways,
    policies,
    queueing,
    rates,
    serving,
    trees,
    waiting,
    watchers,
)
from evsim.compiled.core.activation import ask, is_live, move_to, round_up
from evsim.compiled.core.arrivals import arrive, later
from evsim.compiled.core.calls import blamed, run_hook, to_ticks
from evsim.compiled.core.memory import ask_host, clear, give_back, links_of, own_links, push
from evsim.compiled.core.primitives import bits_of
from evsim.compiled.core.queue import DECISION, END, drop_first, first_event, is_offer
from evsim.compiled.core.selection import choose
from evsim.compiled.core.streams import count_one, exponential_ticks, start_call
from evsim.compiled.core.timers import ARGUMENTS_AT, free_timer, set_at
from evsim.compiled.layout import (
    NEVER,
    NULL,
    OPEN,
    UNSET,
    AgentState,
    Call,
    Kernel,
    OpenRecord,
    Rule,
    Timer,
)
from evsim.engine.kernel.state import FREE, WAITING
from evsim.engine.randomness.keys import CHOICE, IDLE, uniform
from evsim.engine.time.clock import DEEP
from evsim.engine.time.ticks import HORIZON


def advance(k: Kernel, until: int, budget: int) -> int:
    """Go on towards the sample at `until`, for at most `budget` events."""
    while budget and not k.paused:
        budget -= 1
        free_closed(k)
        event = first_event(k)
        tick = event.tick if event else NEVER
        next_try = k.now if k.stale else k.next_try
        timer = k.timers.first
        is_ours = bool(timer) and trees.is_before(timer, k.process_tick, k.process_order, 0, 0)
        process = max(round_up(k, timer.a), k.soonest) if is_ours else k.process
        # At one tick come the ends, the sample, the processes, the tries and the other events.
        other = min(until, process, next_try)
        if tick > other or (tick == other and not (event and event.rank == END)):
            if other >= k.alarm:
                return layout.ALARM
            move_to(k, other)
            if other == until:
                return layout.REACHED
            if other != process:
                rates.run(k)
            elif is_ours:
                fire(k, timer.subject)
            else:
                return layout.PROCESS_DUE
            continue
        if tick >= k.alarm:
            return layout.ALARM
        move_to(k, tick)
        live = is_live(k, event)
        rank = event.rank
        subject = event.subject
        drop_first(k, event)
        if not live:
            continue
        if rank == END:
            kernel.finish(k, subject)
        elif rank >= DECISION:
            decide(k, subject)
        elif is_offer(rank):
            offer(k, subject)
        else:
            review(k, subject)
    return layout.PAUSED


def next_due(k: Kernel) -> int:
    """The tick of the first live event, try or timer."""
    event = first_event(k)
    while event and not is_live(k, event):
        drop_first(k, event)
        event = first_event(k)
    tick = min(event.tick if event else NEVER, k.now if k.stale else k.next_try)
    return min(tick, k.timers.first.a if k.timers.first else NEVER)


def free_closed(k: Kernel) -> None:
    """Between events nobody holds what the last one closed."""
    while k.closed:
        record = k.closed
        k.closed = record.next
        clear(k, record.nodes)
        clear(k, record.targets)
        record.nodes = record.targets = NULL
        if not record.passed_on:
            while record:
                give_back(record.rule.records, record)
                record = cast(OpenRecord, NULL) if record.resumes == UNSET else record.earlier
    while k.used_currents:
        current = k.used_currents
        k.used_currents = current.next
        give_back(k.currents, current)
    if k.until_compaction < 0:
        activation.compact(k)


def fire(k: Kernel, timer: Timer) -> None:
    if timer.kind == layout.FAILURE:
        ask_host(k, layout.HAND_BACK, timer, 0, 0)
        return
    tick = timer.entry.a
    trees.discard(timer.entry)
    k.firing = timer
    k.lag = k.now - tick
    k.depth = timer.depth
    if k.depth > DEEP:
        ask_host(k, layout.DEEP_TIMER, timer, 0, 0)
    made = k.made
    stream = timer.stream
    k.stream = stream.key if stream else timer.key
    k.drawn = stream.drawn if stream else 0
    if stream:
        k.made = stream.made
    if timer.kind == layout.CALL:
        if timer.period:
            set_at(k, timer, later(tick, timer.period))
        arguments = cast(AgentState, cast(int, timer) + ARGUMENTS_AT)
        run_hook(k, cast(Call, timer.subject).hook, arguments, NULL, 0.0)
        if k.fault:
            ask_host(k, layout.BLAME_TIMER, timer, 0, 0)
            k.fault = 0
    elif timer.kind == layout.ARRIVAL:
        set_at(k, timer, arrive(k, timer.subject))
    else:
        watchers.review_clocks(k, timer.subject)
    k.made = made
    made.size = k.lag = 0
    k.firing = NULL
    if stream:
        stream.drawn = k.drawn
    if not timer.entry.listed:
        free_timer(k, timer)
    elif timer.entry.a == NEVER:
        ask_host(k, layout.HAND_BACK, timer, 0, 0)


def offer(k: Kernel, agent: AgentState) -> None:
    if k.families[agent.family].queued_for.size:
        queueing.offer(k, agent)
    else:
        waiting.show_to_waiters(k, agent)
        serving.serve(k, agent, NEVER, 0)
    kernel.close_cut(k)


def review(k: Kernel, wait: OpenRecord) -> None:
    if wait.rule.queues:
        queueing.review(k, wait)
    else:
        serving.review(k, wait)
    kernel.close_cut(k)


def decide(k: Kernel, agent: AgentState) -> None:
    agent.next_decision = UNSET
    agent.asked = agent.asked + 1 if agent.asked_at == k.now else 1
    agent.asked_at = k.now
    k.depth = agent.depth
    family = agent.family
    if k.families[family].route:
        pathways.go_on(k, agent)
        if agent.alive and agent.family != family:  # It has been asked again, as what it now is.
            if k.depth > DEEP:
                ask_host(k, layout.DEEP_CHANGE, family, agent.family, 0)
            return
        activation.cancel_decision(k, agent)  # If it was woken, this is that decision.
        if agent.claim or not agent.alive:
            return
    k.reading = True
    agent.decisions += 1
    start_call(k, agent, CHOICE, agent.decisions)
    way = choose(k, agent)
    if k.uses_policy:
        pick = policies.draw(k, agent, way)
    else:
        pick = 2 * policies.one_of(k, k.tuples.size >> 1)
    k.reading = False
    rule = cast(Rule, k.tuples[pick] if k.tuples.size else NULL)
    if k.depth > DEEP and (agent.asked > 1 or agent.born == k.now):
        ask_host(k, layout.DEEP_EVENT, rule, agent, 0)
    if not rule:
        rest(k, agent)
        return
    free_wait = links_of(k, agent).free_wait
    if free_wait and free_wait.rule == rule:
        go_on(k, free_wait)
        return
    waiting.end_free_wait(k, agent)
    begin(k, ledger.open_record(k, rule, agent), way, k.tuples[pick + 1])
    kernel.close_cut(k)


def go_on(k: Kernel, record: OpenRecord) -> None:
    k.found.size = i = 0
    while i < k.tuples.size:
        if k.tuples[i] == record.rule:
            push(k, k.found, k.tuples[i + 1])
        i += 2
    if not waiting.go_on(k, record, 0):
        rest(k, record.source)


def begin(k: Kernel, record: OpenRecord, way: int, target: AgentState) -> None:
    rule = record.rule
    if rule.queues:
        queueing.enter(k, record, way, cast(int, target))
        return
    if way == WAITING:
        kernel.wait(k, record)
        return
    if rule.many:
        ledger.take_targets(k, record, 0)
        target = cast(AgentState, NULL)
    if way == FREE:
        kernel.start(k, record, target)
    else:
        kernel.interrupt_for(k, record, target)


def join_if_nobody(k: Kernel, agent: AgentState) -> None:
    options = k.families[agent.family].options
    i = 0
    while i < options.size:
        rule = options[i].rule
        if rule.keeps_place and waiting.lacks_members(k, rule, agent):
            record = ledger.open_record(k, rule, agent)
            kernel.wait(k, record)
            if record.outcome == OPEN:
                ledger.release(k, agent)
                own_links(k, agent).free_wait = record
            return
        i += 1


def rest(k: Kernel, agent: AgentState) -> None:
    if not links_of(k, agent).free_wait:
        join_if_nobody(k, agent)
    if bits_of(agent.idle) != layout.MISSING and agent.alive and k.families[agent.family].active:
        delay = to_ticks(k, agent.idle, layout.IDLE)
        if not blamed(k, NULL, agent, NULL) and delay != UNSET:
            if k.poisson and delay:
                draw = uniform(agent.key + IDLE, count_one(k, agent, IDLE))
                delay = min(exponential_ticks(draw, delay), HORIZON + 1 - k.now)
            ask(k, agent, delay)
