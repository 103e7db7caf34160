"""The life of an interaction, and the loop that drives it."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import activation, ledger, policies, waiting
from evsim.compiled.core.activation import ask, is_live, move_to
from evsim.compiled.core.calls import (
    blamed,
    call,
    draw_span,
    pass_targets,
    still_holds,
    still_possible,
    to_ticks,
)
from evsim.compiled.core.memory import after, ask_host, give_back, links_of, own_links, push, unlink
from evsim.compiled.core.primitives import bits_of
from evsim.compiled.core.queue import END, OFFER, REVIEW, drop_first, first_event, post
from evsim.compiled.core.selection import choose
from evsim.compiled.core.streams import start_call
from evsim.compiled.core.waiting import free
from evsim.compiled.layout import NULL, OPEN, UNSET, AgentState, Kernel, OpenRecord, Rule
from evsim.engine.kernel.state import FREE, WAITING
from evsim.engine.randomness.keys import CHOICE
from evsim.engine.time.clock import DEEP
from evsim.engine.time.ticks import HORIZON, to_time


def advance(k: Kernel, until: int, budget: int) -> int:
    """Go on towards the sample at `until`, for at most `budget` events."""
    while budget and not k.paused:
        budget -= 1
        free_closed(k)
        event = first_event(k)
        tick = event.tick if event else layout.NEVER
        is_end = tick != layout.NEVER and event.rank == END
        process_first = k.process < tick or (k.process == tick and not is_end)
        if process_first:
            tick = k.process
        if tick >= k.alarm and until >= k.alarm:
            return layout.ALARM
        if tick > until or (tick == until and (process_first or not is_end)):
            move_to(k, until)
            return layout.REACHED
        move_to(k, tick)
        if process_first:
            return layout.PROCESS_DUE
        live = is_live(k, event)
        rank = event.rank
        subject = event.subject
        drop_first(k, event)
        if not live:
            continue
        if rank == END:
            finish(k, subject)
        elif rank == OFFER:
            offer(k, subject)
        elif rank == REVIEW:
            review(k, subject)
        else:
            decide(k, subject)
    return layout.PAUSED


def next_due(k: Kernel) -> int:
    """The tick of the first live event."""
    event = first_event(k)
    while event and not is_live(k, event):
        drop_first(k, event)
        event = first_event(k)
    return event.tick if event else layout.NEVER


def free_closed(k: Kernel) -> None:
    """Between events nobody holds what the last one closed."""
    while k.closed:
        record = k.closed
        k.closed = record.next
        give_back(k.records, record)
    while k.used_currents:
        current = k.used_currents
        k.used_currents = current.next
        give_back(k.currents, current)
    if k.until_compaction < 0:
        activation.compact(k)


def decide(k: Kernel, agent: AgentState) -> None:
    agent.next_decision = UNSET
    agent.asked = agent.asked + 1 if agent.asked_at == k.now else 1
    agent.asked_at = k.now
    k.depth = agent.depth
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
    close_cut(k)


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
    if way == WAITING:
        wait(k, record)
        return
    if rule.many:
        ledger.take_targets(k, record, 0)
        target = cast(AgentState, NULL)
    if way == FREE:
        start(k, record, target)
    elif rule.many:
        preempt_many(k, record)
    else:
        preempt(k, record, target)


def join_if_nobody(k: Kernel, agent: AgentState) -> None:
    options = k.families[agent.family].options
    i = 0
    while i < options.size:
        rule = options[i].rule
        if rule.keeps_place and waiting.lacks_members(k, rule, agent):
            record = ledger.open_record(k, rule, agent)
            wait(k, record)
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
            ask(k, agent, delay)


def preempt(k: Kernel, record: OpenRecord, target: AgentState) -> None:
    cut_claim(k, target)
    if record.outcome == OPEN:
        if target.alive and still_possible(k, record, target, False):
            start(k, record, target)
        else:
            close(k, record, layout.CANCELLED)


def preempt_many(k: Kernel, record: OpenRecord) -> None:
    node = record.targets
    while node:
        cut_claim(k, node.agent)
        if record.outcome != OPEN:  # Its targets are gone too.
            return
        node = after(record.targets, node)
    node = record.targets
    while node and node.agent.alive and still_possible(k, record, node.agent, False):
        node = after(record.targets, node)
    if node:
        close(k, record, layout.CANCELLED)
    else:
        start(k, record, NULL)


def wait(k: Kernel, record: OpenRecord) -> None:
    waiting.join(k, record)
    rule = record.rule
    if rule.patience or rule.fixed_patience != UNSET:
        patience = span_of(k, record, NULL, layout.PATIENCE)
        if patience != UNSET:
            record.due = k.now + patience
            post(k, record.due, REVIEW, record.id, record)


def span_of(k: Kernel, record: OpenRecord, target: AgentState, what: int) -> int:
    """A duration or a patience. If that fails, the record is cancelled."""
    rule = record.rule
    span = rule.fixed_duration if what == layout.DURATION else rule.fixed_patience
    if span == UNSET:
        hook = rule.duration if what == layout.DURATION else rule.patience
        span = draw_span(k, hook, record, target, what)
    elif span > HORIZON - k.now:
        span = to_ticks(k, to_time(span), what)
        blamed(k, rule, record.source, target)
    if span == UNSET:
        close(k, record, layout.CANCELLED)
    return span


def offer(k: Kernel, agent: AgentState) -> None:
    if agent.unannounced and not (agent.claim and agent.claim.start == UNSET):
        agent.unannounced = False
        waiting.show_to_waiters(k, agent)
    share(k, agent)
    while links_of(k, agent).waiters and not agent.claim:
        record = links_of(k, agent).waiters.record
        if not still_possible(k, record, agent, False):
            waiting.drop_candidate(k, links_of(k, agent).waiters)
        elif not record.rule.many:
            waiting.leave(k, record)
            start(k, record, agent)
        else:
            waiting.reserve(k, record, agent)
            if waiting.stop_if_enough(k, record):
                start(k, record, NULL)
    close_cut(k)


def share(k: Kernel, agent: AgentState) -> None:
    place = waiting.first_that_shares(k, agent)
    while place:
        record = place.record
        if record.rule.many:
            if waiting.stop_to_share(k, record):
                start(k, record, NULL)
        elif still_possible(k, record, agent, False):
            waiting.leave(k, record)
            start(k, record, agent)
        else:
            waiting.drop_candidate(k, place)
        place = waiting.first_that_shares(k, agent)


def review(k: Kernel, record: OpenRecord) -> None:
    too_few = record.candidates < record.rule.least
    if too_few and not record.rule.keeps_place:
        close(k, record, layout.CANCELLED)
    elif record.reserved and waiting.stop_if_enough(k, record):
        start(k, record, NULL)
    elif record.due != UNSET and record.due <= k.now:
        waiting.note_expired(k, record)
        close(k, record, layout.EXPIRED)
    elif too_few and record.source.claim == record:
        waiting.set_free(k, record)
    close_cut(k)


def start(k: Kernel, record: OpenRecord, target: AgentState) -> None:
    rule = record.rule
    span = span_of(k, record, pass_targets(k, record) if rule.many else target, layout.DURATION)
    if span == UNSET:
        close_cut(k)
        return
    ledger.start_record(k, record, target)
    if target and rule.holds:
        activation.cancel_decision(k, target)
        waiting.end_free_wait(k, target)
    node = record.targets
    while node and rule.holds:
        activation.cancel_decision(k, node.agent)
        waiting.end_free_wait(k, node.agent)
        node = after(record.targets, node)
    record.due = k.now + span
    post(k, record.due, END, record.id, record)
    close_cut(k)
    if record.outcome == OPEN:
        call(k, rule.begin, record, 0.0)
    if k.effects_at_start and record.outcome == OPEN:
        record.applied = True
        ledger.store(k, record)
        call(k, rule.effect, record, 0.0)


def finish(k: Kernel, record: OpenRecord) -> None:
    if not record.applied:
        if not still_holds(k, record):
            close(k, record, layout.FAILED)
            return
        record.outcome = layout.DONE
        record.applied = True
        call(k, record.rule.effect, record, 0.0)
    close(k, record, layout.DONE)


def close(k: Kernel, record: OpenRecord, outcome: int) -> None:
    source = record.source
    target = record.target
    record.outcome = outcome
    if outcome != layout.DONE:
        abandon(k, record)
    ledger.close_record(k, record)
    free(k, source, record)
    while record.nodes:
        free(k, record.nodes.agent, record)
        record.nodes = unlink(k, record.nodes, record.nodes)
    if target:
        let_go(k, record, target, record.released)
    while record.targets:
        let_go(k, record, record.targets.agent, record.targets.released)
        record.targets = unlink(k, record.targets, record.targets)


def let_go(k: Kernel, record: OpenRecord, target: AgentState, released: bool) -> None:
    keeps = record.rule.keeps and record.outcome == layout.DONE and not record.kept
    if keeps and record.source.alive and target.claim == record:
        hold = ledger.keep(k, record, target)
        if released:
            close(k, hold, layout.DONE)
    else:
        free(k, target, record)


def abandon(k: Kernel, record: OpenRecord) -> None:
    progress = 0.0
    if record.waiting:
        waiting.leave(k, record)
    elif record.start != UNSET:
        length = record.due - record.start
        progress = (k.now - record.start) / length if length else 1.0
        activation.note_dead(k)
    if not record.applied:
        call(k, record.rule.abandon, record, progress)


def close_cut(k: Kernel) -> None:
    if k.cut_first and not k.closing:
        k.closing = True
        while k.cut_first:
            record = k.cut_first
            k.cut_first = record.next
            close(k, record, record.outcome)
        k.closing = False


def cut_claim(k: Kernel, agent: AgentState) -> None:
    claim = agent.claim if agent.claim else links_of(k, agent).free_wait
    if claim and claim.outcome == OPEN and not claim.kept:
        ledger.cut(k, claim, layout.INTERRUPTED)
        close_cut(k)
