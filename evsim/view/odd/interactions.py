"""The matrix, and each of its rows in prose."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from inspect import isroutine
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import Rule
from evsim.engine.time.ticks import to_time
from evsim.inspection.files import is_evsims
from evsim.minds.contexts.rows import Perform
from evsim.minds.graphs.step import Step
from evsim.model import checks
from evsim.model.agent import Agent
from evsim.model.distribution import Distribution
from evsim.model.interaction import Interaction, own_method
from evsim.model.policy import (
    ALL,
    BY_INTERACTION,
    NEAREST,
    AllBest,
    Best,
    Filtered,
    describe_count,
)
from evsim.model.reach import Links, Reach, Shape
from evsim.model.row import INTERRUPT, WAIT, Row
from evsim.service.pathways.following import Route, Take
from evsim.view.odd import words
from evsim.view.odd.pathways import describe_route, kept
from evsim.view.odd.queues import describe_queue, describe_rejoining, patience
from evsim.view.odd.words import bullets, listed, name, number, text, units, value

_ARRIVES = "it reaches its goal, if it has one"
_ENDS_EARLY = {"seek": _ARRIVES, "drive": _ARRIVES, "cross junction": "the vehicle has crossed"}


def describe_matrix(rules: list[Rule]) -> Iterator[str]:
    sources = [*dict.fromkeys(rule.row.source for rule in rules)]
    targeted = dict.fromkeys(map(_families, rules))
    in_order = dict.fromkeys([(), *((source,) for source in sources), *targeted])
    targets = [each for each in in_order if each in targeted]
    heads = (f"on {' + '.join(map(name, each))}" if each else "with no target" for each in targets)
    lines = [["source", *heads]]
    lines.append(["---"] * len(lines[0]))
    for source in sources:
        own = [rule for rule in rules if rule.row.source is source]
        cells = [dict.fromkeys(text(r.name) for r in own if _families(r) == t) for t in targets]
        lines.append([name(source), *map(", ".join, cells)])
    yield (
        "An interaction is done by one agent, its source, and may be done to others, its targets. "
        "It may have two conditions: a trigger, which is the motive for it, and a prerequisite, "
        "which must stay true. The matrix shows who may do what to whom."
    )
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _families(rule: Rule) -> tuple[type[Agent], ...]:
    return tuple(rule.places or rule.families)


def describe_choices(kernel: Kernel, rules: list[Rule]) -> Iterator[str]:
    chosen = [r for r in rules if r.row.rate is None and not isinstance(r.interaction, Perform)]
    sources = dict.fromkeys(rule.row.source for rule in chosen)
    for source in sources:
        own = sorted((r for r in chosen if r.row.source is source), key=lambda r: -r.row.priority)
        others = [_row(kernel, rule) for rule in own if not isinstance(rule.interaction, Take)]
        if all(isinstance(rule.interaction, Step) for rule in own):
            yield f"Each {name(source)} follows an activity graph. These activities take time:"
        elif others:
            bases = [name(base) for base in source.__mro__[1:] if base in sources]
            also = f" and those of {listed(bases)}" if bases else ""
            yield f"Each {name(source)} chooses among these{also}, from the highest priority down:"
        yield bullets(others)
        yield from _pathways(kernel, own, alone=not others)
    if behaviours := [rule for rule in rules if isinstance(rule.interaction, Perform)]:
        yield "Actors do these behaviours when the contexts that they are under call for them:"
        yield bullets(dict.fromkeys(_behaviour(kernel, rule) for rule in behaviours))


def _pathways(kernel: Kernel, own: list[Rule], alone: bool) -> Iterator[str]:
    routes: dict[Route, dict[Any, Rule]] = defaultdict(dict)
    for rule in own:
        if isinstance(take := rule.interaction, Take):
            routes[take.route][take.step] = rule
    for route, rules in routes.items():
        row = next(iter(rules.values())).row
        how = "" if alone else f", whose next step is a choice of priority {number(row.priority)}"
        yield (
            f"Each {name(row.source)} {'' if alone else 'also '}follows this pathway{how}. "
            "Each item leads to the next, unless it says otherwise. A step that ends early with "
            "no item named for that is taken again."
        )
        yield describe_route(route.places, {s: _row(kernel, r) for s, r in rules.items()})


def describe_rates(kernel: Kernel, rules: list[Rule]) -> Iterator[str]:
    if rated := [rule for rule in rules if rule.row.rate is not None]:
        yield "No agent chooses these. Each happens at a rate per time unit."
        yield bullets(_row(kernel, rule) for rule in rated)
    else:
        yield "No interaction has a rate."


def describe_undergone(rules: list[Rule], families: list[type[Agent]]) -> Iterator[str]:
    targeted = [rule for rule in rules if rule.target and not isinstance(rule.interaction, Perform)]
    found = {
        cls: dict.fromkeys(
            f"{text(rule.name)} by {name(rule.row.source)}"
            for rule in targeted
            if rule.takes(set(cls.__mro__))
        )
        for cls in families
    }
    if targeted:
        yield bullets(f"**{name(cls)}**: {listed(done)}." for cls, done in found.items() if done)
    reached = {base for cls, done in found.items() if done for base in cls.__mro__}
    spared = [name(cls) for cls in families if cls not in reached]
    if any(isinstance(rule.interaction, Perform) for rule in rules):
        yield "The target of a behaviour is whichever agent its contexts name."
    elif not targeted:
        yield "No interaction has a target."
    elif spared:
        yield f"No interaction has {listed(spared, 'or')} as its target family."


def about(action: Any) -> str:
    """What the modeller says of an interaction or a function, and its parameters."""
    if not isinstance(action, Interaction):
        return words.summary(action) if isroutine(action) else ""
    cls = type(action)
    if is_evsims(cls) and cls.__module__ != "evsim.library":
        return ""
    # Those of every interaction, and the options of a layer's that are not in use.
    built_in = {*vars(Interaction)}
    for base in filter(is_evsims, cls.__mro__):
        built_in |= {key for key in vars(base) if getattr(action, key, None) is None}
    given = [
        f"{text(key)} = {value(getattr(action, key))}"
        for key in checks.annotated(cls)
        if key not in built_in and key[0] != "_" and not isroutine(getattr(action, key, print))
    ]
    return words.summary(cls) + (f" Parameters: {', '.join(given)}." if given else "")


def conditions(interaction: Interaction | None) -> str:
    tests = ("trigger", "prerequisite")
    own = [test for test in tests if interaction and own_method(interaction, test)]
    return f" Its {listed(own)} must hold." if own else ""


def _inner(rule: Rule) -> Interaction | None:
    """The modeller's interaction. An activity may have none."""
    return rule.hooks.wraps or (None if isinstance(rule.interaction, Step) else rule.interaction)


