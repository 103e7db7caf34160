"""Waiting: a waiter takes whichever of its candidates comes free first."""

from collections import OrderedDict
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, Protocol

from evsim.engine.kernel.activation import Activation
from evsim.engine.kernel.calls import Calls
from evsim.engine.kernel.definition import Definition
from evsim.engine.kernel.ledger import Ledger
from evsim.engine.kernel.policies import Policies
from evsim.engine.kernel.rankings import Rankings
from evsim.engine.kernel.state import AgentState, Family, OpenRecord, Rule
from evsim.engine.kernel.totals import CANCELLED, EXPIRED, OPEN
from evsim.engine.population import Population
from evsim.model.policy import ALL
from evsim.space.grid import BY_ID


class Lifecycle(Protocol):
    """What comes after a wait."""

    def start(self, record: OpenRecord, target: Any) -> None: ...
    def close(self, record: OpenRecord, outcome: str) -> None: ...
    def free(self, agent: AgentState) -> None: ...
    def interrupt(self, agent: AgentState) -> None: ...
    def end_free_wait(self, agent: AgentState) -> None: ...
    def is_wanted_ahead(self, agent: AgentState, rank: int) -> bool: ...


class Waiting:
    """Each waiter knows its candidates, and each candidate its waiters, oldest first.

    A free agent is offered to its waiters before it may decide, so it cannot start to wait while
    an older waiter counts on it. That is why waiting alone never deadlocks. A waiter
    that needs several targets holds those it gets, and by the same order never wants one that a
    younger waiter has reserved.

    On a row with no reach, a waiter with too few candidates keeps its place but is not held. That
    is its `free_wait`.
    """

    def __init__(
        self,
        lifecycle: Lifecycle,
        definition: Definition,
        policies: Policies,
        activation: Activation,
        ledger: Ledger,
        rankings: Rankings,
        population: Population,
        calls: Calls,
    ) -> None:
        self._lifecycle = lifecycle
        self._definition = definition
        self._policies = policies
        self._activation = activation
        self._ledger = ledger
        self._rankings = rankings
        self._population = population
        self._calls = calls
        self._clock = ledger.clock

    def join(self, wait: OpenRecord, candidates: list[AgentState]) -> None:
        rule, now = wait.rule, self._clock.tick
        wait.candidates = {}
        rule.waiters[wait] = None
        rule.totals.waiting_area -= now
        self._ledger.tallies.queues[rule.name].change(1, now)
        for candidate in candidates:
            self._add_candidate(wait, candidate)
        if rule.many:
            wait.reserved = {}
        if rule.queue is not None:
            rule.queue.note(wait, wait.rank)
        self._review_reservers(wait.source)
        for candidate in candidates:
            if candidate.claim is not None:
                self.take_from_later(candidate, wait)
            elif rule.many and rule.holds:
                self.reserve(wait, candidate)
        if rule.row.patience is not None and wait.resumes is None:
            patience = self._calls.ticks(wait, None, rule.row.patience, "patience")
            if patience is None:
                self._lifecycle.close(wait, CANCELLED)
            else:
                wait.due = now + patience
                self._activation.review(wait, now + patience)
        self._ledger.tell_of(wait)

    def join_if_nobody(self, agent: AgentState) -> None:
        """An agent with nothing to do joins the first row that lacks only somebody to wait for."""
        for level in agent.levels:
            for rule in level:
                if rule.keeps_place and self._lacks_members(rule, agent):
                    wait = self._ledger.open(rule, agent)
                    self.join(wait, [])
                    if wait.outcome is OPEN:
                        self._ledger.release(agent)
                        agent.free_wait = wait
                    return

    def go_on(self, wait: OpenRecord, candidates: list[AgentState]) -> bool:
        """Some targets fit a free waiter. False if they are too few, and it stays free.

        Older waiters are shown them first. So that none is passed over, each busy member of the
        family is shown to all when it comes free.
        """
        rule = wait.rule
        for member in self._members(wait.source, rule):
            if member.claim is not None:
                member.unannounced = True
        if rule.holds:
            candidates = [each for each in candidates if not _waits_behind(each, wait)]
        if len(candidates) < rule.least:
            return False
        self._hold_again(wait)
        for candidate in candidates:
            overtakes = (
                bool(candidate.waiters) and next(reversed(candidate.waiters or ())).id > wait.id
            )
            self._add_candidate(wait, candidate)
            if overtakes:
                candidate.waiters = OrderedDict.fromkeys(sorted(candidate.waiters or (), key=BY_ID))
            if rule.holds:
                self.take_from_later(candidate, wait)
            if candidate.claim is None or not rule.holds:
                self.announce(candidate)
        return True

    def leave(self, wait: OpenRecord) -> None:
        source = wait.source
        if source.free_wait is wait:
            source.free_wait = None
            if source.alive and source.levels:
                self._activation.ask(source)
        if wait.rule.queue is not None:
            wait.rule.queue.remove(wait.rank)
        self._review_reservers(source)
        if wait.rule.interruptible and _is_open_to_preemptors(source):
            self._activation.offer(source)  # They could not take it while it waited.
        if wait.candidates:
            for candidate in wait.candidates:
                assert candidate.waiters is not None
                del candidate.waiters[wait]
        del wait.rule.waiters[wait]
        wait.rule.totals.waiting_area += self._clock.tick
        self._ledger.tallies.queues[wait.rule.name].change(-1, self._clock.tick)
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

    def show(self, agent: AgentState) -> None:
        """Make a new or woken agent a candidate of the waiters that it fits."""
        # Not while a wait holds it, or an older waiter could come to wait for a younger one.
        in_a_wait = agent.claim is not None and agent.claim.start is None
        if agent.unannounced and agent.alive and not in_a_wait:
            agent.unannounced = False
            self._show_to_waiters(agent)

    def serve(self, agent: AgentState, before: int | None) -> None:
        """Give the agent, if it is free, to its oldest waiter that can use it, up to a rank."""
        if not agent.waiters:
            return
        ranked: dict[Rule, list[OpenRecord]] = {}
        self._share(agent)
        while agent.waiters and agent.claim is None:
            wait = _first_that_holds(agent.waiters)
            if wait is None or (before is not None and wait.id > before):
                return
            if wait.rule.row.triage is not None:
                wait = self._most_urgent(wait.rule, agent, ranked)
            if not self._definition.still_possible(wait, agent):
                self.drop_candidate(wait, agent)
            elif wait.reserved is None:
                self.leave(wait)
                self._lifecycle.start(wait, agent)
            else:
                self.reserve(wait, agent)
                self._start_if_enough(wait)

    def review(self, wait: OpenRecord) -> None:
        """Deal with a wait that has too few candidates left, or no patience."""
        rule, too_few = wait.rule, len(wait.candidates or ()) < wait.rule.least
        if too_few and not rule.keeps_place:
            self._lifecycle.close(wait, CANCELLED)
        elif wait.reserved and self._start_if_enough(wait):
            pass  # It waited for all, and the last one has dropped out.
        elif rule.many and not (rule.holds or too_few) and self._start_if_on_duty(wait):
            pass
        elif wait.due is not None and wait.due <= self._clock.tick:
            self.expire(wait)
        elif too_few and wait.source.claim is wait:
            self._set_free(wait)

    def review_soon(self, wait: OpenRecord) -> None:
        """After this instant's offers, so that a change of shift does not scatter the queue."""
        self._activation.review(wait, self._clock.soonest)

    def expire(self, wait: OpenRecord) -> None:
        now, (expired_at, expired_on) = self._clock.tick, wait.source.expired
        wait.source.expired = (now, (*(expired_on if expired_at == now else ()), wait.rule))
        self._lifecycle.close(wait, EXPIRED)

    def reserve(self, wait: OpenRecord, agent: AgentState) -> None:
        assert wait.reserved is not None
        self._ledger.claim(agent, wait)
        self._lifecycle.end_free_wait(agent)
        wait.reserved[agent] = None
        self._rankings.note(agent)
        if wait.rule.queue is not None:
            wait.rule.queue.note(wait, wait.rank)
        if agent.next_decision is not None:
            self._activation.cancel_decision(agent)
        self._ledger.tell_of(wait)

    def unreserve(self, wait: OpenRecord, agent: AgentState) -> None:
        assert wait.reserved is not None
        del wait.reserved[agent]
        if agent.alive:
            self._lifecycle.free(agent)
        if wait.rule.queue is not None and wait.candidates is not None:
            wait.rule.queue.note(wait, wait.rank)
            self.review_soon(wait)
        self._ledger.tell_of(wait)

    def take_from_later(self, agent: AgentState, wait: OpenRecord) -> None:
        """Free the agent, if a waiter behind that one has reserved it."""
        claim = agent.claim
        if claim is not None and agent in (claim.reserved or ()) and claim.rank > wait.rank:
            self.unreserve(claim, agent)

    def by_triage(self, waits: list[OpenRecord], agent: AgentState) -> list[OpenRecord]:
        """Some waiters of one row, with the highest key last. Of equals, the oldest is last."""
        key: Any = waits[0].rule.row.triage

        def rank() -> list[OpenRecord]:
            value = partial(self._policies.value, key, waits[0].rule.labels["triage"])
            return sorted(waits, key=lambda wait: (value(wait.source, agent), -wait.rank))

        return self._calls.ask(waits[0], agent, rank) or waits[::-1]

    def drop_candidate(self, wait: OpenRecord, candidate: AgentState) -> None:
        assert wait.candidates is not None and candidate.waiters is not None
        del wait.candidates[candidate], candidate.waiters[wait]
        if wait.reserved and candidate in wait.reserved:
            self.unreserve(wait, candidate)
        if len(wait.candidates) < wait.rule.least or wait.rule.row.count is ALL:
            self.review_soon(wait)
        self._ledger.tell_of(wait)

    def _review_reservers(self, source: AgentState) -> None:
        """Those that need it reserve nothing while it waits."""
        for rule in source.family.queued_for:
            if rule.many and rule.row.reserve:
                for wait in rule.waiters:
                    self.review_soon(wait)

    def _add_candidate(self, wait: OpenRecord, candidate: AgentState) -> None:
        assert wait.candidates is not None
        if candidate.waiters is None:
            candidate.waiters = OrderedDict()
        wait.candidates[candidate] = candidate.waiters[wait] = None

    def _most_urgent(
        self, rule: Rule, agent: AgentState, ranked: dict[Rule, list[OpenRecord]]
    ) -> OpenRecord:
        waiters = agent.waiters or OrderedDict()
        if not ranked.get(rule) or ranked[rule][-1] not in waiters:
            ranked[rule] = self.by_triage([wait for wait in waiters if wait.rule is rule], agent)
        return ranked[rule].pop()

    def _members(self, source: AgentState, rule: Rule) -> Collection[AgentState]:
        family: Family = source.family.kernel.matrix.family(rule.target)
        return family.members

    def _lacks_members(self, rule: Rule, agent: AgentState) -> bool:
        members = self._members(agent, rule)
        if len(members) - (agent in members) >= rule.least:
            return False
        barred = agent.has_expired(rule, self._clock.tick)
        return not barred and self._definition.has_motive(rule, agent)

    def _set_free(self, wait: OpenRecord) -> None:
        self._drop_candidates(wait)
        wait.source.free_wait = wait
        self._lifecycle.free(wait.source)

    def _drop_candidates(self, wait: OpenRecord) -> None:
        for candidate in [*(wait.candidates or ())]:
            self.drop_candidate(wait, candidate)

    def _hold_again(self, wait: OpenRecord) -> None:
        source = wait.source
        source.free_wait = None
        self._ledger.claim(source, wait)
        self._review_reservers(source)
        if source.next_decision is not None:
            self._activation.cancel_decision(source)

    def _share(self, agent: AgentState) -> None:
        """Start the waits that need not hold the agent, whoever else has it."""
        for rule in agent.family.target_of:
            if rule.waiters and not rule.holds:
                break
        else:
            return
        for wait in [wait for wait in agent.waiters or () if not wait.rule.holds]:
            if agent.off is not None or agent not in (wait.candidates or ()):
                continue
            if wait.rule.many:
                self._start_if_on_duty(wait)
            elif self._definition.still_possible(wait, agent):
                self.leave(wait)
                self._lifecycle.start(wait, agent)
            else:
                self.drop_candidate(wait, agent)

    def _start_if_on_duty(self, wait: OpenRecord) -> bool:
        """For several targets that it need not hold."""
        rule, candidates = wait.rule, wait.candidates or {}
        for agent in [*candidates]:
            if agent.off is None and not self._definition.still_possible(wait, agent):
                self.drop_candidate(wait, agent)
        if len(candidates) < rule.least:
            self._drop_candidates(wait)
            return False
        found = [agent for agent in candidates if agent.off is None]
        if len(found) < (len(candidates) if rule.row.count is ALL else rule.least):
            return False
        self.leave(wait)
        self._lifecycle.start(wait, rule.as_target(found[: rule.most]))
        return True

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
            due = due and len(reserved) < wait.rule.most
            due = due and not self._lifecycle.is_wanted_ahead(agent, wait.rank)
            if due and self._definition.still_possible(wait, agent):
                self.reserve(wait, agent)
        self.leave(wait)
        self._lifecycle.start(wait, wait.rule.as_target([*reserved]))
        return True

    def _show_to_waiters(self, agent: AgentState) -> None:
        known = agent.waiters or OrderedDict()
        rules = [rule for rule in agent.family.target_of if rule.waiters and rule.queue is None]
        # Speed: waking a server that the whole queue knows must not cost a pass over the queue.
        if len(known) == sum([len(rule.waiters) for rule in rules]):
            return
        waits = {*known, *[wait for rule in rules for wait in self._waiters_near(rule, agent)]}
        agent.waiters = None
        for wait in sorted(waits, key=BY_ID):
            if wait in known:
                self._add_candidate(wait, agent)
            elif wait.source is not agent:
                self._show_to(wait, agent)

    def _show_to(self, wait: OpenRecord, agent: AgentState) -> None:
        source = wait.source
        is_free = source.free_wait is wait
        if is_free and source.waiters:  # It is about to be offered to them, and they go first.
            self._activation.ask(source)
        elif is_free and wait.rule.many:
            self._try_again(wait)
        elif self._admits(wait, agent):
            if is_free:
                self._hold_again(wait)
            self._add_candidate(wait, agent)

    def _try_again(self, wait: OpenRecord) -> None:
        """A free waiter goes on only once there are enough targets for it."""
        rule, source = wait.rule, wait.source
        members = self._population.in_reach(rule, source, None)
        found = [a for a in members if self._definition.still_possible(wait, a, is_new=True)]
        kept = self._calls.ask(wait, None, self._policies.narrow, rule, source, found)
        self.go_on(wait, kept or [])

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


def _first_that_holds(waiters: Iterable[OpenRecord]) -> OpenRecord | None:
    for wait in waiters:
        if wait.rule.holds:
            return wait
    return None


def _is_open_to_preemptors(agent: AgentState) -> bool:
    return any(rule.row.preempts and rule.waiters for rule in agent.family.queued_for)


def _waits_behind(agent: AgentState, wait: OpenRecord) -> bool:
    claim = agent.claim
    return (
        claim is not None and claim.start is None and claim.source is agent and claim.id > wait.id
    )


def _has_enough(wait: OpenRecord) -> bool:
    needs = max(len(wait.candidates or ()), 1) if wait.rule.row.count is ALL else wait.rule.least
    return len(wait.reserved or ()) >= needs
