"""The Selection Unit: which tuple an agent starts."""

from typing import Any

from evsim.engine.clock import Clock
from evsim.engine.policies import Picker, Tuple, narrow, pool
from evsim.engine.randomness import Random
from evsim.engine.rule import Rule
from evsim.engine.state import BARRED, DROPPED, FREE, INTERRUPTING, WAITING, Group, State
from evsim.engine.ticks import show
from evsim.model.errors import add_context
from evsim.model.row import INTERRUPT, WAIT

# How the chosen tuple can be had, that tuple, and all those that it was drawn from.
Choice = tuple[int, tuple[Rule, Any], list[Tuple]]


def context(rule: Rule | None, source: State, target: State | Group | None, tick: int) -> str:
    """The place of an error, for its message."""
    on = "" if target is None else f" on {target.agent!r}"
    return f"{f'in {rule.name} by' if rule else 'for'} {source.agent!r}{on} at time {show(tick)}"


class Selection:
    def __init__(self, clock: Clock, random: Random, world: Any) -> None:
        self._clock = clock
        self._random = random
        self._world = world
        self._picker = Picker(random, world)

    def choose(self, agent: State) -> Choice | None:
        source, world = agent.agent, self._world
        best, picky = WAITING, False
        tuples: list[Tuple] = []
        try:
            for rules in agent.levels:
                for rule in rules:
                    trigger, prerequisite = rule.trigger, rule.prerequisite
                    target = None
                    if rule.targets is None:
                        if (trigger is None or trigger(source, None, world)) and (
                            prerequisite is None or prerequisite(source, None, world)
                        ):
                            if best != FREE:
                                best, tuples = FREE, []
                            tuples.append((rule, target))
                        continue
                    if not (targets := rule.targets(agent)):
                        continue
                    if rule.target_scopes:
                        targets = [*filter(rule.can_target, targets)]
                    served, dropped = False, 0
                    ways: dict[State, int] | None = {} if rule.picky else None
                    for target in targets:
                        # Conditions come before occupancy, so that `dropped` counts the tuples
                        # that only a busy target stopped.
                        if trigger is not None and not trigger(source, target.agent, world):
                            continue
                        if prerequisite and not prerequisite(source, target.agent, world):
                            continue
                        way = FREE if target.claim is None else self._way(rule, agent, target)
                        if way == DROPPED:
                            dropped += 1
                        elif ways is not None:
                            ways[target] = way
                        elif way <= WAITING:
                            served = True
                            if way < best:
                                best, tuples = way, []
                            if way == best:
                                tuples.append((rule, target))
                    if ways is not None:
                        target = None
                        way, found = self._pool(rule, agent, ways)
                        served, picky = bool(found), True
                        if found and way < best:
                            best, tuples = way, []
                        if way == best:
                            tuples += [(rule, each) for each in found]
                        if len(ways) + dropped < rule.least:
                            dropped = 0  # There would have been too few even so.
                    if served:
                        rule.tally.served += 1
                    if dropped:
                        rule.tally.dropped += dropped
                        rule.tally.starved += not served
                if tuples:
                    if picky and any(each.picky for each, _ in tuples):
                        rule, target = next(each for each, _ in tuples if each.picky), None
                        return best, self._picker.draw(agent, best, tuples), tuples
                    chosen = tuples[0] if len(tuples) == 1 else self._random.choice(tuples)
                    return best, chosen, tuples
        except BaseException as error:
            add_context(error, context(rule, agent, target, self._clock.tick))
            raise
        return None

    def _pool(self, rule: Rule, agent: State, ways: dict[State, int]) -> tuple[int, list[State]]:
        """For a row with a count or a policy: how it can be had, and from which targets."""
        return pool(rule, ways, self._narrow(rule, agent, [t for t in ways if ways[t] != BARRED]))

    def _narrow(self, rule: Rule, agent: State, targets: list[State]) -> list[State]:
        return narrow(rule, agent, targets, self._world)

    def _way(self, rule: Rule, agent: State, target: State) -> int:
        """How a target with a claim on it can be had."""
        claim, now = target.claim, self._clock.tick
        if claim is None or not rule.holds:
            return FREE
        if rule.when_busy is WAIT:
            expired_at, expired_on = agent.barred
            return BARRED if expired_at == now and rule in expired_on else WAITING
        # A claim decided at this instant is safe, or two agents could cut each other for ever.
        if rule.when_busy is INTERRUPT and claim.decided < now:
            return INTERRUPTING if claim.rule.interruptible and not claim.kept else DROPPED
        return DROPPED
