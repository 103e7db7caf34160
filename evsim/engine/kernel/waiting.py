"""Waiting: a waiter takes whichever of its candidates comes free first."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, Protocol

from evsim.engine.kernel.activation import Activation
from evsim.engine.kernel.calls import Calls
from evsim.engine.kernel.definition import Definition
from evsim.engine.kernel.ledger import Ledger
from evsim.engine.kernel.policies import Policies
from evsim.engine.kernel.state import AgentState, OpenRecord, Rule, Targets
from evsim.engine.kernel.totals import CANCELLED, EXPIRED
from evsim.engine.population import Population
from evsim.model.policy import ALL
from evsim.space.grid import BY_ID


class Lifecycle(Protocol):
    """What comes after a wait."""

    def start(self, record: OpenRecord, target: Any) -> None: ...
    def close(self, record: OpenRecord, outcome: str) -> None: ...
    def free(self, agent: AgentState) -> None: ...


class Waiting:
    """Each waiter knows its candidates, and each candidate its waiters, oldest first.

    A free agent is offered to its waiters before it may decide, so it cannot start to wait while
    an older waiter counts on it. That is why waiting alone never deadlocks. A waiter
    that needs several targets holds those it gets, and by the same order never wants one that a
    younger waiter has reserved.
    """

    def __init__(
        self,
        lifecycle: Lifecycle,
        definition: Definition,
        policies: Policies,
        activation: Activation,
        ledger: Ledger,
        population: Population,
        calls: Calls,
    ) -> None:
        self._lifecycle = lifecycle
        self._definition = definition
        self._policies = policies
        self._activation = activation
        self._ledger = ledger
        self._population = population
        self._calls = calls
        self._clock = ledger.clock

    def join(self, wait: OpenRecord, candidates: list[AgentState]) -> None:
        rule, now = wait.rule, self._clock.tick
        wait.candidates = {}
        rule.waiters[wait] = None
        rule.totals.waiting_area -= now
        for candidate in candidates:
            self._add_candidate(wait, candidate)
        if rule.many:
            wait.reserved = {}
            for candidate in candidates:
                if candidate.claim is None:
                    self._reserve(wait, candidate)
        if rule.row.patience is not None:
            patience = self._calls.ticks(wait, None, rule.row.patience, "patience")
            if patience is None:
                self._lifecycle.close(wait, CANCELLED)
            else:
                wait.due = now + patience
                self._activation.review(wait, now + patience)
        self._ledger.tell_of(wait)

    def leave(self, wait: OpenRecord) -> None:
        for candidate in wait.candidates or ():
            assert candidate.waiters is not None
            del candidate.waiters[wait]
        del wait.rule.waiters[wait]
        wait.rule.totals.waiting_area += self._clock.tick
        wait.candidates = None
        if wait.due is not None:
            wait.due = None
            self._activation.note_dead()

    def announce(self, agent: AgentState) -> None:
        """Have a new or woken agent shown to the waiters, among this instant's offers."""
        for rule in agent.family.target_of:
            if rule.waiters:
                agent.unannounced = True
                self._activation.offer(agent)
                return

    def offer(self, agent: AgentState) -> None:
        """Give the agent, if it is free, to the oldest of its waiters that can still use it."""
        if agent.unannounced and agent.alive:
            agent.unannounced = False
            self._show_to_waiters(agent)
        ranked: dict[Rule, list[OpenRecord]] = {}
        while agent.waiters and agent.claim is None:
            wait = next(iter(agent.waiters))
            if wait.rule.row.triage is not None:
                wait = self._most_urgent(wait.rule, agent, ranked)
            if not self._definition.still_possible(wait, agent):
                self.drop_candidate(wait, agent)
            elif wait.reserved is None:
                self.leave(wait)
                self._lifecycle.start(wait, agent)
            else:
                self._reserve(wait, agent)
                self._start_if_enough(wait)

    def review(self, wait: OpenRecord) -> None:
        """End a wait that has too few candidates left, or no patience."""
        now = self._clock.tick
        if len(wait.candidates or ()) < wait.rule.least:
            self._lifecycle.close(wait, CANCELLED)
        elif wait.reserved and self._start_if_enough(wait):
            pass  # It waited for all, and the last one has dropped out.
        elif wait.due is not None and wait.due <= now:
            expired_at, expired_on = wait.source.expired
            wait.source.expired = (now, (*(expired_on if expired_at == now else ()), wait.rule))
            self._lifecycle.close(wait, EXPIRED)

    def drop_candidate(self, wait: OpenRecord, candidate: AgentState) -> None:
        assert wait.candidates is not None and candidate.waiters is not None
        del wait.candidates[candidate], candidate.waiters[wait]
        if wait.reserved and candidate in wait.reserved:
            del wait.reserved[candidate]
            if candidate.alive:
                self._lifecycle.free(candidate)
        if len(wait.candidates) < wait.rule.least or wait.rule.row.count is ALL:
            # After this instant's offers, so that a change of shift does not scatter the queue.
            self._activation.review(wait, self._clock.soonest)
        self._ledger.tell_of(wait)

    def _add_candidate(self, wait: OpenRecord, candidate: AgentState) -> None:
        assert wait.candidates is not None
        if candidate.waiters is None:
            candidate.waiters = OrderedDict()
        wait.candidates[candidate] = candidate.waiters[wait] = None

    def _most_urgent(
        self, rule: Rule, agent: AgentState, ranked: dict[Rule, list[OpenRecord]]
    ) -> OpenRecord:
        """The row's waiter with the highest key. Of equals, the oldest."""
        key: Any = rule.row.triage
        waiters = agent.waiters or OrderedDict()
        if not ranked.get(rule) or ranked[rule][-1] not in waiters:
            waits = [wait for wait in waiters if wait.rule is rule]

            def rank() -> list[OpenRecord]:
                value = self._policies.value
                return sorted(waits, key=lambda wait: (value(key, wait.source, agent), -wait.id))

            ranked[rule] = self._calls.ask(waits[0], agent, rank) or waits[::-1]
        return ranked[rule].pop()

    def _reserve(self, wait: OpenRecord, agent: AgentState) -> None:
        assert wait.reserved is not None
        self._ledger.claim(agent, wait)
        wait.reserved[agent] = None
        if agent.next_decision is not None:
            self._activation.cancel_decision(agent)
        self._ledger.tell_of(wait)

    def _start_if_enough(self, wait: OpenRecord) -> bool:
        reserved, candidates = wait.reserved, wait.candidates
        assert reserved is not None and candidates is not None
        if not _has_enough(wait):
            return False
        for agent in [*candidates]:
            if agent in reserved and not self._definition.still_possible(wait, agent):
                self.drop_candidate(wait, agent)
        if not _has_enough(wait):
            return False
        # Others that have come free at this instant, and are due to it, fill a range.
        for agent in candidates:
            due = agent.claim is None and next(iter(agent.waiters or ())) is wait
            room = len(reserved) < wait.rule.most
            if due and room and self._definition.still_possible(wait, agent):
                self._reserve(wait, agent)
        self.leave(wait)
        self._lifecycle.start(wait, Targets(sorted(reserved, key=BY_ID)))
        return True

    def _show_to_waiters(self, agent: AgentState) -> None:
        known = agent.waiters or OrderedDict()
        rules = [rule for rule in agent.family.target_of if rule.waiters]
        # Speed: waking a server that the whole queue knows must not cost a pass over the queue.
        if len(known) == sum([len(rule.waiters) for rule in rules]):
            return
        waits = {*known, *[wait for rule in rules for wait in self._waiters_near(rule, agent)]}
        agent.waiters = None
        for wait in sorted(waits, key=BY_ID):
            if wait in known or self._admits(wait, agent):
                self._add_candidate(wait, agent)

    def _waiters_near(self, rule: Rule, agent: AgentState) -> Iterable[OpenRecord]:
        # Speed: from the grid, or each birth would cost a pass over the waiters of the whole space.
        if (near := self._population.sources_near(rule, agent)) is None:
            return rule.waiters
        return [
            a.claim for a in near if a.claim and a.claim in rule.waiters and a.claim.source is a
        ]

    def _admits(self, wait: OpenRecord, agent: AgentState) -> bool:
        """Whether a new or woken agent becomes a candidate."""
        rule = wait.rule
        # One that waits for all would never catch up with the newcomers.
        if rule.row.count is ALL or not self._definition.still_possible(wait, agent, is_new=True):
            return False
        if not rule.uses_policy:
            return True
        targets = sorted([*(wait.candidates or ()), agent], key=BY_ID)
        kept = self._calls.ask(wait, agent, self._policies.narrow, rule, wait.source, targets)
        return agent in (kept or ())


def _has_enough(wait: OpenRecord) -> bool:
    needs = max(len(wait.candidates or ()), 1) if wait.rule.row.count is ALL else wait.rule.least
    return len(wait.reserved or ()) >= needs
