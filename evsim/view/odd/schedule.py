"""Time, the order of events and the rules of a decision, on one engine with one schedule."""

from collections.abc import Iterator
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import Family, Rule
from evsim.engine.settings import family_names
from evsim.engine.time.ticks import to_time
from evsim.minds.contexts.agents import Resource
from evsim.minds.contexts.rows import Perform
from evsim.minds.graphs.step import Step
from evsim.model.agent import Agent
from evsim.model.row import SKIP, WAIT
from evsim.view.odd.words import bullets, listed, name, text, units

_HOLDING = {
    False: "It never holds a target, so an agent can be the target of any number at once.",
    True: "It holds its targets too, so no agent is in two of them at once.",
    None: "It holds its targets too, unless it is declared to share them.",
}
_EFFECTS = {
    "start": "Its effect is applied at its start, and whomever it holds stays busy until its end.",
    "end": "Its effect is applied at its end, provided that its prerequisite still holds. It is "
    "abandoned if its source or its target is removed, or leaves the family that it needs.",
}


def describe_schedule(kernel: Kernel, rules: list[Rule]) -> Iterator[str]:
    settings = kernel.settings
    chosen = [rule for rule in rules if rule.row.rate is None]
    rated = len(chosen) < len(rules)
    waiting = any(rule.holds and rule.when_busy == WAIT and rule.target for rule in rules)
    queued = any(rule.queue is not None for rule in rules)
    if settings.step is None:
        yield "Time is continuous. Events that fall at the same instant go in this order:"
    else:
        yield (
            f"Time advances in steps of {units(to_time(settings.step))}. Durations, rests and "
            "patience are rounded up to whole steps, and a duration to at least one. A timer or an "
            "update that falls between two steps runs at the next. Each step goes in this order:"
        )
    lasting = [rule for rule in rules if not rule.instant]
    stages = ["Interactions that are due to end do so, oldest first."] * bool(lasting)
    stages += [f"The measures are sampled, at each multiple of {units(to_time(settings.every))}."]
    stages += ["Timers and updates that are due run, in the order in which they were set."]
    stages += ["Interactions with a rate are drawn."] * (rated and settings.step is not None)
    stages += ["Free agents are offered to those waiting for them."] * (waiting or queued)
    stages += ["Waiters whose patience has run out, or who have no target left, give up."] * waiting
    stages += ["Those in a queue look for targets, or run out of patience."] * queued
    stages += ["Agents that are free, and not resting, decide."] * bool(chosen)
    yield "\n".join(f"{place}. {stage}" for place, stage in enumerate(stages, 1))
    if settings.step is None and lasting:
        yield "Whatever arises meanwhile and is earlier in this list goes next, except the sample."
    yield _order(kernel)
    if rated:
        yield _rates(kernel, any(rule.row.rate is not None for rule in lasting))
    if lasting:
        kind = "An interaction that is not instantaneous" if rated else "An interaction"
        targets = f" {_HOLDING[settings.holding]}" * any(rule.target for rule in lasting)
        yield (
            f"{kind} holds its source, which decides nothing until it is free.{targets} "
            f"{_EFFECTS[settings.effects]}"
        )
    if queued:
        yield (
            "A queue is for a service, whoever gives it, and lasts while there is no target at "
            "all. Waiters go by urgency, highest first and 0 unless stated, and then in the order "
            "in which they decided. One order covers every interaction that wants a target. An "
            "agent that comes free, is born or comes on duty goes to the first waiter that it "
            "fits. Of several free targets, the one that has been free longest is taken, unless "
            "the interaction says how they are picked. An agent that is off duty is nobody's "
            "target, and decides nothing."
        )
    if chosen:
        yield from _decisions(kernel, chosen)


