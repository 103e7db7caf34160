"""Rows with a rate: when their tuples come up. The slots are numbered as in `engine.slots`."""

from math import expm1, floor, inf, log
from typing import cast

from evsim.compiled import layout
from evsim.compiled.core import activation, indexes, kernel, ledger, trees, waiting
from evsim.compiled.core.arrivals import later
from evsim.compiled.core.calls import blamed, call, call_keyed, passes, reject, ticks_in
from evsim.compiled.core.matching import can_undergo, has_rule
from evsim.compiled.core.memory import ask_host, push
from evsim.compiled.core.primitives import bits_of
from evsim.compiled.core.selection import way_to
from evsim.compiled.core.space import in_reach, search
from evsim.compiled.layout import NEVER, NULL, OPEN, AgentState, Kernel, OpenRecord, Rate, Rule
from evsim.engine.kernel.rates import MOST_TRIES, ROUNDING
from evsim.engine.kernel.state import FREE, INTERRUPTING
from evsim.engine.randomness import keys
from evsim.engine.time.ticks import LAST_TIME, to_time

EMPTY = -1.0  # In place of a slot's rate.


def add_rate(k: Kernel, rate: Rate) -> None:
    rule = rate.rule
    push(k, k.rates, rate)
    if rate.own.kind == layout.BY_LINKS:
        indexes.follow(k, rate.own, rule.sources)
    else:
        indexes.by_id(k, rule.sources)
    if rate.own.kind == layout.BY_CELL:
        indexes.follow(k, rate.own, rule.targets)
    elif rule.targets:
        indexes.by_id(k, rule.targets)
    if not k.step:
        k.has_clocks = k.stale = True
    elif k.next_try == NEVER:
        k.next_try = k.soonest


def draw(rate: Rate) -> float:
    rate.drawn += 1
    return keys.uniform(rate.key, rate.drawn)


def exponential(rate: Rate) -> float:
    return 0.0 - log(1.0 - draw(rate))


def slots_of_each(rate: Rate) -> int:
    """How many each source has, unless they are its links."""
    if rate.own.kind == layout.BY_CELL:
        return rate.cells * rate.own.most
    return rate.rule.targets.by_id.total if rate.rule.targets else 1


def count_slots(k: Kernel, rate: Rate) -> int:
    if rate.own.kind == layout.BY_LINKS:
        indexes.add_pending(k, rate.own)
        return rate.own.total
    return rate.rule.sources.by_id.total * slots_of_each(rate)


def target_at(k: Kernel, rate: Rate, source: AgentState, place: int) -> AgentState:
    """In one of the source's slots. None if that is empty."""
    rule = rate.rule
    target = cast(AgentState, NULL)
    if rate.own.kind == layout.BY_LINKS:
        graph = rate.own.graph
        links = indexes.links_from(k, graph, source.id)
        if place < graph.nodes[links]:
            target = indexes.with_id(rule.targets.by_id, graph.nodes[links + 1 + place])
    elif rate.own.kind == layout.BY_CELL:
        first = search(k, rule.targets, source, rule.within)
        if first + place < k.found.size:
            target = cast(AgentState, k.found[first + place])
        k.found.size = first
    else:
        target = indexes.at_rank(k, rule.targets.by_id, place)
    return cast(AgentState, NULL) if target == source else target


