"""One update of an agent: its next values, then its rules until an activity takes time."""

from typing import Any

from evsim.engine.read_only import read_only
from evsim.minds.graphs.activity import MISSED, WAITING, Activity, OfAgent
from evsim.minds.graphs.step import MOST_EXPLAINED, Step, follows, stays, step_of_graph
from evsim.model.errors import ModelError, add_context, suggest

MOST_PASSES = 100_000  # Through timeless activities, in one update.
_WATCHED = 1000  # The last of those, from which the cycle is named.


def update(agent: Any, world: Any) -> None:
    """The standard actions of the activity where it stops are left to that activity's row."""
    if (step := step_of_graph(agent)) is None:
        return
    graph, family = step.graph, type(agent)
    if agent._evsim_updated is not None:
        updated, agent._evsim_updated = agent._evsim_updated, None
        if updated == (graph, agent.activity):
            return
    wait = agent._evsim.free_wait  # It keeps its place, while there is nobody to wait for.
    waits_in = wait.rule.name if wait and type(wait.rule.interaction) is Step else None
    agent.outcome = WAITING if waits_in and waits_in == agent.activity else agent._evsim_attempt
    agent._evsim_attempt = MISSED
    agent._evsim_fired = ()
    for name in step.variables:
        setattr(agent, name, _ask(graph._next_values[name], agent, world, "next value", name))
    if not _follow_rules(agent, step, world):
        agent._evsim_attempt = agent.outcome  # It has attempted nothing, and so has missed nothing.
    elif type(agent) is not family:  # It will be asked again, and must not be updated twice.
        agent._evsim_updated = graph, agent.activity
    if waits_in and agent._evsim.free_wait is wait and agent.activity != waits_in:
        attempt = agent._evsim_attempt
        world.interrupt(agent)
        agent._evsim_attempt = attempt  # That wait was not the attempt in hand.


def _follow_rules(agent: Any, step: Step, world: Any) -> bool:
    """Follow the rules to an activity that takes time. False if the agent leaves the graph."""
    activities = step.graph._activities
    cycle: dict[str, None] = {}
    for passes in range(MOST_PASSES):
        if agent.activity is None:
            current = next(iter(activities.values()))
            still = _enter(current, agent, step, world)
        else:
            current, still = _find(activities, agent.activity), True
            to = _destination(current, agent, world)
            if to is not None and (still := _do(current, "exit", agent, step, world)):
                current = activities[to]
                still = _enter(current, agent, step, world)
        if still and current.duration is not None:
            return True
        still = still and _do(current, "standard", agent, step, world)
        if not (still or follows(agent, step.graph)):
            return False
        if passes >= MOST_PASSES - _WATCHED:
            cycle[current.name] = None
    raise _endless([*cycle], [*activities])


def _enter(activity: Activity, agent: Any, step: Step, world: Any) -> bool:
    agent.activity = activity.name
    return _do(activity, "entry", agent, step, world)


def _find(activities: dict[str, Activity], name: Any) -> Activity:
    if not (isinstance(name, str) and name in activities):
        raise ModelError(
            f"The agent's activity is {name!r}, which is not in its graph. "
            f"{suggest(name, activities)} To begin at the first, set activity to None."
        )
    return activities[name]


def _destination(activity: Activity, agent: Any, world: Any) -> str | None:
    for number, rule in enumerate(activity.rules, 1):
        if rule.after and agent.outcome not in rule.after:
            continue
        if rule.when is None and not rule.after and _is_waiting_in(activity, agent):
            continue  # It says what comes next, and is no reason to leave the queue.
        if rule.when is None or _ask(rule.when, agent, world, "rule", activity.name):
            agent._evsim_fired = (*agent._evsim_fired[-MOST_EXPLAINED:], (activity.name, number))
            return rule.to
    return None


def _is_waiting_in(activity: Activity, agent: Any) -> bool:
    wait = agent._evsim.free_wait
    return agent.outcome == WAITING and wait is not None and wait.rule.name == activity.name


def _ask(question: OfAgent, agent: Any, world: Any, kind: str, owner: str) -> Any:
    try:
        with read_only(world, f"A {kind}", may_draw=True):
            return question(agent, world)
    except BaseException as error:
        add_context(error, f"in a {kind} of {owner}")
        raise


def _do(activity: Activity, which: str, agent: Any, step: Step, world: Any) -> bool:
    """False if the actions take the agent out of the activity, or out of the graph."""
    if not (actions := getattr(activity, which)):
        return True
    family = type(agent)
    try:
        for action in actions:
            if stays(agent, family, step.graph):
                action(agent, world)
    except BaseException as error:
        add_context(error, f"in the {which} actions of {activity.name}")
        raise
    return bool(stays(agent, family, step.graph) and agent.activity == activity.name)


def _endless(cycle: list[str], names: list[str]) -> ModelError:
    first = cycle.index(min(cycle, key=names.index))
    return ModelError(
        f"An update has passed through {MOST_PASSES:,} timeless activities, and still goes round "
        f"{' -> '.join(cycle[first:] + cycle[: first + 1])}. Give one of them a duration, or a "
        "rule that leads out."
    )