def _order(kernel: Kernel) -> str:
    schedule = kernel.settings.schedule
    at_once = "Each sees the changes that those before it have made"
    at_once += ", except within a synchronous update." if _any_synchronous(kernel) else "."
    fresh = "in a random order, drawn afresh each time"
    if schedule == "synchronous":
        return (
            "Updating is synchronous. The ends, each update, the rates and the decisions of a step "
            "are separate rounds. Within one, each interaction or update sees the world as the "
            "round found it, with its own changes only, and all changes take effect when the round "
            "is over. Where two conflict, a removal prevails, and otherwise the later in a random "
            "order. Timers and holds take effect at once."
        )
    if schedule == "fixed":
        told = "Agents act one at a time, always in the order of their birth."
    elif schedule == "by_family":
        present = dict.fromkeys(name(type(agent)) for agent in kernel.world.agents(Agent))
        start = f" (at the start: {', '.join(present)})" if present else ""
        told = (
            "Agents act one at a time, one family after another in the order in which each first "
            f"had a member{start}, and within a family {fresh}."
        )
    elif isinstance(schedule, tuple):
        told = (
            f"Agents act one at a time, by family ({', '.join(map(text, family_names(schedule)))}, "
            f"then any others), and within a family {fresh}."
        )
    else:
        told = f"Agents that are due at the same time act one at a time, {fresh}."
    if schedule == "poisson":
        told = (
            "Agents run on Poisson clocks: each duration, rest or period of an update that the "
            f"model gives as a number is exponential, with that mean. {told}"
        )
    if first := [name(f.cls) for f in kernel.matrix.families if _leads(f)]:
        told += f" But members of {listed(first)} decide before the rest."
    if len(kernel.updates.actions) > 1 and schedule != "poisson":
        told += " An agent goes through its updates of one period from the highest priority down."
    return f"{told} {at_once}"


def _leads(family: Family) -> bool:
    return family.decides_first and not any(base.decides_first for base in family.lineage[1:])


def _any_synchronous(kernel: Kernel) -> bool:
    return any(update.synchronous for update in kernel.updates.actions)


def _rates(kernel: Kernel, lasting: bool) -> str:
    each = "each source, or each pair of a source and a target in its reach,"
    if kernel.settings.step is None:
        told = f"For an interaction with a rate, {each} is an independent Poisson process."
    else:
        told = (
            f"For an interaction with a rate, {each} is drawn at every step with the probability "
            "1 − exp(−rate × step), and is dropped if it no longer fits when its turn comes."
        )
    told += " An instantaneous one happens whatever its participants are doing."
    return told + " One that takes time is lost if its source is busy." * lasting


def _decisions(kernel: Kernel, rules: list[Rule]) -> Iterator[str]:
    kinds = {type(rule.interaction) for rule in rules}
    if kinds - {Step, Perform}:
        told = (
            "To decide, an agent goes down its priorities, and stops at the first where some "
            "interaction is possible: its conditions hold, with a target in reach if it needs one. "
            "It draws one of the possibilities there, all equally likely"
        )
        policies = any(rule.uses_policy for rule in rules)
        told += " unless an interaction says how its targets are picked." if policies else "."
        if any(rule.queue is not None for rule in rules):
            told += " One that has a queue is a single possibility whenever its trigger holds."
        if any(rule.holds and rule.when_busy is not SKIP for rule in rules):
            told += " It prefers a free target to interrupting, and interrupting to waiting."
        yield told
    if Step in kinds:
        yield (
            "An agent that follows an activity graph tests the rules of its activity just before "
            "each decision, follows the first that fires, passes through any activities that take "
            "no time, and starts the one that it arrives at."
        )
    if Perform in kinds:
        yield (
            "An actor starts the behaviours that its contexts call for, from the strongest down, "
            "each if it can have all the resources for it. A behaviour holds those resources and "
            "not the actor, and a stronger one interrupts a weaker. An actor also decides whenever "
            "its contexts or its resources change."
        )
    rests: dict[str, list[str]] = {}
    sources = [r.row.source for r in kernel.matrix.rules if r.row.rate is None]
    # By each kind too, which may rest for longer than its base.
    for cls in dict.fromkeys(family.cls for family in kernel.matrix.families):
        own = {agent.idle for agent in kernel.world.agents(cls) if type(agent) is cls}
        decides = issubclass(cls, tuple(sources)) and not issubclass(cls, Resource)
        if decides and (own or cls in sources):
            rests.setdefault(_rest(kernel, own or {cls.idle}), []).append(name(cls))
    yield "An agent decides as soon as it is born or comes free. If it finds nothing to do:"
    yield bullets(f"Each {listed(names, 'or')} {rest}." for rest, names in rests.items())


def _rest(kernel: Kernel, lengths: set[Any]) -> str:
    if len(lengths) > 1 or isinstance(idle := next(iter(lengths)), property):
        return "rests for a time of its own"
    if idle is None:
        return "sleeps until it is woken, or is freed by an interaction that held it"
    if kernel.settings.schedule == "poisson":
        return f"rests for an exponential time with a mean of {units(idle)}"
    return f"rests for {units(to_time(kernel.clock.span(idle, 'idle')))}"