def _row(kernel: Kernel, rule: Rule) -> str:
    row, inner = rule.row, _inner(rule)
    head = f"**{text(rule.name)}**"
    if row.rate is not None:
        each = f" and each {name(rule.target)}{_reach(row)}" if rule.target else ""
        told = f"{head} happens for each {name(row.source)}{each}, at {_rate(row)}."
    else:
        head += (
            ""
            if isinstance(rule.interaction, Step | Take)
            else f" (priority {number(row.priority)})"
        )
        told = f"{head}{_targets(row)}."
    told += f"{about(inner) if inner else ''}{conditions(inner)} {_duration(kernel, rule)}"
    if isinstance(take := rule.interaction, Take) and take.step.releases:
        told += f" As it starts, it releases {kept(take.step.releases)}."
    if rule.target is not None and not rule.instant:
        told += f" {_holding(rule)}"
    told += " It can be interrupted." * (rule.interruptible and not rule.instant)
    told += describe_rejoining(rule)
    if isinstance(step := rule.interaction, Step) and step.activity.rules:
        next_ones = dict.fromkeys(f"*{text(go.to)}*" for go in step.activity.rules)
        told += f" Its rules lead to {listed(next_ones, 'or')}."
    return told + _who_has(kernel, rule)


def _behaviour(kernel: Kernel, rule: Rule) -> str:
    return f"**{text(rule.name)}**.{words.summary(type(_inner(rule)))} {_duration(kernel, rule)}"


def _rate(row: Row) -> str:
    if callable(row.rate):
        return f"a rate that the model computes, of at most {number(row.max_rate)}"
    return f"a rate of {number(row.rate)}"


