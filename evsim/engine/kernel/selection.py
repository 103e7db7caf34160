"""The Selection Unit: which of the possible tuples an agent starts."""

from typing import Any, Final

from evsim.engine.kernel.calls import CONDITION, context
from evsim.engine.kernel.definition import Definition
from evsim.engine.kernel.policies import Policies, enough_of
from evsim.engine.kernel.state import (
    DROPPED,
    EXPIRED_NOW,
    FREE,
    INTERRUPTING,
    WAITING,
    AgentState,
    Choice,
    Option,
    Plan,
    Rule,
)
from evsim.engine.kernel.supply import Supply
from evsim.engine.layers import DecisionNotes
from evsim.engine.randomness.keys import CHOICE
from evsim.engine.randomness.streams import Streams
from evsim.engine.time.clock import Clock
from evsim.engine.tracing.explanation import PASSED
from evsim.model.errors import add_context
from evsim.model.row import INTERRUPT, WAIT

_LEFT_OUT: Final[list[Option]] = []


def access(rule: Rule, source: AgentState, target: AgentState, now: int) -> int:
    """How a target can be had."""
    claim = target.claim
    if claim is None or (target.off is None and not rule.holds):
        return FREE
    if rule.when_busy is WAIT:
        return EXPIRED_NOW if source.has_expired(rule, now) else WAITING
    # A claim decided at this instant is safe, or two agents could cut each other for ever.
    if rule.when_busy is INTERRUPT and claim.decided < now and target.off is None:
        return INTERRUPTING if claim.rule.interruptible and not claim.kept else DROPPED
    return DROPPED


class Selection:
    def __init__(
        self,
        definition: Definition,
        policies: Policies,
        supply: Supply,
        streams: Streams,
        clock: Clock,
    ) -> None:
        self._supply = supply
        self._plans: dict[Rule, Plan] = {}  # Of this decision's QUEUE rows.
        self._definition = definition
        self._policies = policies
        self._streams = streams
        self._clock = clock

    def choose(self, agent: AgentState, notes: DecisionNotes | None) -> Choice | None:
        """From the highest priority that has a tuple: one of those that can be had the best way."""
        agent.decisions += 1
        best = WAITING
        options: list[Option] = []
        for rules in agent.levels:
            for rule in rules:
                if rule.queue is not None:
                    way = self._plan(rule, agent, notes)
                    if way < best:
                        best, options = way, []
                    if way == best:
                        options.append((rule, None))
                    continue
                if not (targets := self._definition.targets(rule, agent, notes)):
                    continue
                if len(targets) == 1 == len(rules) and not rule.uses_policy and notes is None:
                    # Speed: most decisions come to one tuple, whose target is free.
                    target: AgentState | None = targets[0]
                    if target is None:
                        return FREE, rule, None, _LEFT_OUT
                    if target.claim is None:
                        rule.totals.served += 1
                        return FREE, rule, target, _LEFT_OUT
                if rule.target is None:
                    way = FREE
                elif rule.uses_policy:
                    way, targets = self._by_policy(rule, agent, targets, notes)
                else:
                    way, targets = self._best_of(rule, agent, targets)
                if targets and way < best:
                    best, options = way, []
                if way == best:
                    for target in targets:
                        options.append((rule, target))
            if options:
                self._streams.running = agent, CHOICE, agent.decisions
                for rule, _ in options:
                    if rule.uses_policy:
                        return self._draw_by_policy(rule, agent, best, options)
                count = len(options)
                rule, target = options[int(count * self._streams.draw()) if count > 1 else 0]
                return best, rule, self._plans[rule] if rule.queue else target, options
        return None

    def _plan(self, rule: Rule, agent: AgentState, notes: DecisionNotes | None) -> int:
        """How a QUEUE row can be had. It counts as one tuple."""
        urgency = self._definition.urgency(rule, agent, notes)
        if urgency is None:
            return DROPPED
        way, self._plans[rule] = self._supply.plan(rule, agent, urgency, notes)
        self._clock.reading = CONDITION
        if way == WAITING and agent.has_expired(rule, self._clock.tick):
            way = EXPIRED_NOW
        if notes is not None:
            notes.plans[rule] = way, self._plans[rule]
        return way

    def _best_of(
        self, rule: Rule, agent: AgentState, targets: list[AgentState]
    ) -> tuple[int, list[AgentState]]:
        """The best way to have one of the targets, and those that can be had that way."""
        best, dropped = WAITING, 0
        found: list[AgentState] = []
        for target in targets:
            # Speed: most targets are free, and spare themselves the call.
            way = FREE if target.claim is None else access(rule, agent, target, self._clock.tick)
            if way < best:
                best, found = way, [target]
            elif way == best:
                found.append(target)
            elif way == DROPPED:
                dropped += 1
        _count(rule, bool(found), dropped)
        return best, found

    def _by_policy(
        self, rule: Rule, agent: AgentState, targets: list[AgentState], notes: DecisionNotes | None
    ) -> tuple[int, list[AgentState]]:
        """The same for a row with a count or a policy."""
        if not rule.narrows and rule.places is None and len(targets) >= rule.least:
            for target in targets:
                if access(rule, agent, target, self._clock.tick) != FREE:
                    break
            else:  # Speed: with enough targets, all free, nothing is left to weigh.
                rule.totals.served += 1
                return FREE, targets
        ways = {target: access(rule, agent, target, self._clock.tick) for target in targets}
        usable = [target for target in targets if ways[target] <= WAITING]
        try:
            kept = self._policies.narrow(rule, agent, usable)
        except BaseException as error:
            add_context(error, context(rule, agent, None, self._clock.tick))
            raise
        way, found = enough_of(rule, ways, kept)
        # With too few targets even counting the busy ones, those are not to blame.
        enough = len(targets) >= rule.least
        dropped = len([way for way in ways.values() if way == DROPPED]) if enough else 0
        _count(rule, bool(found), dropped)
        if notes is not None:
            for target in set(usable).difference(kept):
                notes.ruled_out[rule, target] = PASSED
            if not found:
                notes.too_few[rule] = len(kept)
        return way, found

    def _draw_by_policy(
        self, first: Rule, agent: AgentState, way: int, options: list[Option]
    ) -> Choice:
        try:
            drawn: tuple[Rule, Any] = self._policies.draw(agent, way, options)
        except BaseException as error:
            add_context(error, context(first, agent, None, self._clock.tick))
            raise
        rule, target = drawn
        return way, rule, self._plans[rule] if rule.queue else target, options


def _count(rule: Rule, served: bool, dropped: int) -> None:
    """Keep the totals that the warning of starvation reads."""
    totals = rule.totals
    if served:
        totals.served += 1
    if dropped:
        totals.dropped += dropped
        totals.starved += not served
