"""The life of an interaction, and the loop that drives it."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import activation, ledger, policies, waiting
from evsim.compiled.core.activation import ask, is_live, move_to
from evsim.compiled.core.hooks import (
    blamed,
    call,
    draw_span,
    fits,
    hand_over,
    still_holds,
    to_ticks,
)
from evsim.compiled.core.memory import after, ask_host, give_back, links_of, unlink
from evsim.compiled.core.primitives import bits_of
from evsim.compiled.core.queue import END, OFFER, REVIEW, drop_first, first_event, post
from evsim.compiled.core.selection import choose
from evsim.compiled.core.waiting import free
from evsim.compiled.layout import (
    CANCELLED,
    DONE,
    MISSING,
    NEVER,
    NULL,
    OPEN,
    UNSET,
    Activity,
    Kernel,
    Member,
    Rule,
)
from evsim.engine.kernel.state import FREE, WAITING
from evsim.engine.time.clock import DEEP
from evsim.engine.time.ticks import HORIZON, to_time


def advance(k: Kernel, until: int, budget: int) -> int:
    """Go on towards the sample at `until`, for at most `budget` events."""
    while budget and not k.paused:
        budget -= 1
        tidy(k)
        event = first_event(k)
        tick = event.tick if event else NEVER
        is_end = tick != NEVER and event.rank == END
        process_first = k.process < tick or (k.process == tick and not is_end)
        if process_first:
            tick = k.process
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
            serve(k, subject)
        elif rank == REVIEW:
            review(k, subject)
        else:
            decide(k, subject)
    return layout.PAUSED


def tidy(k: Kernel) -> None:
    """Between events nobody holds what the last one closed."""
    while k.spent:
        activity = k.spent
        k.spent = activity.next
        give_back(k.activities, activity)
    while k.spent_currents:
        current = k.spent_currents
        k.spent_currents = current.next
        give_back(k.currents, current)
    if k.until_compaction < 0:
        activation.compact(k)


def decide(k: Kernel, agent: Member) -> None:
    agent.turn = UNSET
    agent.asked = agent.asked + 1 if agent.asked_at == k.now else 1
    agent.asked_at = k.now
    k.depth = agent.depth
    k.reading = True
    way = choose(k, agent)
    pick = policies.draw(k, agent, way) if k.picky else 2 * policies.one_of(k, k.tuples.size >> 1)
    k.reading = False
    rule = cast(Rule, k.tuples[pick] if k.tuples.size else NULL)
    if k.depth > DEEP and (agent.asked > 1 or agent.born == k.now):
        ask_host(k, layout.DEEP_EVENT, rule, agent, 0)
    if not rule:
        rest(k, agent)
        return
    target = cast(Member, k.tuples[pick + 1])
    activity = ledger.open_record(k, rule, agent)
    if way == WAITING:
        wait(k, activity)
        return
    if rule.many:
        ledger.form_team(k, activity, 0)
        target = cast(Member, NULL)
    if way == FREE:
        start(k, activity, target)
    elif rule.many:
        preempt_team(k, activity)
    else:
        preempt(k, activity, target)


def rest(k: Kernel, agent: Member) -> None:
    if bits_of(agent.idle) != MISSING and k.families[agent.family].active:
        delay = to_ticks(k, agent.idle, layout.IDLE)
        if not blamed(k, NULL, agent, NULL) and delay != UNSET:
            ask(k, agent, delay)


def preempt(k: Kernel, activity: Activity, target: Member) -> None:
    cut_claim(k, target)
    if activity.outcome == OPEN:
        if target.alive and fits(k, activity, target, False):
            start(k, activity, target)
        else:
            close(k, activity, CANCELLED)


def preempt_team(k: Kernel, activity: Activity) -> None:
    node = activity.team
    while node:
        cut_claim(k, node.agent)
        if activity.outcome != OPEN:  # Its team is gone too.
            return
        node = after(activity.team, node)
    node = activity.team
    while node and node.agent.alive and fits(k, activity, node.agent, False):
        node = after(activity.team, node)
    if node:
        close(k, activity, CANCELLED)
    else:
        start(k, activity, NULL)


def wait(k: Kernel, activity: Activity) -> None:
    waiting.join(k, activity)
    rule = activity.rule
    if rule.patience or rule.limit != UNSET:
        patience = span_of(k, activity, NULL, layout.PATIENCE)
        if patience != UNSET:
            activity.due = k.now + patience
            post(k, activity.due, REVIEW, activity.id, activity)


def span_of(k: Kernel, activity: Activity, target: Member, what: int) -> int:
    """A duration or a patience. If that fails, the activity is cancelled."""
    rule = activity.rule
    span = rule.span if what == layout.DURATION else rule.limit
    if span == UNSET:
        hook = rule.duration if what == layout.DURATION else rule.patience
        span = draw_span(k, hook, activity, target, what)
    elif span > HORIZON - k.now:
        span = to_ticks(k, to_time(span), what)
        blamed(k, rule, activity.source, target)
    if span == UNSET:
        close(k, activity, CANCELLED)
    return span


def serve(k: Kernel, agent: Member) -> None:
    if agent.fresh:
        agent.fresh = False
        waiting.enlist(k, agent)
    while links_of(k, agent).waiters and not agent.claim:
        activity = links_of(k, agent).waiters.activity
        if not fits(k, activity, agent, False):
            waiting.strike(k, links_of(k, agent).waiters)
        elif not activity.rule.many:
            waiting.stop_waiting(k, activity)
            start(k, activity, agent)
        else:
            waiting.reserve(k, activity, agent)
            if waiting.muster(k, activity):
                start(k, activity, NULL)


def review(k: Kernel, activity: Activity) -> None:
    if activity.candidates < activity.rule.least:
        close(k, activity, CANCELLED)
    elif activity.reserved and waiting.muster(k, activity):
        start(k, activity, NULL)
    elif activity.due != UNSET and activity.due <= k.now:
        waiting.bar(k, activity)
        close(k, activity, layout.EXPIRED)


def start(k: Kernel, activity: Activity, target: Member) -> None:
    rule = activity.rule
    span = span_of(k, activity, hand_over(k, activity) if rule.many else target, layout.DURATION)
    if span == UNSET:
        return
    ledger.start_record(k, activity, target)
    if target and rule.holds:
        activation.withdraw(k, target)
    node = activity.team
    while node and rule.holds:
        activation.withdraw(k, node.agent)
        node = after(activity.team, node)
    activity.due = k.now + span
    post(k, activity.due, END, activity.id, activity)
    call(k, rule.begin, activity, 0.0)
    if k.effects_at_start and activity.outcome == OPEN:
        activity.applied = True
        ledger.record(k, activity)
        call(k, rule.effect, activity, 0.0)


def finish(k: Kernel, activity: Activity) -> None:
    if not activity.applied:
        if not still_holds(k, activity):
            close(k, activity, layout.FAILED)
            return
        activity.outcome = DONE
        activity.applied = True
        call(k, activity.rule.effect, activity, 0.0)
    close(k, activity, DONE)


def close(k: Kernel, activity: Activity, outcome: int) -> None:
    source = activity.source
    target = activity.target
    activity.outcome = outcome
    if outcome != DONE:
        abandon(k, activity)
    ledger.close_record(k, activity)
    free(k, source, activity)
    while activity.nodes:
        free(k, activity.nodes.agent, activity)
        activity.nodes = unlink(k, activity.nodes, activity.nodes)
    if target:
        let_go(k, activity, target, activity.released)
    while activity.team:
        let_go(k, activity, activity.team.agent, activity.team.released)
        activity.team = unlink(k, activity.team, activity.team)


def let_go(k: Kernel, activity: Activity, target: Member, released: bool) -> None:
    keeps = activity.rule.keeps and activity.outcome == DONE and not activity.kept
    if keeps and activity.source.alive and target.claim == activity:
        hold = ledger.keep(k, activity, target)
        if released:
            close(k, hold, DONE)
    else:
        free(k, target, activity)


def abandon(k: Kernel, activity: Activity) -> None:
    progress = 0.0
    if activity.waiting:
        waiting.stop_waiting(k, activity)
    elif activity.start != UNSET:
        length = activity.due - activity.start
        progress = (k.now - activity.start) / length if length else 1.0
        activation.note_dead(k)
    if not activity.applied:
        call(k, activity.rule.abandon, activity, progress)


def cut(k: Kernel, activity: Activity, outcome: int) -> None:
    activity.outcome = CANCELLED if activity.start == UNSET else outcome
    if k.cut_first:
        k.cut_last.next = activity
    else:
        k.cut_first = activity
    k.cut_last = activity


def close_cut(k: Kernel) -> None:
    if not k.closing:
        k.closing = True
        while k.cut_first:
            activity = k.cut_first
            k.cut_first = activity.next
            close(k, activity, activity.outcome)
        k.closing = False


def cut_claim(k: Kernel, agent: Member) -> None:
    claim = agent.claim
    if claim and claim.outcome == OPEN and not claim.kept:
        cut(k, claim, layout.INTERRUPTED)
        close_cut(k)