def _reach(row: Row) -> str:
    within = row.within
    if within is None or isinstance(within, Reach):
        return "" if within is None else " in the same unit cell"
    if isinstance(within, Links):
        return f" within {within} of it in a network"
    if isinstance(within, Shape):
        own = not is_evsims(type(within))
        return f" within the shape {name(type(within))}" if own else f" within {within}"
    return " that it perceives" if callable(within) else f" within a distance of {number(within)}"


def _targets(row: Row) -> str:
    if row.target is None:
        return ""
    family, policy = name(row.target), row.choose
    count = "every" if row.count is ALL else describe_count(row.count)
    whom = f"one {family}" if count == "1" else f"{count} members of {family}"
    if isinstance(row.target, tuple):
        each = Counter(row.families).items()
        whom = listed(f"one {name(f)}" if n == 1 else f"{n} members of {name(f)}" for f, n in each)
        whom += " together" * (len(row.families) > 1)
    told = f", on {f'every {family}' if count == 'every' else whom}{_reach(row)}"
    if policy is None or policy is BY_INTERACTION:
        return told + ", with one chance in the draw however many there are" * (policy is not None)
    if policy is NEAREST:
        return f"{told}, the nearest first"
    if isinstance(policy, Filtered):
        return f"{told}, among those that {name(policy.keep)} keeps"
    key = name(getattr(policy, "key", None))
    if isinstance(policy, Best | AllBest):
        return f"{told}, with the highest value of {key}"
    return f"{told}, drawn with chances in proportion to {key}"


def _duration(kernel: Kernel, rule: Rule) -> str:
    if rule.instant:
        return "It is instantaneous, and holds nobody."
    # An activity's row calls the duration that the modeller gave.
    step, inner = rule.interaction, _inner(rule)
    given = inner.duration if inner else step.activity.duration if isinstance(step, Step) else None
    if isinstance(given, Distribution):
        told = f"Its duration is drawn from {text(repr(given))}"
    elif callable(rule.duration):
        told = "The model computes its duration at each start"
    elif kernel.settings.schedule == "poisson" and rule.duration:
        told = f"Its duration is exponential, with a mean of {units(rule.duration)}"
    elif not (length := to_time(kernel.clock.span(rule.duration, "duration"))):
        told = "It takes no time"
    else:
        told = f"It lasts {units(length)}"
        if kernel.settings.step is not None and number(length) != number(rule.duration):
            told += f" ({number(rule.duration)}, rounded up to whole steps)"
    tags = {words.tag(base) for base in type(_inner(rule)).__mro__}
    early = next((why for tag, why in _ENDS_EARLY.items() if tag in tags), None)
    return f"{told}." if early is None else f"{told}, but it ends as soon as {early}."


def _holding(rule: Rule) -> str:
    row, whom = rule.row, "targets" if rule.many else "target"
    told = f"It holds its {whom}" + ", even after its end, until a release" * rule.keeps
    take = rule.interaction
    if isinstance(take, Take) and rule.keeps and {*take.step.keeps} != {*row.families}:
        told = f"It holds its {whom}, and {kept(take.step.keeps)} after its end, until a release"
    if not rule.holds:
        told = f"It does not hold its {whom}, which may be busy"
    if rule.queue is not None:
        return f"{told}. {describe_queue(rule)}"
    if not rule.holds:
        return f"{told}."
    if rule.when_busy == INTERRUPT:
        return f"{told}. A busy target is interrupted, if what holds it allows that."
    if rule.when_busy != WAIT:
        return f"{told}. A busy target is passed over."
    limit = patience(row)
    order = f"by the highest value of {name(row.triage)}" if row.triage else "in order of arrival"
    lack = "too few are" if rule.many else "none is"
    return f"{told}. If {lack} free the source waits{limit}, and waiters are served {order}."


def _who_has(kernel: Kernel, rule: Rule) -> str:
    """The setup may have given the row to some only."""
    matrix, told = kernel.matrix, ""
    sources = matrix.family(rule.row.source)
    having = sum(matrix.has(agent, rule) for agent in sources.members)
    if 0 < having < len(sources.members):
        told += f" At the start, {having:,} of the {len(sources.members):,} can do it."
    elif not having and (sources.members or not sources.has(rule)):
        told += " At the start, none can do it."
    targets = {agent for family in rule.families for agent in matrix.family(family).members}
    if (open_to := sum(map(rule.can_target, targets))) < len(targets):
        told += f" At the start, {open_to:,} of the {len(targets):,} targets can undergo it."
    return told