def rate_at(k: Kernel, rate: Rate, slot: int) -> float:
    """That of the slot's tuple, which is left in `k.probe`."""
    rule = rate.rule
    if rate.own.kind == layout.BY_LINKS:
        source = indexes.at_rank(k, rate.own, slot)
        place = k.rest
    else:
        each = slots_of_each(rate)
        source = indexes.at_rank(k, rule.sources.by_id, slot // each)
        place = slot % each
    target = target_at(k, rate, source, place) if rule.targets else cast(AgentState, NULL)
    if (rule.targets and not target) or not has_rule(k, source, rule):
        return EMPTY
    k.probe.rule = rule
    k.probe.source = source
    k.probe.target = target
    if not rule.rate:
        return rate.bound
    k.reading = True
    value = call_keyed(k, rule.rate, source, target, 0.0)
    k.reading = False
    if not (k.fault or 0.0 <= value <= rate.bound * ROUNDING):
        reject(k, layout.BAD_RATE, value, NULL)
    return EMPTY if blamed(k, rule, source, target) else min(value, rate.bound)


def run(k: Kernel) -> None:
    """Look at the sum of the rates if it may have changed, and otherwise carry out a try."""
    k.depth = 0
    if k.step:
        k.next_try = later(k.now, k.step)
        try_all(k)
        return
    if not k.stale:
        try_one(k)
    set_clocks(k)
    k.stale = False


def set_clocks(k: Kernel) -> None:
    k.next_try = NEVER
    everything = 0.0
    changed = False
    i = 0
    while i < k.rates.size:
        rate = k.rates[i]
        total = rate.bound * count_slots(k, rate)
        if rate.left < 0 or total != rate.total:
            if rate.left < 0:
                rate.left = exponential(rate)
            else:
                rate.left = max(rate.left - rate.total * to_time(k.now - rate.since), 0.0)
            gap = rate.left / total if total else inf
            rate.due = later(k.now, ticks_in(gap, 1)) if gap < LAST_TIME else NEVER
            rate.since = k.now
            rate.total = total
            changed = True
        k.next_try = min(k.next_try, rate.due)
        everything += total
        i += 1
    if changed and everything > MOST_TRIES:
        ask_host(k, layout.TOO_FAST, 0, bits_of(everything), 0)


def try_one(k: Kernel) -> None:
    i = 0
    while i < k.rates.size and k.rates[i].due > k.now:
        i += 1
    if i == k.rates.size:
        return
    rate = k.rates[i]
    rate.left = -1.0
    count = count_slots(k, rate)
    place = draw(rate)
    chance = draw(rate)
    value = rate_at(k, rate, floor(count * place)) if count else EMPTY
    if value == rate.bound or chance * rate.bound < value:
        come_up(k, rate.rule, k.probe.source, k.probe.target)


def list_tries(k: Kernel, rate: Rate) -> None:
    step = to_time(k.step)
    hazard = rate.bound * step
    count = count_slots(k, rate)
    slot = -1
    while hazard:
        passed = exponential(rate) / hazard
        if not passed < count - slot - 1:
            return
        slot += floor(passed) + 1
        value = rate_at(k, rate, slot)
        if value == EMPTY:
            continue
        if value == rate.bound or draw(rate) < expm1(-value * step) / expm1(-hazard):
            source = k.probe.source
            entry = trees.new_entry(k, k.try_order, NULL, NULL)
            rank = activation.family_rank(k, source)
            order = activation.order_of(k, source, k.now)
            trees.insert(entry, rank, order, bits_of(draw(rate)), k.tries.size)
            push(k, k.tries, rate.rule)
            push(k, k.tries, source)
            push(k, k.tries, k.probe.target)


def try_all(k: Kernel) -> None:
    k.tries.size = i = 0
    while i < k.rates.size:
        list_tries(k, k.rates[i])
        i += 1
    while k.try_order.first:
        i = k.try_order.first.d
        trees.free_entries(k, k.try_order.first)
        if still_fits(k, k.tries[i], k.tries[i + 1], k.tries[i + 2]):
            come_up(k, k.tries[i], k.tries[i + 1], k.tries[i + 2])


def still_fits(k: Kernel, rule: Rule, source: AgentState, target: AgentState) -> bool:
    """Whether it is still a tuple, after those that came before it in the step."""
    if not (source.alive and has_rule(k, source, rule)):
        return False
    if not target:
        return True
    return (
        target.alive and can_undergo(k, target, rule) and in_reach(k, rule.within, source, target)
    )


def come_up(k: Kernel, rule: Rule, source: AgentState, target: AgentState) -> None:
    """The tuple starts, if it can."""
    if source.claim and not rule.instant:
        return
    probe = k.probe
    probe.rule = rule
    probe.source = source
    if not (passes(k, rule.trigger, probe, target) and passes(k, rule.prerequisite, probe, target)):
        return
    way = way_to(k, rule, source, target) if target else FREE
    if way > INTERRUPTING:
        rule.dropped += 1
        return
    record = ledger.open_record(k, rule, source)
    if rule.instant:
        happen(k, record, target)
        return
    activation.cancel_decision(k, source)
    waiting.end_free_wait(k, source)
    if way == FREE:
        kernel.start(k, record, target)
    else:
        kernel.interrupt_for(k, record, target)
    kernel.close_cut(k)


def happen(k: Kernel, record: OpenRecord, target: AgentState) -> None:
    """The whole life of an instantaneous interaction."""
    record.due = k.now
    ledger.start_record(k, record, target)
    call(k, record.rule.begin, record, 0.0)
    if record.outcome != OPEN:
        return
    if not record.source.alive:
        kernel.close(k, record, layout.ABORTED)
        return
    record.outcome = layout.DONE
    record.applied = True
    call(k, record.rule.effect, record, 0.0)
    kernel.close(k, record, layout.DONE)
