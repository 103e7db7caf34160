"""Which targets a source of a QUEUE row could have now. Nothing here changes the ledger."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from evsim.engine.kernel import rankings
from evsim.engine.kernel.calls import Calls
from evsim.engine.kernel.definition import Definition
from evsim.engine.kernel.ledger import Ledger
from evsim.engine.kernel.policies import Policies
from evsim.engine.kernel.queue import Request, rank_of
from evsim.engine.kernel.rankings import Key, Ranking, Rankings
from evsim.engine.kernel.state import (
    FREE,
    INTERRUPTING,
    WAITING,
    AgentState,
    OpenRecord,
    Plan,
    Rule,
)
from evsim.engine.layers import DecisionNotes
from evsim.engine.matrix import Matrix
from evsim.engine.population import Population
from evsim.engine.tracing.explanation import NO_PREREQUISITE, PASSED
from evsim.space.grid import BY_ID

Found = dict[AgentState, None]
Kept = set[AgentState] | None  # What a policy leaves in. None if the row has none that narrows.
_HELD: tuple[Key, ...] = (rankings.free, rankings.reserved)
_SHARED: tuple[Key, ...] = (rankings.on_duty,)


class Supply:
    def __init__(
        self,
        matrix: Matrix,
        population: Population,
        rankings: Rankings,
        definition: Definition,
        policies: Policies,
        ledger: Ledger,
        calls: Calls,
    ) -> None:
        self._matrix = matrix
        self._population = population
        self._rankings = rankings
        self._definition = definition
        self._policies = policies
        self._ledger = ledger
        self._calls = calls
        self._notes: DecisionNotes | None = None  # While it plans for an observer.
        self._first_rankings: dict[Rule, Ranking] = {}  # Of the rows that take the first.
        self._rules_seen = 0
        self._any_takes_several = False  # Of those rules.

    def plan(
        self, rule: Rule, source: AgentState, urgency: float, notes: DecisionNotes | None
    ) -> tuple[int, Plan]:
        """What `find` gives for a source that is still deciding."""
        request = Request(urgency, rank_of(urgency, self._ledger.next_id))
        if (first := self._first(rule, source)) is not None:
            return FREE if first else WAITING, Plan(request, first)
        wait = OpenRecord(self._ledger.next_id, rule, source, self._ledger.clock.tick)
        wait.request = request
        self._notes = notes
        way, found = self._search(wait)
        self._notes = None
        lingers = way == FREE and rule.row.linger is not None and len(found) < rule.most
        return WAITING if lingers else way, Plan(request, found)

    def find(self, wait: OpenRecord) -> tuple[int, Found]:
        """How it could have enough targets, and which. Or WAITING, and those to be had so far.

        After what it has reserved come the free, then what later waiters have reserved, and last
        the targets of less urgent interactions.
        """
        if (first := self._first(wait.rule, wait.source)) is not None:
            return FREE if first else WAITING, first
        return self._search(wait)

    def _first(self, rule: Rule, source: AgentState) -> Found | None:
        """Speed: for most rows, the first in the order, or nobody. None if it needs a search."""
        if not rule.takes_first or rule.target_scopes:
            return None
        ranking = self._first_rankings.get(rule)
        if ranking is None:
            family, key = self._matrix.family(rule.target), _keys_of(rule)[0]
            ranking = self._first_rankings[rule] = self._rankings.of(family, key)
        if (first := ranking.after(None)) is not None:
            return None if first is source else {first: None}
        if rule.row.preempts:
            return None
        if self._may_any_reserve():
            return None if self._rankings.of(ranking.family, _keys_of(rule)[-1]).after(None) else {}
        return {}

    def _may_any_reserve(self) -> bool:
        rules = self._matrix.rules
        while self._rules_seen < len(rules):
            self._any_takes_several = self._any_takes_several or rules[self._rules_seen].many
            self._rules_seen += 1
        return self._any_takes_several

    def _search(self, wait: OpenRecord) -> tuple[int, Found]:
        rule, keys = wait.rule, _keys_of(wait.rule)
        found = self._gather(wait, keys, self._kept(wait, keys))
        if len(found) >= rule.least:
            return FREE, found
        if rule.holds and rule.row.preempts:
            kept = self._kept(wait, (*keys, rankings.interruptible))
            had = found if kept is None else self._gather(wait, keys, kept)
            more = dict(had)
            self._add(wait, more, rankings.interruptible, rule.least, kept)
            if len(more) >= rule.least:
                return INTERRUPTING, self._spare_victims(wait, had, more, kept)
        return WAITING, found

    def fits(self, wait: OpenRecord, agent: AgentState) -> bool:
        """For one member of the row's families, whatever it is doing.

        A policy that narrows several targets judges them together, which only `find` does.
        """
        rule = wait.rule
        if agent is wait.source or not self._can_undergo(wait, agent):
            return False
        return rule.many or not rule.narrows or bool(self._narrow(wait, [agent]))

    def needs_a_waiter(self, wait: OpenRecord) -> bool:
        """Whether it cannot have enough without an agent that is itself waiting."""
        rule, lacks_a_waiter = wait.rule, False
        others: Found = {}
        for family in rule.families:
            members: Iterable[AgentState]
            if rule.row.within is None:
                # Speed: a dict is slow to read from the end at which a store loses its members.
                members = reversed(self._matrix.family(family).members)
            else:
                members = self._in_reach(wait, family)
            passed_over = False
            for agent in members:
                if len(others) == rule.least or not rule.has_room(others, family):
                    break
                if agent not in others and self.fits(wait, agent):
                    claim = agent.claim
                    if claim is not None and claim.start is None and claim.source is agent:
                        passed_over = True
                    else:
                        others[agent] = None
            # Only a family that stays short has been gone through whole, whatever the order.
            lacks_a_waiter = lacks_a_waiter or (passed_over and rule.has_room(others, family))
        return lacks_a_waiter and len(others) < rule.least

    def _can_undergo(self, wait: OpenRecord, agent: AgentState) -> bool:
        rule = wait.rule
        if not rule.selective or self._definition.still_possible(wait, agent):
            return True
        if self._notes is not None:
            self._notes.ruled_out[rule, agent] = (
                NO_PREREQUISITE if rule.can_target(agent) else PASSED
            )
        return False

    def _kept(self, wait: OpenRecord, keys: tuple[Key, ...]) -> Kept:
        """A policy sees all that could be had at once, as it may test the group."""
        if not wait.rule.narrows:
            return None
        pool: Found = dict(wait.reserved or {})
        for key in keys:
            for family in wait.rule.families:
                pool |= dict.fromkeys(self._candidates(wait, family, key, pool))
        kept = set(self._narrow(wait, sorted(pool, key=BY_ID)))
        if self._notes is not None:
            self._notes.ruled_out |= {(wait.rule, a): PASSED for a in pool if a not in kept}
        return kept

    def _narrow(self, wait: OpenRecord, agents: list[AgentState]) -> list[AgentState]:
        narrow = self._policies.narrow
        return self._calls.ask(wait, None, narrow, wait.rule, wait.source, agents) or []

    def _gather(self, wait: OpenRecord, keys: tuple[Key, ...], kept: Kept) -> Found:
        found: Found = {}
        for agent in wait.reserved or ():
            if kept is None or (agent in kept and _has_room(wait.rule, found, agent)):
                found[agent] = None
        for key in keys:
            self._add(wait, found, key, wait.rule.most, kept)
        return found

    def _add(self, wait: OpenRecord, found: Found, key: Key, most: int, kept: Kept) -> None:
        rule = wait.rule
        # A policy ranks only the free. The others are taken from whoever loses least.
        picks = rule.row.choose is not None and key in (rankings.free, rankings.on_duty)
        for family in rule.families:
            if len(found) < most and rule.has_room(found, family):
                agents = self._candidates(wait, family, key, found)
                if kept is not None:
                    agents = filter(kept.__contains__, agents)
                elif picks:
                    agents = self._by_policy(wait, [*agents])
                for agent in agents:
                    found[agent] = None
                    if len(found) == most or not rule.has_room(found, family):
                        break

    def _candidates(
        self, wait: OpenRecord, family: Any, key: Key, found: Found
    ) -> Iterator[AgentState]:
        """Those that fit, in the order of the key."""
        rule, source = wait.rule, wait.source
        members: Iterable[AgentState]
        if rule.row.within is None:
            members = self._rankings.of(self._matrix.family(family), key).members()
        else:
            members = sorted(filter(key, self._in_reach(wait, family)), key=key)
        if key is rankings.reserved:
            members = takewhile(lambda agent: -key(agent)[0] > wait.rank, members)
        elif key is rankings.interruptible:
            members = takewhile(lambda agent: key(agent)[0] < wait.urgency, members)
        for agent in members:
            if agent is not source and agent not in found and self._can_undergo(wait, agent):
                yield agent

    def _in_reach(self, wait: OpenRecord, family: Any) -> list[AgentState]:
        in_reach = self._population.in_reach
        near = self._calls.ask(wait, None, in_reach, wait.rule, wait.source, self._notes)
        return [agent for agent in near or () if family in agent.family.classes]

    def _by_policy(self, wait: OpenRecord, left: list[AgentState]) -> Iterator[AgentState]:
        pick = self._policies.pick
        while left:
            best = self._calls.ask(wait, None, pick, wait.rule, wait.source, left) or left[0]
            left.remove(best)
            yield best

    def _spare_victims(self, wait: OpenRecord, had: Found, found: Found, kept: Kept) -> Found:
        """An interruption frees all of its targets, which may make another needless."""
        victims: list[Any] = [*{agent.claim: None for agent in found if agent not in had}]
        victims.sort(key=lambda victim: (-victim.urgency, victim.start, victim.rank))
        for victim in [*victims] if len(victims) > 1 else []:
            without = dict(had)
            for other in victims:
                for agent in (*other.targets, other.source) if other is not victim else ():
                    # It does not free a target that it only shares.
                    freed = agent.claim is other and (agent is not other.source or agent in found)
                    wanted = freed and (kept is None or agent in kept)
                    if wanted and self._helps(wait, without, agent):
                        without[agent] = None
            if len(without) == wait.rule.least:
                victims.remove(victim)
                found = without
        return found

    def _helps(self, wait: OpenRecord, found: Found, agent: AgentState) -> bool:
        rule = wait.rule
        if len(found) >= rule.least or not agent.alive or rankings.interruptible(agent) is None:
            return False
        return _has_room(rule, found, agent) and agent not in found and self.fits(wait, agent)


def _keys_of(rule: Rule) -> tuple[Key, ...]:
    return _HELD if rule.holds else _SHARED


def _has_room(rule: Rule, found: Found, agent: AgentState) -> bool:
    return any(f in agent.family.classes and rule.has_room(found, f) for f in rule.families)
