"""The life of an interaction, from its start to its outcome."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import activation, indexes, ledger, rankings, waiting
from evsim.compiled.core.calls import (
    blamed,
    call,
    draw_span,
    pass_targets,
    still_holds,
    still_possible,
    to_ticks,
)
from evsim.compiled.core.matching import has_rule, is_a
from evsim.compiled.core.memory import after, links_of, node_of, push, push_records, sort_by_id
from evsim.compiled.core.particulars import particulars_of
from evsim.compiled.core.primitives import step_ended
from evsim.compiled.core.queue import END, post
from evsim.compiled.core.space import leave_cell
from evsim.compiled.core.streams import count_one, exponential_ticks
from evsim.compiled.core.tallies import is_target
from evsim.compiled.core.waiting import free
from evsim.compiled.layout import (
    NULL,
    OPEN,
    UNSET,
    AgentState,
    Family,
    Hook,
    Kernel,
    OpenRecord,
    Rule,
    Vector,
)
from evsim.engine.randomness import keys
from evsim.engine.time.ticks import HORIZON, to_time


def wait(k: Kernel, record: OpenRecord) -> None:
    waiting.join(k, record)
    rule = record.rule
    if rule.patience or rule.fixed_patience != UNSET:
        patience = span_of(k, record, NULL, rule.fixed_patience, rule.patience, layout.PATIENCE)
        if patience == UNSET:
            close(k, record, layout.CANCELLED)
        else:
            record.due = k.now + patience
            activation.review(k, record, record.due)


def expire(k: Kernel, record: OpenRecord) -> None:
    waiting.note_expired(k, record)
    close(k, record, layout.EXPIRED)


def span_of(
    k: Kernel, record: OpenRecord, target: AgentState, fixed: int, hook: Hook, what: int
) -> int:
    """A duration, a patience or a time to linger. UNSET if that fails."""
    if fixed == UNSET:
        return draw_span(k, hook, record, target, what)
    if fixed > HORIZON - k.now:
        fixed = to_ticks(k, to_time(fixed), what)
        blamed(k, record.rule, record.source, target)
    return fixed


def take_target(k: Kernel, rule: Rule, target: AgentState) -> None:
    if rule.holds:
        activation.cancel_decision(k, target)
        waiting.end_free_wait(k, target)
    if rule.interruptible and k.preempting:
        rankings.note(k, target)


def poisson_duration(k: Kernel, rule: Rule, source: AgentState) -> int:
    label = rule.duration_label
    stream = particulars_of(k, source).key + label + count_one(k, source, label) * keys.CALL
    ticks = exponential_ticks(keys.uniform(stream, 1), rule.fixed_duration)
    return ticks if ticks <= HORIZON - k.now else rule.fixed_duration


def start(k: Kernel, record: OpenRecord, target: AgentState) -> None:
    rule = record.rule
    resumes = record.resumes != UNSET
    rule.resumed += resumes
    given = pass_targets(k, record) if rule.many else target
    fixed = record.left if resumes else rule.fixed_duration
    if k.poisson and fixed != UNSET and not resumes:
        fixed = poisson_duration(k, rule, record.source)
    span = span_of(k, record, given, fixed, rule.duration, layout.DURATION)
    if span == UNSET:
        close(k, record, layout.CANCELLED)
        close_cut(k)
        return
    ledger.start_record(k, record, target)
    if target:
        take_target(k, rule, target)
    node = record.targets
    while node:
        take_target(k, rule, node.agent)
        node = after(record.targets, node)
    if rule.interruptible and k.preempting:
        rankings.note(k, record.source)
    record.due = k.now + span
    post(k, record.due, END, record.id, record)
    # The `abandon` of a wait that this has cut may interrupt it. To go on, it must have begun.
    if not rule.rejoins:
        close_cut(k)
    if rule.begin and record.outcome == OPEN and not resumes:
        if rule.step and rule.step.releases.size:
            release_kept(k, record.source, rule.step.releases)
        call(k, rule.begin, record, 0.0)
    if rule.rejoins:
        close_cut(k)
    if k.effects_at_start and record.outcome == OPEN and not record.applied:
        record.applied = True
        ledger.store(k, record)
        call(k, rule.effect, record, 0.0)


def finish(k: Kernel, record: OpenRecord) -> None:
    if not record.applied:
        if record.rule.prerequisite and not still_holds(k, record):
            close(k, record, layout.FAILED)
            return
        record.outcome = layout.DONE
        record.applied = True
        call(k, record.rule.effect, record, 0.0)
    close(k, record, layout.DONE)


def close(k: Kernel, record: OpenRecord, outcome: int) -> None:
    """Its rings of targets and newborns last until the event is over."""
    record.outcome = outcome
    if outcome != layout.DONE:
        abandon(k, record)
    ledger.close_record(k, record)
    if is_about_to_leave(k, record):  # Speed: the decision that it would be given is not needed.
        ledger.release(k, record.source)
    free(k, record.source, record)
    node = record.nodes
    while node:
        free(k, node.agent, record)
        node = after(record.nodes, node)
    while record.reservations:
        agent = record.reservations.agent
        ledger.drop_reservation(k, agent)
        free(k, agent, record)
    if record.target:
        let_go(k, record, record.target, record.released)
    node = record.targets
    while node:
        let_go(k, record, node.agent, node.released)
        node = after(record.targets, node)
    if record.rule.step and not (record.kept or record.rejoins):
        step_ended(k, record)


def is_about_to_leave(k: Kernel, record: OpenRecord) -> bool:
    """Whether its source has done its pathway's last step, and nobody else can want it."""
    source = record.source
    is_done = bool(record.rule.step) and record.outcome == layout.DONE
    if not is_done or source.claim != record or source.links or not source.place:
        return False
    place = source.place
    is_last = place.kind == layout.STEP and place.ways[0].kind == layout.LEAVE
    is_wanted = source.unannounced or k.families[source.family].target_of.size > 0
    return is_last and place.step == record.rule.step and not is_wanted


