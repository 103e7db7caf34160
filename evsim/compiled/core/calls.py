"""Calls into the model. An error is passed to Python, and the event is completed."""

from typing import cast

from evsim.compiled import layout
from evsim.compiled.core.activation import round_up
from evsim.compiled.core.distributions import draw_word
from evsim.compiled.core.matching import can_undergo
from evsim.compiled.core.memory import after, ask_host, push
from evsim.compiled.core.primitives import bits_of, call_hook, call_host, float_of
from evsim.compiled.core.space import in_reach
from evsim.compiled.core.streams import next_call
from evsim.compiled.layout import (
    NULL,
    UNSET,
    AgentState,
    Distribution,
    Hook,
    Kernel,
    OpenRecord,
    Rule,
)
from evsim.engine.time.ticks import HORIZON, LAST_TIME, nearest_tick


def run_hook(
    k: Kernel, hook: Hook, source: AgentState, target: AgentState, progress: float
) -> float:
    """With the stream that is running."""
    if not hook.code:
        of = cast(Distribution, hook.parameters)
        return float_of(draw_word(k, of)) if of else 0.0
    outer = k.hook
    k.hook = hook
    result = call_hook(hook, source, target, k, progress)
    k.hook = outer
    return result


def call_keyed(
    k: Kernel, hook: Hook, source: AgentState, target: AgentState, progress: float
) -> float:
    """Call a model's method with its stream. A second check is no call, and cannot draw."""
    stream = k.stream
    drawn = k.drawn
    made_from = k.made_from
    k.made_from = k.made.size
    if not k.rechecking:
        next_call(k, source, hook.label)
    result = run_hook(k, hook, source, target, progress)
    k.made.size = k.made_from
    k.made_from = made_from
    k.stream = stream
    k.drawn = drawn
    return result


def blamed(k: Kernel, rule: Rule, source: AgentState, target: AgentState) -> bool:
    """Whether the last call raised. If so, Python has been told."""
    if not k.fault:
        return False
    ask_host(k, layout.BLAME, rule, source, target)
    k.fault = 0
    return True


def reject(k: Kernel, reason: int, value: float, target: AgentState) -> None:
    """Have an error ready for `blamed`, about a value that the model gave."""
    call_host(k, layout.REFUSE, reason, bits_of(value), target)
    k.fault = 1


def pass_targets(k: Kernel, record: OpenRecord) -> AgentState:
    """Several targets, as they stand in for one in a call."""
    k.passed_targets.size = 0
    node = record.targets
    while node:
        push(k, k.passed_targets, node.agent)
        node = after(record.targets, node)
    return cast(AgentState, k.passed_targets)


def target_of(k: Kernel, record: OpenRecord) -> AgentState:
    return pass_targets(k, record) if record.targets and record.start != UNSET else record.target


def is_true(k: Kernel, test: Hook, source: AgentState, target: AgentState) -> bool:
    return not test or call_keyed(k, test, source, target, 0.0) != 0.0


def passes(k: Kernel, test: Hook, record: OpenRecord, target: AgentState) -> bool:
    k.reading = True
    answer = is_true(k, test, record.source, target)
    k.reading = False
    return not blamed(k, record.rule, record.source, target) and answer


def has_motive(k: Kernel, rule: Rule, source: AgentState) -> bool:
    """The trigger, asked with no target. One that cannot be asked so is false."""
    k.reading = True
    answer = is_true(k, rule.trigger, source, NULL)
    k.reading = False
    if k.fault:
        ask_host(k, layout.EXCUSE, rule, source, NULL)
        k.fault = 0
        return False
    return answer


def recheck(k: Kernel, record: OpenRecord, target: AgentState) -> bool:
    k.rechecking = True
    answer = passes(k, record.rule.prerequisite, record, target)
    k.rechecking = False
    return answer


def still_holds(k: Kernel, record: OpenRecord) -> bool:
    """The prerequisite, at the end. It is asked of several targets one by one."""
    test = record.rule.prerequisite
    if not record.targets:
        return recheck(k, record, record.target)
    k.reading = True
    k.rechecking = True
    node = record.targets
    while node and is_true(k, test, record.source, node.agent):
        node = after(record.targets, node)
    k.reading = False
    k.rechecking = False
    if k.fault:
        blamed(k, record.rule, record.source, pass_targets(k, record))
    return not node


def still_possible(k: Kernel, wait: OpenRecord, target: AgentState, with_trigger: bool) -> bool:
    rule = wait.rule
    if k.changing and not can_undergo(k, target, rule):
        return False
    if not in_reach(k, rule.within, wait.source, target):
        return False
    if with_trigger and not passes(k, rule.trigger, wait, target):
        return False
    return recheck(k, wait, target)


def ticks_in(span: float, least: int) -> int:
    return max(nearest_tick(span), least)


def to_ticks(k: Kernel, span: float, what: int) -> int:
    """A length of time as this engine counts it. UNSET, with an error ready, if it is bad."""
    if 0.0 <= span <= LAST_TIME:
        ticks = ticks_in(span, int(span > 0 or (what == layout.DURATION and k.step != 0)))
        if ticks <= HORIZON - k.now:
            return round_up(k, ticks)
    reject(k, what, span, NULL)
    return UNSET


def draw_span(k: Kernel, hook: Hook, record: OpenRecord, target: AgentState, what: int) -> int:
    k.reading = True
    span = call_keyed(k, hook, record.source, target, 0.0)
    k.reading = False
    ticks = UNSET if k.fault else to_ticks(k, span, what)
    blamed(k, record.rule, record.source, target)
    return ticks


def add_part(k: Kernel, value: float) -> None:
    """Of a key that is a tuple."""
    push(k, k.parts, bits_of(value))


def triage(k: Kernel, wait: OpenRecord, target: AgentState) -> None:
    """Give the wait its value for that target. If that fails, an error is ready for `blamed`."""
    k.reading = True
    wait.parts = k.parts.size
    wait.triage = call_keyed(k, wait.rule.triage, wait.source, target, 0.0)
    k.reading = False
    if wait.triage != wait.triage:
        reject(k, layout.BAD_KEY, wait.triage, target)


def call(k: Kernel, hook: Hook, record: OpenRecord, progress: float) -> None:
    if hook:
        outer = k.current
        k.current = record
        call_keyed(k, hook, record.source, target_of(k, record), progress)
        k.current = outer
        if k.fault:
            blamed(k, record.rule, record.source, target_of(k, record))
