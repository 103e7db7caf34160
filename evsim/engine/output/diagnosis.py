"""Warnings about rows that did not work as they were meant to, in a run that ended normally."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from evsim.engine.kernel.activation import OFFER, PATIENCE, RATE
from evsim.engine.kernel.state import AgentState, OpenRecord, Rule
from evsim.engine.kernel.totals import RowTotals
from evsim.engine.processes.updates import updates
from evsim.engine.tracing.fitting import would_fit
from evsim.engine.tracing.places import lacking, overlap
from evsim.model.interaction import PARALLEL
from evsim.model.row import INTERRUPT

MOST_PAIRS = 500  # Of one row's waiters and free targets, that are tested at the end of a run.
STARVED_SHARE = 0.9
ENOUGH_DECISIONS = 30


def starvation(rules: Mapping[Rule, RowTotals]) -> Iterator[tuple[object, str]]:
    """A subject and a warning for each row that is nearly always blocked."""
    for rule, totals in rules.items():
        starved, chances = totals.starved, totals.starved + totals.served
        if starved < ENOUGH_DECISIONS or starved < STARVED_SHARE * chances:
            continue
        advice = (
            "Use when_busy=QUEUE to wait for the service, WAIT to wait for the targets in sight, "
            "or INTERRUPT to cut their work short."
        )
        if rule.places is not None:
            advice = "Use when_busy=QUEUE, which reserves its targets as they come free."
        if rule.occupancy == PARALLEL:
            advice = f"This engine holds even the targets of PARALLEL interactions. {advice}"
        elif rule.when_busy is INTERRUPT:
            advice = "INTERRUPT cuts only interruptible claims. Mark more so, or use QUEUE or WAIT."
        warning = (
            f"The row {rule.row} is starved: at {starved:,} of the {chances:,} decisions where it "
            f"was possible ({starved / chances:.1%}), it was blocked only because every target "
            f"was busy. {advice}"
        )
        yield rule, warning


def overlooked(kernel: Any) -> Iterator[tuple[object, str]]:
    """The same for each QUEUE row whose waiters have stood beside a free target that fitted."""
    for rule in kernel.matrix.rules:
        if rule.queue is None or not rule.selective:
            continue
        count, pair = kernel.ledger.row_totals(rule).overlooked, _overlooked_now(kernel, rule)
        if count or pair:
            when = [f"a newcomer found that {count:,} time{'s' * (count > 1)}"] if count else []
            if pair:
                when.append(f"at the end, {pair[0].source.agent!r} stands beside {pair[1].agent!r}")
            warning = (
                f"The row {rule.row} has left waiters beside a free target that fitted them, so "
                f"its waits are too long: {', and '.join(when)}. Nothing tests a pair when its "
                "prerequisite or a position changes. After such a change, call world.wake on the "
                "waiter or on the target."
            )
            yield ("overlooked", rule.index), warning


def _overlooked_now(kernel: Any, rule: Rule) -> tuple[OpenRecord, AgentState] | None:
    # A policy cannot be asked, and some rows leave targets free until they have enough.
    if rule.narrows or (rule.many and not (rule.holds and rule.row.reserve)):
        return None
    if not kernel.ledger.row_totals(rule).waiting:
        return None
    for family in rule.families:
        members = kernel.population.members(kernel.matrix.family(family))
        free = (a for a in members if (a.claim if rule.holds else a.off) is None)
        pairs = (
            (wait, agent)
            for agent in free
            for wait in kernel.ledger.waiters(rule)
            if wait.decided < kernel.clock.tick
        )
        for wait, agent in islice(pairs, MOST_PAIRS):
            if family in lacking(rule, wait.reserved or ()) and would_fit(kernel, wait, agent):
                return None if _may_be_seen_to(kernel) else (wait, agent)
    return None


def _may_be_seen_to(kernel: Any) -> bool:
    """A run stops before the timers and the offers of its last instant."""
    now, soonest = kernel.clock.tick, kernel.clock.soonest
    for tick, phase, _, subject in kernel.activation.pending():
        if phase in (OFFER, PATIENCE) and tick <= soonest:
            return True
        if phase < RATE and tick <= now and getattr(subject, "function", None) is not updates:
            return True
    return False


def needless_preemption(kernel: Any) -> Iterator[tuple[object, str]]:
    """The same for each row that is to pre-empt, has waited, and never can."""
    rules = [rule for rule in kernel.matrix.rules if rule.hooks.listed and not rule.instant]
    for rule in rules:
        if not (rule.row.preempts and rule.holds and _has_waited(kernel, rule)):
            continue
        others = [other for other in rules if _holds_targets_of(other, rule, kernel)]
        lesser = [other for other in others if _may_be_less_urgent(other.row, rule.row)]
        if any(other.interruptible for other in lesser):
            continue
        others = [other for other in others if other is not rule]
        if names := " or ".join(dict.fromkeys(other.name for other in lesser)):
            why = "nothing less urgent is interruptible"
            cure = f"Set interruptible=True on {names}, with after_interrupt=RESUME to go on later"
        else:
            why = "nothing that holds its targets is less urgent"
            cure = f"Give it an urgency above {rule.row.urgency:g}" if others else ""
            cure = cure or "Make its urgency a function of the source"
            if not any(other.interruptible for other in others or [rule]):
                cure += ", and set interruptible=True on what it is to cut short"
        warning = (
            f"The row {rule.row} has preempts=True, but can never pre-empt, so its sources have "
            f"waited: {why}. {cure}, or leave out preempts."
        )
        yield ("preempts", rule.index), warning


def priority_for_urgency(kernel: Any) -> Iterator[tuple[object, str]]:
    """The same for each QUEUE row that has waited, and whose priority can only mean urgency."""
    rules = [rule for rule in kernel.matrix.rules if rule.hooks.listed and not rule.instant]
    families = kernel.matrix.families
    for rule in rules:
        row = rule.row
        if rule.queue is None or not row.priority or not _has_waited(kernel, rule):
            continue
        own = (other.row for other in rules if overlap(other.row.source, row.source, families))
        if any(other.priority != row.priority for other in own):
            continue
        for other in rules:
            level = other.queue is not None and other.row.urgency == row.urgency
            shared = (overlap(a, b, families) for a in rule.families for b in other.families)
            if level and other.row.priority != row.priority and any(shared):
                warning = (
                    f"The row {row} has priority={row.priority:g}, but queues in order of arrival "
                    f"with {other.row}: a priority ranks only one agent's own rows. To serve one "
                    "of them first, give it a higher urgency; otherwise leave out the priority."
                )
                yield ("priority", rule.index), warning
                break


def _has_waited(kernel: Any, rule: Rule) -> bool:
    totals = kernel.ledger.row_totals(rule)
    return bool(totals.waiting_area + totals.waiting * kernel.clock.tick > 0)


def _holds_targets_of(other: Rule, rule: Rule, kernel: Any) -> bool:
    held = [other.row.source, *(other.families if other.holds else ())]
    return any(overlap(a, b, kernel.matrix.families) for a in held for b in rule.families)


def _may_be_less_urgent(other: Any, row: Any) -> bool:
    return callable(other.urgency) or callable(row.urgency) or other.urgency < row.urgency