def let_go(k: Kernel, record: OpenRecord, target: AgentState, released: bool) -> None:
    keeps = record.rule.keeps and record.outcome == layout.DONE and not record.kept
    if keeps and record.source.alive and target.claim == record:
        hold = ledger.keep(k, record, target)
        if released:
            close(k, hold, layout.DONE)
    else:
        free(k, target, record)


def progress(k: Kernel, record: OpenRecord) -> float:
    """The share of its duration that is done."""
    done = 0 if record.start == UNSET else k.now - record.start
    if record.resumes != UNSET:
        whole = record.duration
        done += whole - record.left
    elif record.start != UNSET:
        whole = record.due - record.start
    else:
        return 0.0
    return done / whole if whole else 1.0


def abandon(k: Kernel, record: OpenRecord) -> None:
    if record.waiting:
        waiting.leave(k, record)
    elif record.start != UNSET:
        activation.note_dead(k)
    if record.rejoins and (record.source.alive or record.applied):
        rejoin(k, record)
    elif not record.applied:
        call(k, record.rule.abandon, record, progress(k, record))


def rejoin(k: Kernel, before: OpenRecord) -> None:
    """Open the record in which an interrupted interaction goes on."""
    record = ledger.reopen(k, before)
    first = before.resumes == UNSET
    record.first_decided = before.decided if first else before.first_decided
    record.first_start = before.start if first else before.first_start
    record.duration = before.due - before.start if first else before.duration
    record.left = record.duration if record.rule.restarts else before.due - k.now
    record.lingers_until = UNSET
    waiting.join(k, record)
    waiting.review_soon(k, record)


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
    if not claim or claim.kept or claim.rule.off_duty:
        return
    if claim.rule.queues and links_of(k, agent).reservation:
        waiting.unreserve(k, agent)
    elif claim.outcome == OPEN:
        claim.rejoins = claim.rule.rejoins and is_target(claim, agent)
        ledger.cut(k, claim, layout.INTERRUPTED)
        close_cut(k)
    elif agent == claim.source:
        claim.rejoins = False  # It has lost a target, and has yet to be closed.


def can_start_on(k: Kernel, record: OpenRecord, victim: AgentState) -> bool:
    on_duty = victim.alive and not links_of(k, victim).off
    return on_duty and still_possible(k, record, victim, False)


def interrupt_for(k: Kernel, record: OpenRecord, target: AgentState) -> None:
    if target:
        cut_claim(k, target)
    node = record.targets
    while node and record.outcome == OPEN:
        cut_claim(k, node.agent)
        node = after(record.targets, node)
    if record.outcome != OPEN:
        return
    has_row = has_rule(k, record.source, record.rule)
    node = record.targets
    while has_row and node and can_start_on(k, record, node.agent):
        node = after(record.targets, node)
    if node or not has_row or (target and not can_start_on(k, record, target)):
        close(k, record, layout.CANCELLED)
    else:
        start(k, record, target)


def remove_agent(k: Kernel, agent: AgentState) -> None:
    first = k.found.size
    links = links_of(k, agent)
    push_records(k, links.involved_in)
    if agent.claim and not links.reservation:
        push(k, k.found, agent.claim)
    if links.free_wait:
        push(k, k.found, links.free_wait)
    sort_by_id(k.found, first)
    family = k.families[agent.family]
    leave_cell(family, agent)
    if k.indexed:
        indexes.note(k, agent, -1, False)
    family.count -= 1
    k.removals += 1
    ledger.leave(k, agent)
    activation.cancel_decision(k, agent)
    while links_of(k, agent).waiters:
        waiting.drop_candidate(k, links_of(k, agent).waiters)
    if links_of(k, agent).reservation:
        waiting.unreserve(k, agent)
    i = first
    while i < k.found.size:
        record = cast(OpenRecord, k.found[i])
        if record.outcome == OPEN and not record.applied:
            is_over = record.kept or record.rule.off_duty
            ledger.cut(k, record, layout.DONE if is_over else layout.ABORTED)
        i += 1
    k.found.size = first
    close_cut(k)


def release_hold(k: Kernel, agent: AgentState) -> None:
    claim = agent.claim
    if claim and claim.target == agent:
        claim.released = True
        if claim.kept and claim.outcome == OPEN:
            close(k, claim, layout.DONE)
    elif claim:
        node = node_of(claim.targets, agent)
        if node:
            node.released = True


def release_kept(k: Kernel, agent: AgentState, families: Vector[Family]) -> None:
    """What its pathway's steps have kept of those families, or with none of any."""
    i = first = k.found.size
    push_records(k, links_of(k, agent).involved_in)
    while i < k.found.size:
        hold = cast(OpenRecord, k.found[i])
        if hold.kept and hold.rule.step:
            j = 0
            while families and j < families.size and not is_a(k, hold.target, families[j]):
                j += 1
            if not families or j < families.size:
                release_hold(k, hold.target)
        i += 1
    k.found.size = first
