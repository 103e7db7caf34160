"""Calls into the model. An error is passed to Python, and the event is completed."""

from typing import cast

from evsim.compiled.core.activation import round_up
from evsim.compiled.core.memory import after, ask_host, push
from evsim.compiled.core.primitives import bits_of, call_hook, call_host
from evsim.compiled.core.space import in_reach
from evsim.compiled.layout import (
    BLAME,
    DURATION,
    NULL,
    REFUSE,
    UNSET,
    Activity,
    Hook,
    Kernel,
    Member,
    Rule,
)
from evsim.engine.time.ticks import HORIZON, LAST_TIME, nearest_tick


def blamed(k: Kernel, rule: Rule, source: Member, target: Member) -> bool:
    """Whether the last call raised. If so, Python has been told."""
    if not k.fault:
        return False
    ask_host(k, BLAME, rule, source, target)
    k.fault = 0
    return True


def object_to(k: Kernel, reason: int, value: float, target: Member) -> None:
    """Have an error ready for `blamed`, about a value that the model gave."""
    call_host(k, REFUSE, reason, bits_of(value), target)
    k.fault = 1


def hand_over(k: Kernel, activity: Activity) -> Member:
    """The team, as it stands in for a target in a call."""
    k.handed.size = 0
    node = activity.team
    while node:
        push(k, k.handed, node.agent)
        node = after(activity.team, node)
    return cast(Member, k.handed)


def target_of(k: Kernel, activity: Activity) -> Member:
    return hand_over(k, activity) if activity.team and activity.start != UNSET else activity.target


def holds(k: Kernel, test: Hook, source: Member, target: Member) -> bool:
    return not test or call_hook(test, source, target, k, 0.0) != 0.0


def passes(k: Kernel, test: Hook, activity: Activity, target: Member) -> bool:
    k.reading = True
    answer = holds(k, test, activity.source, target)
    k.reading = False
    return not blamed(k, activity.rule, activity.source, target) and answer


def recheck(k: Kernel, activity: Activity, target: Member) -> bool:
    k.rechecking = True
    answer = passes(k, activity.rule.prerequisite, activity, target)
    k.rechecking = False
    return answer


def still_holds(k: Kernel, activity: Activity) -> bool:
    """The prerequisite, at the end. It is asked of a team one by one."""
    test = activity.rule.prerequisite
    if not activity.team:
        return recheck(k, activity, activity.target)
    k.reading = True
    k.rechecking = True
    node = activity.team
    while node and holds(k, test, activity.source, node.agent):
        node = after(activity.team, node)
    k.reading = False
    k.rechecking = False
    if k.fault:
        blamed(k, activity.rule, activity.source, hand_over(k, activity))
    return not node


def fits(k: Kernel, wait: Activity, target: Member, with_trigger: bool) -> bool:
    rule = wait.rule
    if not in_reach(k, rule.within, wait.source, target):
        return False
    if with_trigger and not passes(k, rule.trigger, wait, target):
        return False
    return recheck(k, wait, target)


def to_ticks(k: Kernel, span: float, what: int) -> int:
    """A length of time as this engine counts it. UNSET, with an error ready, if it is bad."""
    if 0.0 <= span <= LAST_TIME:
        ticks = max(nearest_tick(span), int(span > 0 or (what == DURATION and k.step != 0)))
        if ticks <= HORIZON - k.now:
            return round_up(k, ticks)
    object_to(k, what, span, NULL)
    return UNSET


def draw_span(k: Kernel, hook: Hook, activity: Activity, target: Member, what: int) -> int:
    k.reading = True
    span = call_hook(hook, activity.source, target, k, 0.0)
    k.reading = False
    ticks = UNSET if k.fault else to_ticks(k, span, what)
    blamed(k, activity.rule, activity.source, target)
    return ticks


def call(k: Kernel, hook: Hook, activity: Activity, progress: float) -> None:
    if hook:
        outer = k.current
        k.current = activity
        call_hook(hook, activity.source, target_of(k, activity), k, progress)
        k.current = outer
        if k.fault:
            blamed(k, activity.rule, activity.source, target_of(k, activity))
