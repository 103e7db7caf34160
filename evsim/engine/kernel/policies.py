"""The Selection Unit's part for rows with a count or a policy. It never lists combinations."""

from collections.abc import Callable, Iterator
from math import inf
from numbers import Real
from typing import Any, TypeVar

from evsim.engine.kernel.state import (
    EXPIRED_NOW,
    FREE,
    INTERRUPTING,
    WAITING,
    AgentState,
    Option,
    Rule,
    Targets,
)
from evsim.engine.randomness.keys import PICK
from evsim.engine.randomness.streams import Streams
from evsim.model.agent import Agent
from evsim.model.errors import ModelError
from evsim.model.policy import ALL, NEAREST, AllBest, Best, Filtered, Weighted
from evsim.space.grid import BY_ID

T = TypeVar("T")


def checked_key(value: Any, target: Any) -> Any:
    """A key's value: a number, or a tuple of them that is compared from the left."""
    if type(value) is int or (type(value) is float and value == value):  # Speed.
        return value
    for part in value if type(value) is tuple else (value,):
        if not (isinstance(part, Real) or hasattr(part, "dtype")) or part != part:
            raise ModelError(f"A key must be a number, but for {target!r} it is {value!r}.")
    return value


def check_weight(weight: Any) -> None:
    if type(weight) is tuple or not 0 <= weight < inf:
        raise ModelError(f"A weight must be a finite number, zero or more, not {weight}.")


def pick_together(a: Rule, b: Rule) -> bool:
    """Whether two rows' targets go into one draw: the same interaction and policy, and no count."""
    same = a.name == b.name and a.row.choose == b.row.choose
    apart = a.many or b.many or a.queue is not None or b.queue is not None
    return same and not apart and (a.target is None) == (b.target is None)


def enough_of(
    rule: Rule, ways: dict[AgentState, int], kept: list[AgentState]
) -> tuple[int, list[AgentState]]:
    """The best way to have enough of the `kept` targets, and those that it is open to."""
    if rule.row.count is ALL:
        # A row that waits for all must not start on some once its patience has run out.
        if kept and EXPIRED_NOW not in ways.values():
            return max([ways[target] for target in kept]), kept
        return WAITING, []
    for way in (FREE, INTERRUPTING, WAITING):
        found = [target for target in kept if ways[target] <= way]
        if len(found) >= rule.least and (rule.places is None or _can_fill(rule, found)):
            return way, found
    return WAITING, []


def _can_fill(rule: Rule, targets: list[AgentState]) -> bool:
    """Whether there is one for each family of the row's tuple."""
    taken: list[AgentState] = []
    for family in rule.families:
        for target in targets:
            if not rule.has_room(taken, family):
                break
            if family in target.family.classes and target not in taken:
                taken.append(target)
    return len(taken) == rule.least


class Policies:
    def __init__(
        self,
        streams: Streams,
        distances: Callable[[AgentState, list[AgentState]], list[float]],
        world: Any,
    ) -> None:
        self._streams = streams
        self._distances = distances
        self._world = world

    def value(
        self, key: Callable[..., Any], label: Any, source: AgentState, target: AgentState
    ) -> Any:
        streams = self._streams  # Speed: `streams.call`, written out.
        outer, streams.running = streams.running, source.next_call(label)
        try:
            value = key(source.agent, target.agent, self._world)
        finally:
            streams.running = outer
        return checked_key(value, target.agent)

    def narrow(self, rule: Rule, source: AgentState, targets: list[AgentState]) -> list[AgentState]:
        """The targets that the row's policy leaves in."""
        policy, label = rule.row.choose, rule.labels["key"]
        if isinstance(policy, AllBest) and targets:
            values = [self.value(policy.key, label, source, target) for target in targets]
            highest = max(values)
            return [t for t, value in zip(targets, values, strict=True) if value == highest]
        if isinstance(policy, Filtered) and targets:
            agents = tuple([target.agent for target in targets])
            given = self._streams.call(source, label, _kept, policy, source, agents, self._world)
            listed = given if hasattr(given, "__iter__") else [None]
            kept = {agent._evsim if isinstance(agent, Agent) else None for agent in listed}
            if not kept.issubset(targets):
                raise ModelError(
                    f"Filtered must return some of the targets it is given, not {given!r}."
                )
            return [target for target in targets if target in kept]
        return targets

    def draw(self, source: AgentState, way: int, options: list[Option]) -> tuple[Rule, Any]:
        """First an interaction, then its targets."""
        if options[0][0] is options[-1][0]:  # Speed: they are all of one row.
            group = options.copy()
        else:
            group = self._sample(_by_interaction(options), 1)[0]
        rule = group[0][0]
        if way == WAITING or group[0][1] is None:
            return self._sample(group, 1)[0]  # A waiter takes whichever comes free first.
        if not rule.many:
            return self._pick(source, group, 1)[0]
        if rule.places is not None:
            return rule, rule.as_target(self._fill(rule, source, group))
        free: list[Option] = []
        wanted = len(group) if rule.row.count is ALL else min(rule.most, len(group))
        if way == INTERRUPTING and rule.row.count is not ALL:  # It interrupts as few as it can.
            free = [each for each in group if each[1] and each[1].claim is None]
            group = [each for each in group if each[1] and each[1].claim is not None]
            wanted = min(rule.least - len(free), len(group))
        picked: list[Any] = [target for _, target in free + self._pick(source, group, wanted)]
        if len(picked) > 1:
            picked.sort(key=BY_ID)
        return rule, Targets(picked)

    def pick(self, rule: Rule, source: AgentState, targets: list[AgentState]) -> Any:
        """One of them, by the row's policy."""
        group = [(rule, target) for target in targets]  # A waiter picks between its decisions too.
        return self._streams.resume(source, PICK, self._pick, source, group, 1)[0][1]

    def _fill(self, rule: Rule, source: AgentState, group: list[Any]) -> list[AgentState]:
        """The row's tuple, a family at a time."""
        taken: list[AgentState] = []
        for family in rule.families:
            left = [t for _, t in group if family in t.family.classes and t not in taken]
            while left and rule.has_room(taken, family):
                taken.append(self.pick(rule, source, left))
                left.remove(taken[-1])
        return taken

    def _pick(self, source: AgentState, group: list[Any], count: int) -> list[Option]:
        if count == len(group):
            return group
        rule: Rule = group[0][0]
        policy, label = rule.row.choose, rule.labels["key"]
        if policy is NEAREST:
            lengths = self._distances(source, [target for _, target in group])
            return self._highest(group, [-length for length in lengths], count)
        if not isinstance(policy, (Best, Weighted)):
            return self._sample(group, count)
        key = policy.key
        values = [self.value(key, label, source, option[1]) for option in group]
        if isinstance(policy, Best):
            return self._highest(group, values, count)
        return self._weighted(group, values, count)

    def _sample(self, items: list[T], count: int) -> list[T]:
        """The first steps of Fisher and Yates's shuffle. Taking all draws nothing."""
        if count < len(items):
            for i in range(count):
                j = i + int((len(items) - i) * self._streams.draw())
                items[i], items[j] = items[j], items[i]
        return items[:count]

    def _highest(self, items: list[T], values: list[Any], count: int) -> list[T]:
        edge = max(values) if count == 1 else sorted(values)[-count]
        above: list[T] = []
        level: list[T] = []
        for place, value in enumerate(values):
            if value == edge:
                level.append(items[place])
            elif count > 1 and value > edge:
                above.append(items[place])
        return above + self._sample(level, count - len(above))

    def _weighted(self, items: list[T], weights: list[Any], count: int) -> list[T]:
        """Without replacement. Those of weight zero go last, by a uniform draw."""
        for weight in weights:
            check_weight(weight)
        picked: list[T] = []
        while len(picked) < count:
            total: Any = 0.0
            for weight in weights:  # Not sum(), whose rounding differs between Python's versions.
                total += weight
            if not total:
                return picked + self._sample(items, count - len(picked))
            left, last = total * self._streams.draw(), 0
            for i, weight in enumerate(weights):
                if weight:
                    last, left = i, left - weight
                    if left < 0:
                        break
            picked.append(items.pop(last))
            del weights[last]
        return picked


def _kept(policy: Filtered, source: AgentState, agents: tuple[Any, ...], world: Any) -> Any:
    given: Any = policy.keep(source.agent, agents, world)
    return [*given] if isinstance(given, Iterator) else given  # A generator would draw later.


def _by_interaction(options: list[Option]) -> list[list[Option]]:
    groups: list[list[Option]] = []
    group: list[Option] = []
    for option in options:
        if not group or option[0] is not group[-1][0]:
            group = next((each for each in groups if pick_together(each[0][0], option[0])), [])
            if not group:
                groups.append(group)
        group.append(option)
    return groups
